"""`delta hook AGENT`: answers one event from an agent's hooks."""

import gc
import sys
from typing import TYPE_CHECKING

from delta_core.hooks.dialects import DIALECTS
from delta_core.hooks.entry import MAX_PAYLOAD_BYTES, respond

# Importing argparse would slow down the hook before every command.
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


def configure(parser: "ArgumentParser") -> None:
    parser.add_argument("agent", choices=DIALECTS, help="the agent whose event is on stdin")


def main(arguments: "Namespace") -> int:
    return run([arguments.agent])


def run(words: list[str]) -> int:
    """Handles `delta hook WORDS`. It always returns 0, since agents take other codes as a block.

    Words after the agent's name are ignored, so that a newer Delta's settings work with this one.
    """
    if not words or words[0] not in DIALECTS:
        _complain(f"Name the agent: {', '.join(DIALECTS)}.")
    elif sys.stdin is None or sys.stdin.isatty():
        _complain("An agent runs this with an event on stdin. `delta hooks install` sets that up.")
    else:
        respond(words[0], sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1), _say)
        # Python would otherwise search all that was imported for garbage before it exits.
        gc.freeze()
    return 0


def _say(text: str) -> None:
    print(text, end="", flush=True)


def _complain(text: str) -> None:
    print(f"delta hook: {text}", file=sys.stderr)

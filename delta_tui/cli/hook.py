"""`delta hook AGENT`: answers one event from an agent's hooks."""

import os
import sys
import time

from delta_core.hosts.hooks import CALLER_VARIABLE, MAX_PAYLOAD_BYTES
from delta_core.hosts.hooks.dialects import DIALECTS
from delta_core.hosts.hooks.resident.client import delegate

# Importing `argparse`, or even `typing`, would slow down every hook.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

_CALLERS = (*DIALECTS, "git")


def configure(parser: "ArgumentParser") -> None:
    parser.add_argument("agent", choices=_CALLERS, help="the agent whose event is on stdin")


def main(arguments: "Namespace") -> int:
    return run([arguments.agent])


def run(words: list[str]) -> int:
    """Handle `delta hook WORDS`. An agent always gets 0, since it takes other codes as a block.

    Words after the agent's name are ignored, so that a newer Delta's settings work with this one.
    """
    if not words or words[0] not in _CALLERS:
        _complain(f"Name the agent: {', '.join(_CALLERS)}.")
    elif sys.stdin is None or sys.stdin.isatty():
        _complain("An agent runs this with an event on stdin. `delta hooks install` sets that up.")
    elif words[0] == "git":
        return _judge_push()
    else:
        _answer(words[0])
    return 0


def _answer(agent: str) -> None:
    began, data = time.time(), sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1)
    os.environ[CALLER_VARIABLE] = str(os.getppid())
    if delegate(agent, data, began):
        return
    from delta_core.hosts.hooks.entry import respond

    respond(agent, data, _say, began)


def _judge_push() -> int:
    """Returns 1, which makes git give up the push, if Delta has an objection."""
    from pathlib import Path

    from delta_core.base.text import escape_controls
    from delta_core.hosts.hooks.git_hook import find_objection

    refs = sys.stdin.buffer.read().decode(errors="replace")
    if objection := find_objection(Path.cwd(), refs):
        _complain(escape_controls(objection))
    return 1 if objection else 0


def _say(text: str) -> None:
    print(text, end="", flush=True)


def _complain(text: str) -> None:
    print(f"delta hook: {text}", file=sys.stderr)

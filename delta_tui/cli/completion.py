"""`delta completion`: a script for bash, zsh or fish, made from the real parsers."""

import argparse
from typing import Any

import shtab

from delta_tui.cli.main import COMMANDS
from delta_tui.cli.parser import build_parser

PROGRAMS = ("delta", "delta-agent")
_PATHS = {"DIR": shtab.DIR, "DIR_OR_NAME": shtab.DIR, "PATH": shtab.FILE, "FILE": shtab.FILE}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell to complete in")
    parser.epilog = (
        'In ~/.bashrc: eval "$(delta completion bash)". In ~/.zshrc, after compinit: '
        'eval "$(delta completion zsh)". In config.fish: delta completion fish | source.'
    )


def main(arguments: argparse.Namespace) -> int:
    """Print the completion script for both of Delta's program names."""
    parser = build_parser(COMMANDS, load=COMMANDS, parser_class=_CompletionParser)
    for program in PROGRAMS:
        parser.prog = program
        print(shtab.complete(parser, arguments.shell))
    return 0


class _ValueArgument(argparse.Action):
    """An argument that takes a value. shtab offers paths for it if its metavar names a path."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        if paths := _PATHS.get(str(self.metavar)):
            self.complete = paths


class _CompletionParser(argparse.ArgumentParser):
    """A parser that only shtab reads, so that the commands need not know about completion."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _ValueArgument)

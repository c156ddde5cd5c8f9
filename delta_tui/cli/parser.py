"""Builds the argument parser that both the command line and shell completion use."""

from argparse import ArgumentParser
from collections.abc import Container, Mapping
from importlib import import_module

from delta_core import __version__


def build_parser(
    summaries: Mapping[str, str],
    *,
    load: Container[str],
    parser_class: type[ArgumentParser] = ArgumentParser,
) -> ArgumentParser:
    """Return a parser with a subcommand for each name in `summaries`.

    Only the commands in `load` are imported and given their flags, which keeps start-up quick.
    """
    parser = parser_class(
        prog="delta", description="Holds a coding agent to your project's written rules."
    )
    parser.add_argument("--version", action="version", version=f"delta {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in summaries.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if name in load:
            module = import_module(f"delta_tui.cli.{name}")
            module.configure(command)
            command.set_defaults(main=module.main)
    return parser

"""`delta serve`: the pipeline as an ACP agent, on stdio."""

from __future__ import annotations

import asyncio
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, BinaryIO

from delta_core.hosts.acp.stdio import LineTransport, take_over_stdio
from delta_tui.cli import flags
from delta_tui.cli.signals import ENDING_SIGNALS

if TYPE_CHECKING:
    from delta_core.settings import Options


def configure(parser: ArgumentParser) -> None:
    flags.add_agent(parser)


def main(arguments: Namespace) -> int:
    """Serve an editor until it closes the input or a signal arrives."""
    options = flags.build_options(arguments)
    if sys.stdin.isatty():
        print("Waiting for an ACP client, such as an editor. Ctrl+D quits.", file=sys.stderr)
    return asyncio.run(_serve(options, *take_over_stdio()))


async def _serve(options: Options, source: BinaryIO, sink: BinaryIO) -> int:
    from delta_core.hosts.acp.server import serve

    transport, exit_code = LineTransport(source, sink), 0

    def stop(number: int) -> None:
        nonlocal exit_code
        exit_code = 128 + number
        transport.hang_up()

    for number in ENDING_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    await serve(options, transport)
    return exit_code

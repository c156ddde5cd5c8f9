"""`delta tui`: opens the app, and sees that it ends cleanly however it is stopped."""

from __future__ import annotations

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from delta_core.errors import UsageError
from delta_tui.cli import flags

if TYPE_CHECKING:
    from delta_tui.app import BaseApp

_SECONDS_TO_CLOSE = 15


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("request", nargs="*", metavar="REQUEST", help="a request to send at once")
    parser.add_argument(
        "--demo", action="store_true", help="play a scripted demo, which needs no key"
    )
    parser.add_argument(
        "--watch", action="store_true", help="follow the agents that have Delta's hooks here"
    )
    flags.add_agent(parser)
    flags.add_resume(parser)


def main(arguments: Namespace) -> int:
    """Run the app until it quits, and then print the command that reopens its conversation."""
    work_dir = flags.read_work_dir(arguments)
    request = " ".join(arguments.request).strip()
    if arguments.demo and (request or arguments.resume or arguments.continue_last):
        raise UsageError("The demo plays a request of its own.", "Run `delta tui --demo` alone.")
    if arguments.watch:
        _refuse_other_flags(arguments)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The app needs a terminal.", "Without one, use `delta run -m TEXT`.")
    if not sys.stderr.isatty():
        raise UsageError("The app draws on stderr, which is not a terminal.", "Don't redirect it.")
    import asyncio

    from delta_tui.app import DeltaApp, WatchApp
    from delta_tui.control.launcher import Launcher

    launcher = Launcher(partial(flags.build_options, arguments), request, arguments.demo)
    app = WatchApp(work_dir) if arguments.watch else DeltaApp(launcher)
    asyncio.run(_run(app))
    if app.failure:
        raise app.failure
    if hint := _describe_resuming(app, arguments):
        with suppress(OSError):
            print(hint, file=sys.stderr)
    return app.return_code or 0


def _describe_resuming(app: BaseApp, arguments: Namespace) -> str:
    """Returns the command that reopens the last conversation, or "" if it held no request."""
    import shlex

    from delta_core.base.text import escape_controls
    from delta_tui.control.controller import ConversationController

    controller = app.main.controller if hasattr(app, "main") else None
    last = controller.closed if isinstance(controller, ConversationController) else None
    if last is None or last.scripted or not last.conversation.has_requests:
        return ""
    words = ["delta", "tui", "--resume", last.conversation.id]
    if arguments.work_dir:
        words += ["-w", str(last.conversation.work_dir)]
    return escape_controls(f"To go on with this conversation: {shlex.join(words)}")


def _refuse_other_flags(arguments: Namespace) -> None:
    """Hooks take their rules and models from the settings, so a flag here would do nothing."""
    parser = ArgumentParser()
    configure(parser)
    defaults = vars(parser.parse_args(["--watch"])) | {"work_dir": arguments.work_dir}
    if any(getattr(arguments, name) != default for name, default in defaults.items()):
        raise UsageError(
            "--watch only follows other agents, so it takes no request and no flag but --work-dir.",
            "Their hooks take the rules and models from the settings.",
        )


async def _run(app: BaseApp) -> None:
    import asyncio

    loop = asyncio.get_running_loop()

    def stop(number: int, _: object) -> None:
        if not os.isatty(2):
            # The terminal has gone. Textual would wait for ever on a write that failed.
            for descriptor in (0, 1, 2):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        signal.alarm(_SECONDS_TO_CLOSE)
        loop.call_soon_threadsafe(app.call_later, app.exit, None, 128 + number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)
    try:
        await app.run_async()
    finally:
        if hasattr(app, "main"):
            await app.main.controller.close()

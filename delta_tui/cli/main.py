"""`delta`: picks the command, and turns errors into messages and exit codes."""

import atexit
import gc
import io
import os
import sys

from delta_core import __version__
from delta_tui.cli.exits import report_error

# Each command's summary. Its module has the same name, and is imported only when it is used.
COMMANDS = {
    "tui": "Open the app",
    "run": "Carry out one request without the app",
    "review": "Judge an existing change against the rules",
    "audit": "Judge past commits against today's rules",
    "adopt": "Propose levels and checks from the rules and the team's history",
    "rules": "Show the rules as parsed, or draft checks for them",
    "serve": "Work inside an editor that speaks the Agent Client Protocol",
    "hooks": "Install, remove or show Delta's hooks in the agent that you already use",
    "hook": "Answer one event from an agent's hooks (the agent runs this, not you)",
    "log": "List conversations, or export one",
    "stats": "Show which rules fail most",
    "undo": "Take back one request's work, or redo it",
    "clean": "Show what the stored state takes, or delete old conversations",
    "doctor": "Check the set-up, and send each model a small request",
    "eval": "Measure a reviewer model on labelled changes",
    "completion": "Print a shell completion script",
}
_OBJECTS_BEFORE_FIRST_COLLECTION = 500_000
"""More than importing Delta and a model's SDK makes."""
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main(argv: list[str] | None = None) -> int:
    """Run the command that `argv` names, and return its exit code. None means `sys.argv`."""
    if argv is None:
        argv = sys.argv[1:]
        _collect_garbage_less_often(is_app=argv[:1] == ["tui"])
    if argv == ["--version"]:
        print(f"delta {__version__}")
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Escape what a terminal that is not UTF-8 cannot show. No command encodes its own output.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _dispatch(argv)
        if sys.stdout is not None:
            # Flush here, where a closed pipe is handled. At exit, Python would print the error.
            sys.stdout.flush()
        return code
    except (Exception, KeyboardInterrupt) as error:
        return report_error(error, "delta")


def _collect_garbage_less_often(*, is_app: bool) -> None:
    """Run the garbage collector less often, and not at all at exit.

    Imports and long journals make many objects that stay, and each collection visits them again.
    """
    # The app makes much garbage, and one long collection would hold up its keys.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS if is_app else _OBJECTS_BEFORE_FIRST_COLLECTION)
    gc.callbacks.append(lambda phase, details: gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS))
    atexit.register(gc.freeze)


def _dispatch(argv: list[str]) -> int:
    # A hook must be quick, and must not exit with the parser's code for bad usage.
    if argv[:1] == ["hook"] and not {"-h", "--help"} & set(argv):
        from delta_tui.cli.hook import run

        return run(argv[1:])
    if _is_called_as_pager(argv):
        from delta_tui.cli.pager import run_pager

        return run_pager(argv)

    from delta_tui.cli.parser import build_parser

    # Only the general help needs every command, and each one's parser takes time to build.
    summaries = COMMANDS
    if argv and argv[0] in COMMANDS:
        summaries = {argv[0]: COMMANDS[argv[0]]}
    arguments = build_parser(summaries, load=argv[:1]).parse_args(argv)
    return int(arguments.main(arguments))


def _is_called_as_pager(argv: list[str]) -> bool:
    """Whether git seems to want the unrelated diff pager `delta`: no command, and piped input."""
    if argv and (not argv[0].startswith("-") or argv[0] in ("-h", "--help")):
        return False
    named_delta = os.path.basename(sys.argv[0]) != "delta-agent"
    piped = sys.stdin is not None and not sys.stdin.isatty()
    return named_delta and piped and not set(argv) & set(COMMANDS)

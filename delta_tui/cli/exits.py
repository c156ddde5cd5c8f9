"""How a command ends: its exit code, and for an exception a message without a traceback."""

import os
import sys

EXIT_CODES = {
    "approved": 0,
    "answered": 0,
    "waived": 0,
    "rejected": 1,
    "needs_input": 3,
    "deferred": 3,
    "unreviewed": 4,
    "failed": 4,
    "cancelled": 130,
}


def report_error(error: BaseException, program: str) -> int:
    """Print an error without a traceback, and return the exit code for it.

    Ctrl+C and a closed pipe print nothing, and get the codes that shells use for those signals.
    """
    if isinstance(error, KeyboardInterrupt):
        return EXIT_CODES["cancelled"]
    if isinstance(error, BrokenPipeError):
        # The reader has gone, as with `| head`. Keep the exit-time flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    from delta_core.base.crash import to_user_error
    from delta_core.base.text import escape_for_stream

    failure = to_user_error(error)
    print(escape_for_stream(f"{program}: {failure}", sys.stderr), file=sys.stderr)
    return failure.exit_code

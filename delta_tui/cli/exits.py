"""How a command ends on an exception: a message without a traceback, and an exit code."""

import os
import sys


def report_error(error: BaseException, program: str) -> int:
    """Print an error without a traceback, and return the exit code for it.

    Ctrl+C and a closed pipe print nothing, and get the codes that shells use for those signals.
    """
    if isinstance(error, KeyboardInterrupt):
        return 130
    if isinstance(error, BrokenPipeError):
        # The reader has gone, as with `| head`. Keep the exit-time flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    from delta_core.base.crash import to_user_error
    from delta_core.base.text import escape_for_stream

    failure = to_user_error(error)
    print(escape_for_stream(f"{program}: {failure}", sys.stderr), file=sys.stderr)
    return failure.exit_code

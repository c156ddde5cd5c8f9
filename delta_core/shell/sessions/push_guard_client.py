"""Asks the Delta that started this shell whether git may push some commits.

`push_guard.sh` runs this as a script, so it uses only the standard library.
"""

import contextlib
import json
import re
import socket
import sys
from collections.abc import Sequence

SOCKET = "delta-socket"
ALLOWED = b"\0"
"""Delta's whole answer when the push may go on. Any other answer is the reason why it may not."""
_UNREACHABLE = (
    "Delta holds this push, because it can't be asked from here whether the commits have passed "
    "review. If this command runs in a sandbox, run it outside. Otherwise, tell the user."
)


def ask_guard(folder: str, commits: Sequence[str], elsewhere: str) -> str | None:
    """Return why the guard in `folder` holds these commits, or None if they may go. Blocks.

    `elsewhere` is the top of the repository that pushes, or "" if that is the project's own.
    """
    answer = b""
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(f"{folder}/{SOCKET}")
        except OSError:
            # In an agent's own sandbox, tests must still be able to push their fixtures.
            return None if elsewhere else _UNREACHABLE
        connection.sendall(json.dumps([list(commits), elsewhere]).encode() + b"\n")
        with connection.makefile("rb") as reply:
            # The first line says that a review has begun, or is empty.
            print(reply.readline().decode(errors="replace").lstrip(), end="", file=sys.stderr)
            answer = reply.read()
    return None if answer == ALLOWED else answer.decode(errors="replace") or _UNREACHABLE


if __name__ == "__main__":
    # A line with a leading `^` names what the remote has already.
    tips = re.findall(r"(?m)^[0-9a-f]{40,64}$", sys.stdin.read())
    if reason := ask_guard(sys.argv[1], tips, sys.argv[2]):
        sys.exit(reason)

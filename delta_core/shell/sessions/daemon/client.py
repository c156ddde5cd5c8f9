"""Talks to the daemon behind a `delta-sessions` session.

Every `exec` starts a Python that loads this module, so it imports next to nothing: even `socket`
would double the time.
"""

import _socket
import os
import stat

from delta_core.errors import UsageError

DEFAULT_FOLDER = ".sessions"
SOCKET = "socket"
TIMEOUT_VARIABLE = "DELTA_SESSIONS_TIMEOUT"
_LONGEST_ADDRESS = 100


def is_session(folder: str, session_id: str) -> bool:
    """Whether `session_id` names a session's folder that only this user can enter.

    That rules out a folder that others control, or that came with a cloned repository.
    """
    suffix = session_id.removeprefix("sess_")
    if suffix == session_id or not (suffix.isascii() and suffix.isalnum()):
        return False
    try:
        found = os.lstat(os.path.join(folder, session_id))
    except OSError:
        return False
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o77


def not_found_error(session_id: str, why: str = "") -> UsageError:
    """Return the error for a session that can't be used. `why` follows its id in the message."""
    return UsageError(
        f"Session not found: {session_id}{why}.",
        "Run `delta-sessions list` in the folder where it was started, or start a new one.",
    )


def send_request(folder: str, session_id: str, request: str, body: bytes = b"") -> bytes | None:
    """Send the daemon a request and return its whole reply.

    None means that the daemon isn't running, and an empty reply that it died meanwhile.
    """
    if not is_session(folder, session_id):
        raise not_found_error(session_id)
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        try:
            _connect(connection, os.path.join(folder, session_id))
        except OSError:
            return None
        try:
            connection.sendall(f"{len(body)} {request}\n".encode() + body)
            return b"".join(iter(lambda: connection.recv(1 << 20), b""))
        except OSError:
            return b""
    finally:
        connection.close()


def _connect(connection: _socket.socket, home: str) -> None:
    """Connect to the socket in `home`, from inside that folder if the path is too long for one."""
    address = os.path.join(home, SOCKET)
    if len(os.fsencode(address)) <= _LONGEST_ADDRESS:
        connection.connect(address)
        return
    here = os.open(".", os.O_RDONLY)
    try:
        os.chdir(home)
        connection.connect(SOCKET)
    finally:
        os.fchdir(here)
        os.close(here)

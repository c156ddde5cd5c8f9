"""The resident process. It never reads an event itself, so it keeps nothing of any caller's."""

import gc
import marshal
import os
import resource
import signal
import socket
import struct
import sys
import sysconfig
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any, NoReturn

from delta_core.hosts.hooks.resident.client import PACKAGE_FOLDER, READY, describe_confinement

IDLE_SECONDS = 30 * 60
_POLL_SECONDS = 1


def serve(path: str, listener: socket.socket, lock: int) -> None:
    """Serves the socket at `path` until it is idle or gone, or until Delta is upgraded.

    The open file `lock` keeps hooks from starting a second process meanwhile.
    """
    own_socket, installation = _stamp_file(path), _stamp_installation()
    # This comes after the stamp, so that an upgrade during the imports shows too.
    from delta_core.hosts.hooks.resident.preloading import preload

    preload()
    # A collection in a child would otherwise touch, and so copy, every page that is loaded.
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener.settimeout(_POLL_SECONDS)
    listener.listen(socket.SOMAXCONN)
    last_used = time.monotonic()
    while _stamp_file(path) == own_socket:
        connection = _accept(listener)
        is_idle = not connection and time.monotonic() - last_used > IDLE_SECONDS
        if is_idle or _stamp_installation() != installation:
            with suppress(OSError):
                os.unlink(path)
                os.unlink(f"{path}.lock")
            return
        if connection:
            last_used = time.monotonic()
            with connection:
                if os.fork() == 0:
                    listener.close()
                    os.close(lock)
                    _serve_caller(connection)


def _accept(listener: socket.socket) -> socket.socket | None:
    """The next caller. None means that there has been none for a while."""
    try:
        return listener.accept()[0]
    except TimeoutError:
        return None


def _stamp_file(path: str) -> tuple[int, int] | None:
    """A value that changes when the file is written or replaced. None means that it is gone."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _stamp_installation() -> list[object]:
    """A value that changes with Delta's files, with Python, and when a package is installed."""
    paths = [sys.executable, sysconfig.get_path("purelib")]
    for folder, subfolders, files in os.walk(PACKAGE_FOLDER):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        paths += [f"{folder}/{name}" for name in files]
    return [_stamp_file(path) for path in paths]


def _serve_caller(connection: socket.socket) -> NoReturn:
    """Handles one event in a new child. After any failure here, the caller handles it itself."""
    from delta_core.hosts.hooks.entry import respond

    def say(answer: str) -> None:
        connection.sendall(marshal.dumps((answer, True)))

    def relay(line: str) -> None:
        connection.sendall(marshal.dumps((line, False)))

    try:
        if _is_confined_alike(connection):
            connection.sendall(READY)
            caller, agent, data, began = marshal.load(connection.makefile("rb"))
            _become(caller)
            threading.Thread(target=_exit_with_caller, args=(connection,), daemon=True).start()
            respond(agent, data, say, began, relay)
            # The caller reads only the first answer, so this one counts if there was none.
            say("")
    finally:
        os._exit(0)


def _is_confined_alike(connection: socket.socket) -> bool:
    if sys.platform != "linux":
        return True
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    pid, _, _ = struct.unpack("3i", credentials)
    return describe_confinement(pid) == describe_confinement("self")


def _become(caller: dict[str, Any]) -> None:
    """Makes this process what the hook's own would have been."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.chdir(caller["folder"])
    os.umask(caller["umask"])
    for kind, limits in caller["limits"].items():
        resource.setrlimit(kind, limits)
    os.environ.clear()
    os.environ.update(caller["environment"])
    # The standard library remembers what it read from these two variables, TZ and TMPDIR.
    time.tzset()
    tempfile.tempdir = None


def _exit_with_caller(connection: socket.socket) -> None:
    """Ends the work once the agent has killed its hook. A check's watchdog then ends the check."""
    with suppress(OSError):
        connection.recv(1)
    os._exit(0)


if __name__ == "__main__":
    os.chdir("/")
    serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])), int(sys.argv[3]))

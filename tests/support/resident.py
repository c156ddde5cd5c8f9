"""Finds the resident process that a hook has started."""

import socket
import time
from contextlib import chdir, suppress
from pathlib import Path

from delta_core.hosts.hooks.resident.client import READY, locate_folder


def wait_for(condition, seconds=60):
    """Returns the first true value of `condition()`."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "The condition never held."
        time.sleep(0.02)
    return value


def connect_to_resident():
    """A connection that is ready for an event. None means that no resident process listens."""
    for path in Path(locate_folder()).glob("????????"):
        connection = socket.socket(socket.AF_UNIX)
        with suppress(OSError), chdir(path.parent):
            connection.connect(path.name)
            if connection.recv(1) == READY:
                return connection
        connection.close()
    return None

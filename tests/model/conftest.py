import socket

import pytest

from delta_core.model import retry
from delta_core.model.router import Router


@pytest.fixture
def events():
    return []


@pytest.fixture
async def model(events, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0)
    model = Router(events.append)
    yield model
    await model.close()


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Stops an SDK that reaches for any other host, such as a cloud's metadata service."""
    strays = []

    def guard(function, read_host):
        def guarded(*arguments, **options):
            if (host := read_host(arguments)) not in ("127.0.0.1", b"127.0.0.1"):
                strays.append(host)
                raise OSError(f"Tests may not contact {host}")
            return function(*arguments, **options)

        return guarded

    monkeypatch.setattr(socket, "getaddrinfo", guard(socket.getaddrinfo, lambda given: given[0]))
    connect = guard(socket.socket.connect, lambda given: given[1][0])
    monkeypatch.setattr(socket.socket, "connect", connect)
    yield
    assert strays == []

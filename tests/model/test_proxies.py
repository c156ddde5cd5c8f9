import asyncio
import socket
import struct

import pytest

from delta_core.errors import UsageError
from delta_core.model.base import ModelError
from tests.model.asking import request
from tests.support.replies import say

MODELS = ["claude-sonnet-5-6", "openai:gpt-4.1"]


async def relay(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()


@pytest.fixture
async def socks_ports(monkeypatch):
    """Runs a SOCKS5 proxy, and returns the list of ports that it is asked to connect to."""
    ports = []

    async def connect(reader, writer):
        await reader.readexactly(3)
        writer.write(b"\x05\x00")
        address, port = struct.unpack(">4x4sH", await reader.readexactly(10))
        ports.append(port)
        far_reader, far_writer = await asyncio.open_connection(socket.inet_ntoa(address), port)
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))

    proxy = await asyncio.start_server(connect, "127.0.0.1", 0)
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
    yield ports
    proxy.close()


@pytest.mark.parametrize("name", MODELS)
async def test_requests_go_through_a_socks_proxy(api, chat_api, socks_ports, model, name):
    server = chat_api if name.startswith("openai:") else api
    server.on("execute", say("Done."))
    assert (await model.complete(request(model=name))).text == "Done."
    assert [f"http://127.0.0.1:{port}" for port in socks_ports] == [server.url]


@pytest.mark.parametrize("name", MODELS)
async def test_a_proxy_that_does_not_speak_socks_is_named(api, chat_api, model, monkeypatch, name):
    proxy = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
    with pytest.raises(ModelError, match="Check your network"):
        await model.complete(request(model=name))
    proxy.close()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ALL_PROXY", "socks4://me:hunter2@127.0.0.1:9"),
        ("all_proxy", "socks://127.0.0.1:9"),
        ("HTTPS_PROXY", "http://127.0.0.1:port"),
    ],
)
async def test_a_refused_value_is_named(api, chat_api, model, monkeypatch, name, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=f"^{variable} is not a proxy address") as raised:
        await model.complete(request(model=name))
    assert "hunter2" not in str(raised.value)

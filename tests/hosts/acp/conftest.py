import asyncio
import socket

import acp
import pytest

from tests.hosts.acp.client import Client, agreeable


@pytest.fixture
async def connect(api):
    """Starts a server in this process, and gives its client."""
    from delta_core.hosts.acp.server import serve
    from delta_core.hosts.acp.stdio import LineTransport
    from delta_core.settings import Options

    agreeable(api)
    started = []

    async def connect(**flags):
        near, far = socket.socketpair()
        with far:
            transport = LineTransport(far.makefile("rb"), far.makefile("wb"))
        server = asyncio.create_task(serve(Options(**flags), transport))
        reader, writer = await asyncio.open_connection(sock=near)
        client = Client()
        acp.connect_to_agent(client, writer, reader)
        started.append((client, writer, server))
        client.hello = await client.agent.initialize(acp.PROTOCOL_VERSION)
        return client

    yield connect
    for client, writer, server in started:
        await client.agent.close()
        writer.close()
        await server

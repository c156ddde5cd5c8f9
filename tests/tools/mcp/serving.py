"""Ways to reach the sample MCP servers."""

import asyncio
import socket
from contextlib import asynccontextmanager
from pathlib import Path

TINY_SERVER = str(Path(__file__).with_name("tiny_server.py"))


@asynccontextmanager
async def served(app):
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0.1)
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        await serving

"""Ways to reach the sample MCP servers."""

import asyncio
import json
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from delta_core.settings import McpServer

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


def tiny(schemas):
    """The tiny server, with a further tool for each of the named schemas."""
    env = {"WORD": "quince", "SCHEMAS": json.dumps(schemas)}
    return McpServer(command=sys.executable, args=[TINY_SERVER], env=env)


class ForgetfulServer:
    """An HTTP server on a protocol version that has sessions. Its one tool counts its calls."""

    def __init__(self):
        self.sessions, self.loses_every_call, self.calls = set(), False, 0
        self.app = Starlette(routes=[Route("/", self.answer, methods=["POST"])])

    async def answer(self, http):
        request, session = await http.json(), http.headers.get("mcp-session-id")
        method, headers = request["method"], {}
        lost = session not in self.sessions or (self.loses_every_call and method == "tools/call")
        if method == "initialize":
            headers["mcp-session-id"] = session = uuid4().hex
            self.sessions.add(session)
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "s", "version": "1"},
            }
        elif lost:
            return Response(status_code=404 if session else 400)
        elif method == "tools/list":
            result = {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]}
        elif method == "tools/call":
            self.calls += 1
            result = {"content": [{"type": "text", "text": str(self.calls)}]}
        else:
            return Response(status_code=202)
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        return JSONResponse(reply, headers=headers)

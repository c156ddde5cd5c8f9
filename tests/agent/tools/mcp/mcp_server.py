"""A real MCP server. Run as a program, it serves on stdio."""

import os
import sys

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

ODD_NAME = "very.long" + "-name" * 15


def build():
    server = MCPServer("sample", log_level="CRITICAL")

    @server.tool()
    def variable(name: str) -> str:
        return os.environ.get(name, "unset")

    @server.tool()
    def add(a: int, b: int) -> int:
        """Adds two numbers."""
        return a + b

    @server.tool()
    def header(name: str, context: Context) -> str:
        return context.request_context.request.headers[name]

    @server.tool(name=ODD_NAME)
    def flood() -> str:
        print("noise" * 50_000, file=sys.stderr, flush=True)
        return "x" * 500_000

    @server.tool()
    def refuse() -> str:
        raise ToolError("Not today")

    @server.tool()
    async def stall() -> str:
        await anyio.sleep_forever()

    @server.tool()
    def pid() -> int:
        return os.getpid()

    @server.tool()
    def crash() -> str:
        print("Out of cheese", file=sys.stderr, flush=True)
        os._exit(1)

    return server


if __name__ == "__main__":
    build().run()

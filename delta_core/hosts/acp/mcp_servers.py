"""Reads the MCP servers that an editor names into the form that settings use."""

from collections.abc import Sequence

from acp import schema

from delta_core.agent.outside.mcp_servers import AnyMcpServer
from delta_core.errors import UsageError
from delta_core.settings import McpServer


def convert_from_client(servers: Sequence[AnyMcpServer]) -> dict[str, McpServer]:
    """Return the client's MCP servers by name. Each must have a command or a URL."""
    found = {}
    for server in servers:
        if isinstance(server, schema.McpServerStdio) and server.command:
            env = {variable.name: variable.value for variable in server.env}
            found[server.name] = McpServer(command=server.command, args=server.args, env=env)
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer) and server.url:
            headers = {header.name: header.value for header in server.headers}
            found[server.name] = McpServer(url=server.url, headers=headers, type=server.type)
        else:
            raise UsageError(
                f"Delta can't reach the MCP server {server.name}.", "Give it a command or a URL."
            )
    return found

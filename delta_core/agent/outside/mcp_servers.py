"""Hands the MCP servers in the settings to an outside agent."""

import shutil
from collections.abc import Mapping

from acp import schema

from delta_core.agent.tools.mcp.variables import expand_variables
from delta_core.settings import McpServer

AnyMcpServer = (
    schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio
)


def convert_for_agent(
    servers: Mapping[str, McpServer], capabilities: schema.McpCapabilities | None
) -> tuple[list[AnyMcpServer], list[str]]:
    """Return the servers that the agent can use, in ACP's form, and why it can't use the rest."""
    usable: list[AnyMcpServer] = []
    unsupported = []
    for name, written in servers.items():
        try:
            server, _ = expand_variables(written)
        except LookupError as error:
            unsupported.append(f"the MCP server {name}: {error}")
            continue
        headers = [schema.HttpHeader(name=k, value=v) for k, v in server.headers.items()]
        if server.command:
            env = [schema.EnvVariable(name=k, value=v) for k, v in server.env.items()]
            command = shutil.which(server.command) or server.command  # ACP asks for a full path
            usable.append(
                schema.McpServerStdio(name=name, command=command, args=server.args, env=env)
            )
        elif server.url and server.type == "sse" and capabilities and capabilities.sse:
            usable.append(schema.SseMcpServer(name=name, url=server.url, headers=headers))
        elif server.url and server.type != "sse" and capabilities and capabilities.http:
            usable.append(schema.HttpMcpServer(name=name, url=server.url, headers=headers))
        else:
            unsupported.append(f"the transport of the MCP server {name}")
    return usable, unsupported

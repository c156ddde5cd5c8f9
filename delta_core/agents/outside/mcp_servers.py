"""Hands the MCP servers in the settings to an outside agent."""

import shutil
from collections.abc import Mapping

from acp import schema

from delta_core.settings import McpServer
from delta_core.tools.mcp.variables import expand_variables

Described = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


def for_agent(
    servers: Mapping[str, McpServer], can: schema.McpCapabilities | None
) -> tuple[list[Described], list[str]]:
    """The servers that an agent can use, and why it can't use the others."""
    usable: list[Described] = []
    others = []
    for name, written in servers.items():
        try:
            server, _ = expand_variables(written)
        except LookupError as error:
            others.append(f"the MCP server {name}: {error}")
            continue
        headers = [schema.HttpHeader(name=k, value=v) for k, v in server.headers.items()]
        if server.command:
            env = [schema.EnvVariable(name=k, value=v) for k, v in server.env.items()]
            command = shutil.which(server.command) or server.command  # ACP asks for a full path
            usable.append(
                schema.McpServerStdio(name=name, command=command, args=server.args, env=env)
            )
        elif server.url and server.type == "sse" and can and can.sse:
            usable.append(schema.SseMcpServer(name=name, url=server.url, headers=headers))
        elif server.url and server.type != "sse" and can and can.http:
            usable.append(schema.HttpMcpServer(name=name, url=server.url, headers=headers))
        else:
            others.append(f"the transport of the MCP server {name}")
    return usable, others

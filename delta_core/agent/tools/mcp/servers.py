"""The tools of the MCP servers in the settings."""

from __future__ import annotations

import asyncio
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool
from delta_core.base.tasks import load
from delta_core.base.text import pluralize, truncate_middle
from delta_core.events import Emit, Notice
from delta_core.settings import McpServer
from delta_core.shell.parse.forge_tools import writes_to_forge

if TYPE_CHECKING:
    from delta_core.agent.tools.mcp.connection import Connection

MAX_DESCRIPTION_CHARACTERS = 4000
_LONGEST_NAME = 64
_LONGEST_REASON = 500


class McpServers:
    """Starts the configured MCP servers on first use, and offers their tools to the agent.

    A server that cannot start, or a tool that the model API rejects, costs a warning, and the
    request goes on without it.
    """

    def __init__(self, servers: Mapping[str, McpServer], work_dir: Path, emit: Emit) -> None:
        self._servers = servers
        self._work_dir = work_dir
        self._emit = emit
        self._connections: list[Connection] = []
        self._listing: asyncio.Task[None] | None = None
        self._tools: dict[str, _McpTool] = {}
        self._failures: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        return sorted(self._servers)

    async def describe(self) -> list[str]:
        """Start the servers if need be, and return a line with each one's tools or failure."""
        await self.tools()
        lines = []
        for name in self.names:
            tools = [t.own_name for t in self._tools.values() if t.connection.name == name]
            if name in self._failures:
                lines.append(f"✗ {name}: {truncate_middle(self._failures[name], _LONGEST_REASON)}")
            else:
                lines.append(f"✓ {name}, {pluralize(len(tools), 'tool')}: {', '.join(tools)}")
        return lines

    async def tools(self) -> list[Tool]:
        """Return every server's tools, in a fixed order so that the prompt cache stays valid."""
        if not self._servers:
            return []
        self._listing = self._listing or asyncio.create_task(self._connect_all())
        # An interrupted request leaves the servers starting, for the next one.
        await asyncio.shield(self._listing)
        return list(self._tools.values())

    def drop(self, names: Sequence[str], reason: str) -> bool:
        """Stop offering these tools and say why. Return False unless all are the servers' tools."""
        if not self._tools.keys() >= set(names):
            return False
        names_by_server = defaultdict(list)
        for tool in map(self._tools.pop, names):
            names_by_server[tool.connection.name].append(tool.own_name)
        for server, dropped in names_by_server.items():
            noun = "tool" if len(dropped) == 1 else f"{len(dropped)} tools"
            text = (
                f"Delta goes on without the {noun} {', '.join(dropped)} of the MCP server "
                f"{server}. {truncate_middle(reason, _LONGEST_REASON)}"
            )
            self._emit(Notice(text=text, level="warning"))
        return True

    async def close(self) -> None:
        """Stop every server, including those that are still starting."""
        listing, self._listing = self._listing, None
        if listing:
            listing.cancel()
            await asyncio.wait([listing])
        connections, self._connections = self._connections, []
        await asyncio.gather(*(connection.close() for connection in connections))

    async def _connect_all(self) -> None:
        await load("delta_core.agent.tools.mcp.connection")
        await load("delta_core.agent.tools.mcp.input_schema")
        from delta_core.agent.tools.mcp.connection import Connection
        from delta_core.agent.tools.mcp.input_schema import find_schema_fault

        for name in self.names:
            self._connections.append(Connection(name, self._servers[name], self._work_dir))
        listed = await asyncio.gather(*map(self._list_tools, self._connections))
        self._tools = {tool.name: tool for tool in chain.from_iterable(listed)}
        for name, tool in list(self._tools.items()):
            if fault := await asyncio.to_thread(find_schema_fault, tool.input_schema):
                self.drop([name], fault)

    async def _list_tools(self, connection: Connection) -> list[_McpTool]:
        from delta_core.agent.tools.mcp.connection import ServerError
        from delta_core.agent.tools.mcp.input_schema import simplify_schema

        try:
            listed = await connection.list_tools()
        except ServerError as error:
            self._failures[connection.name] = error.failure
            text = f"{error}\nDelta goes on without its tools. Check `mcp` in the settings."
            self._emit(Notice(text=text, level="warning"))
            await connection.close()
            return []
        server = self._servers[connection.name]
        location = " ".join([server.url or server.command or "", *server.args])
        tools = []
        for tool in sorted(listed, key=lambda tool: tool.name):
            description = truncate_middle(tool.description or tool.name, MAX_DESCRIPTION_CHARACTERS)
            schema = simplify_schema(tool.input_schema)
            read_only = tool.annotations.read_only_hint if tool.annotations else None
            tools.append(_McpTool(connection, tool.name, description, schema, location, read_only))
        return tools


@dataclass(frozen=True)
class _McpTool:
    """One tool of a server, as a Delta `Tool`. `own_name` is what the server calls it."""

    connection: Connection
    own_name: str
    description: str
    input_schema: dict[str, Any]
    location: str
    """The server's address or command line."""
    read_only: bool | None
    """What the tool says of itself. None if it doesn't say."""

    @property
    def name(self) -> str:
        """The name `mcp__SERVER__TOOL`, or a unique variant if the API would not accept that."""
        plain = _sanitize_name(self._full_name)
        if plain == self._full_name and len(plain) <= _LONGEST_NAME:
            return plain
        digest = hashlib.sha256(self._full_name.encode(errors="replace")).hexdigest()[:8]
        return f"{plain[: _LONGEST_NAME - len(digest) - 1]}_{digest}"

    @property
    def _full_name(self) -> str:
        return f"mcp__{self.connection.name}__{self.own_name}"

    async def prepare(self, arguments: Mapping[str, Any]) -> Call:
        async def run(_: OnOutput) -> Outcome:
            return await self.connection.call(self.own_name, dict(arguments))

        action = Action(
            tool=_sanitize_name(self._full_name),  # Never shortened: permission rules match this.
            kind="execute",
            title=f"{self.connection.name}/{self.own_name}",
            stdin=json.dumps(dict(arguments), ensure_ascii=False),
            publishes=writes_to_forge(
                self._full_name, arguments, server=self.location, read_only=self.read_only
            ),
        )
        return Call(action, run)


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)

"""One MCP server's connection. Importing this imports the `mcp` package."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TypeVar

import anyio
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError

from delta_core import __version__
from delta_core.base.text import truncate_middle
from delta_core.schema.tool_calls import Outcome, ToolError
from delta_core.settings import McpServer
from delta_core.tools.mcp.transport import McpTransport

T = TypeVar("T")
START_SECONDS = 60.0
CALL_SECONDS = 300.0
MAX_OUTPUT_CHARACTERS = 50_000
MAX_TOOLS = 500

# With no handler, the package's warnings and tracebacks would be printed over the app.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Connection:
    """Connects on first use, and again after the server has gone."""

    def __init__(self, name: str, server: McpServer, work_dir: Path) -> None:
        self.name = name
        self._link = McpTransport(server, work_dir)
        self._holder: _Holder | None = None

    async def list_tools(self) -> list[types.Tool]:
        return await self._use(_all_tools, START_SECONDS)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Outcome:
        result = await self._use(lambda client: client.call_tool(tool, arguments), CALL_SECONDS)
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        shown = truncate_middle(text, MAX_OUTPUT_CHARACTERS) if text.strip() else "(no output)"
        return Outcome(shown, failed=bool(result.is_error))

    async def close(self) -> None:
        holder, self._holder = self._holder, None
        if holder:
            await holder.close()

    async def _use(self, work: Callable[[Client], Awaitable[T]], seconds: float) -> T:
        if self._holder is None or self._holder.ended:
            self._holder = _Holder(self._link)
        try:
            async with asyncio.timeout(START_SECONDS):
                client = await self._holder.client()
        except Exception as error:
            await self.close()
            raise self._failure("could not start", error, START_SECONDS) from error
        try:
            async with asyncio.timeout(seconds):
                return await work(client)
        except Exception as error:
            if isinstance(error, ConnectionClosedError):
                await self.close()
            raise self._failure("failed", error, seconds) from error

    def _failure(self, what: str, error: BaseException, seconds: float) -> ToolError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        said = str(error) or type(error).__name__
        cause = f"no answer in {seconds:g} seconds" if isinstance(error, TimeoutError) else said
        return ToolError(f"The MCP server {self.name} {what}: {self._link.explained(cause)}")


class _Holder:
    """Keeps a client open in a task of its own: only the task that opened one may close it."""

    def __init__(self, link: McpTransport) -> None:
        self._scope = anyio.CancelScope()
        self._settled = asyncio.Event()
        self._outcome: Client | Exception = ConnectionError("the connection was closed")
        self._task = asyncio.create_task(self._hold(link))

    @property
    def ended(self) -> bool:
        return self._task.done()

    async def client(self) -> Client:
        await self._settled.wait()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    async def close(self) -> None:
        # Cancelling the task itself could cut short the shutdown of the server's process.
        self._scope.cancel()
        await asyncio.wait([self._task])

    async def _hold(self, link: McpTransport) -> None:
        about = types.Implementation(name="delta", version=__version__)
        try:
            async with AsyncExitStack() as stack:
                transport = await link.transport(stack)
                with self._scope:
                    async with Client(transport, client_info=about) as client:
                        self._outcome = client
                        self._settled.set()
                        await anyio.sleep_forever()
        except Exception as error:
            self._outcome = error
        finally:
            self._settled.set()


async def _all_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    while client.server_capabilities.tools is not None:
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if len(tools) > MAX_TOOLS:
            raise ValueError(f"it lists more than {MAX_TOOLS} tools, which is the limit")
        if not (cursor := page.next_cursor):
            break
    return tools


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
    return f"[{block.type} content left out]"

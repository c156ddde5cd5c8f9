"""One MCP server's connection. Importing this imports the `mcp` package."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Literal, TypeVar

import anyio
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from delta_core import __version__
from delta_core.agent.tools.mcp.transport import McpTransport
from delta_core.base.schema.tool_calls import Outcome, ToolError
from delta_core.base.text import truncate_middle
from delta_core.settings import McpServer

T = TypeVar("T")
_Mode = Literal["auto", "legacy"]
START_SECONDS = 60.0
CALL_SECONDS = 300.0
MAX_OUTPUT_CHARACTERS = 50_000
MAX_TOOLS = 500

# With no handler, the package's warnings and tracebacks would be printed over the app.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class ServerError(ToolError):
    """A server could not start or answer. `failure` says how, without the server's name."""

    def __init__(self, server: str, failure: str) -> None:
        super().__init__(f"The MCP server {server} {failure}")
        self.failure = failure


class Connection:
    """Lists and calls one server's tools.

    It connects on first use, after the server exits, and when the server has ended the session.
    """

    def __init__(self, name: str, server: McpServer, work_dir: Path) -> None:
        self.name = name
        self._transport = McpTransport(server, work_dir)
        self._is_program = bool(server.command)
        self._mode: _Mode = "auto"
        self._client_task: _ClientTask | None = None

    async def list_tools(self) -> list[types.Tool]:
        """Return all of the server's tools. Raises `ServerError` if it can't start or answer."""
        return await self._run_with_client(_list_all_tools, START_SECONDS)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Outcome:
        """Call a tool and return its result as text. Raises `ToolError` if the server fails."""
        result = await self._run_with_client(
            lambda client: client.call_tool(tool, arguments), CALL_SECONDS
        )
        text = "\n".join(map(_convert_to_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        shown = truncate_middle(text, MAX_OUTPUT_CHARACTERS) if text.strip() else "(no output)"
        return Outcome(shown, failed=bool(result.is_error))

    async def close(self) -> None:
        """Disconnect, and stop the server if Delta started it. A later call connects again."""
        client_task, self._client_task = self._client_task, None
        if client_task:
            await client_task.close()

    async def _connect(self) -> Client:
        """Return the open client, and start the server first if need be."""
        if self._client_task is None or self._client_task.ended:
            self._client_task = _ClientTask(self._transport, self._mode)
        try:
            async with asyncio.timeout(START_SECONDS):
                return await self._client_task.wait_for_client()
        except Exception as error:
            await self.close()
            # Older programs exit on any request before `initialize`, such as the client's probe.
            if self._mode == "auto" and self._is_program and not isinstance(error, TimeoutError):
                self._mode = "legacy"
                return await self._connect()
            raise self._make_error("could not start", error, START_SECONDS) from error

    async def _run_with_client(
        self, work: Callable[[Client], Awaitable[T]], seconds: float, *, may_repeat: bool = True
    ) -> T:
        client = await self._connect()
        try:
            async with asyncio.timeout(seconds):
                return await work(client)
        except Exception as error:
            if isinstance(error, ConnectionClosedError | SessionNotFoundError):
                await self.close()
            # A server that has lost the session ran nothing, so the call cannot run twice.
            if isinstance(error, SessionNotFoundError) and may_repeat:
                return await self._run_with_client(work, seconds, may_repeat=False)
            raise self._make_error("failed", error, seconds) from error

    def _make_error(self, what: str, error: BaseException, seconds: float) -> ServerError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        message = str(error) or type(error).__name__
        cause = f"no answer in {seconds:g} seconds" if isinstance(error, TimeoutError) else message
        return ServerError(self.name, f"{what}: {self._transport.describe_failure(cause)}")


class _ClientTask:
    """Keeps a client open in its own task, because only the task that opened it may close it."""

    def __init__(self, transport: McpTransport, mode: _Mode) -> None:
        self._scope = anyio.CancelScope()
        self._ready = asyncio.Event()
        self._outcome: Client | Exception = ConnectionError("the connection was closed")
        self._task = asyncio.create_task(self._keep_open(transport, mode))

    @property
    def ended(self) -> bool:
        return self._task.done()

    async def wait_for_client(self) -> Client:
        """Wait until the client is connected, or raise the error that prevented it."""
        await self._ready.wait()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    async def close(self) -> None:
        # Cancelling the task itself could cut short the shutdown of the server's process.
        self._scope.cancel()
        await asyncio.wait([self._task])

    async def _keep_open(self, transport: McpTransport, mode: _Mode) -> None:
        about = types.Implementation(name="delta", version=__version__)
        try:
            async with AsyncExitStack() as stack:
                opened = await transport.open(stack)
                with self._scope:
                    async with Client(opened, client_info=about, mode=mode) as client:
                        self._outcome = client
                        self._ready.set()
                        await anyio.sleep_forever()
        except Exception as error:
            self._outcome = error
        finally:
            self._ready.set()


async def _list_all_tools(client: Client) -> list[types.Tool]:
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


def _convert_to_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
    return f"[{block.type} content left out]"

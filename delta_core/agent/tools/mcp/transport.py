"""How an MCP server is reached: a child process, HTTP, or the older server-sent events."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import TextIO

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from delta_core.agent.tools.mcp.variables import expand_variables
from delta_core.base.secrets import STDERR_KEPT_BYTES, StderrTail, child_environment, redact
from delta_core.base.text import truncate_middle
from delta_core.settings import McpServer

_LONGEST_CAUSE = 1500
_CONNECT_SECONDS = 15


class McpTransport:
    """Opens the channel to one MCP server, and keeps its stderr for error messages."""

    def __init__(self, server: McpServer, work_dir: Path) -> None:
        self._server = server
        self._work_dir = work_dir
        self._secrets: dict[str, str] = {}
        self._stderr = StderrTail(self._secrets)

    async def open(self, stack: AsyncExitStack) -> Transport:
        """Fill in the server's variables and return the transport that its settings ask for.

        What the transport needs stays open until `stack` closes.
        """
        server, self._secrets = expand_variables(self._server)
        self._stderr = StderrTail(self._secrets)
        if server.command:
            program = StdioServerParameters(
                command=server.command,
                args=server.args,
                env=child_environment() | server.env,
                cwd=self._work_dir,
            )
            return stdio_client(program, errlog=stack.enter_context(self._capture_stderr()))
        url, headers = server.url or "", server.headers
        if server.type == "sse":
            return sse_client(url, headers, timeout=_CONNECT_SECONDS)
        timeout = httpx2.Timeout(_CONNECT_SECONDS, read=None)
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=timeout))
        return streamable_http_client(url, http_client=http)

    def describe_failure(self, cause: str) -> str:
        """Return `cause` and the end of the server's stderr, with variables' values masked."""
        cause = truncate_middle(redact(cause, self._secrets), _LONGEST_CAUSE)
        sentence = f"{cause.rstrip('.')}."
        if stderr := self._stderr.text():
            return f"{sentence} Its last output:\n{stderr}"
        return sentence

    @contextmanager
    def _capture_stderr(self) -> Iterator[TextIO]:
        """Yield a pipe for stderr that is read constantly, so that the server never blocks."""
        loop = asyncio.get_running_loop()
        reading, writing = os.pipe()
        os.set_blocking(reading, False)

        def drain() -> None:
            try:
                self._stderr.append(os.read(reading, STDERR_KEPT_BYTES))
            except BlockingIOError:
                return

        with open(writing, "w") as file:
            loop.add_reader(reading, drain)
            try:
                yield file
            finally:
                loop.remove_reader(reading)
                drain()
                os.close(reading)

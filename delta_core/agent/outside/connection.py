"""One running outside agent and its ACP session. Any failure ends it with a readable error."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from delta_core import __version__
from delta_core.agent.outside.client import Client
from delta_core.agent.outside.mcp_servers import convert_for_agent
from delta_core.agent.outside.process import AgentProcess
from delta_core.agent.outside.relay import Relay
from delta_core.agent.presets import list_billing_variables
from delta_core.base.environment import TIMEOUT_VARIABLE, find_variable
from delta_core.base.schema.tool_calls import Image
from delta_core.base.secrets import redact
from delta_core.base.text import replace_surrogates, truncate_middle
from delta_core.errors import DeltaError
from delta_core.events import Emit, Notice
from delta_core.model.retry import read_seconds
from delta_core.settings import AgentCommand, McpServer

START_LIMIT = 60.0
SILENCE_LIMIT = 300.0
TOOL_LIMIT = 1800.0
CANCEL_GRACE = 3.0
TICK = 0.2
_AUTH_REQUIRED = -32000
_MODES_THAT_DO_NOT_ASK = (
    "acceptEdits", "auto", "bypassPermissions", "dontAsk", "autoEdit", "yolo", "accept-edits",
    "auto-approve",
)  # fmt: skip
_RETRY_ADVICE = "Try again: Delta starts it afresh, and any change so far stays pending."
T = TypeVar("T")

# The SDK logs tracebacks for failures that Delta already reports to the user.
logging.getLogger("acp").addHandler(logging.NullHandler())


class AcpConnection:
    """Sends prompts to an agent's process, and ends the process if it fails or falls silent.

    `limit` is the user's timeout in seconds. None means that the default limits apply.
    """

    def __init__(self, name: str, process: AgentProcess, limit: float | None) -> None:
        self._name = name
        self._process = process
        self._limit = limit
        self._client = Client()
        self._agent = acp.connect_to_agent(
            cast(acp.Client, self._client), process.stdin, process.stdout
        )
        self._login_methods: list[str] = []
        self._takes_images = False
        self._answered_last = False
        self._closed = False

    @classmethod
    async def open(
        cls,
        name: str,
        command: AgentCommand,
        work_dir: Path,
        mcp: Mapping[str, McpServer],
        emit: Emit,
        variables: Mapping[str, str] | None = None,
    ) -> Self:
        """Start the agent's process and open a session in `work_dir`.

        `variables` are added to its environment.
        """
        limit = None
        if find_variable(TIMEOUT_VARIABLE):
            limit = read_seconds(TIMEOUT_VARIABLE, START_LIMIT)
        process = await AgentProcess.start(name, command, work_dir, variables or {})
        connection = cls(name, process, limit)
        if withheld := list_billing_variables(command):
            text = (
                f"The agent {name} is not given {', '.join(withheld)}, so its work is not billed "
                f"to Delta's key. To give it that key, use --agent-command {command.command}."
            )
            emit(Notice(text=text))
        try:
            await connection._request(connection._start_session(work_dir, mcp, emit))
        except BaseException:
            await connection.close()
            raise
        return connection

    @property
    def alive(self) -> bool:
        return not self._closed and self._process.exit_code is None

    def has_jobs(self) -> bool:
        """Whether the agent has left a background job running."""
        return self._process.has_jobs()

    @property
    def lacks_history(self) -> bool:
        """Whether the agent may lack earlier messages: it is new, compacted or cancelled."""
        return not self._answered_last or self._client.compacted

    async def prompt(self, text: str, images: Sequence[Image], relay: Relay) -> None:
        """Send one prompt and wait for the agent to finish. Its activity goes to `relay`."""
        blocks: list[Any] = [schema.TextContentBlock(text=replace_surrogates(text))]
        if self._takes_images:
            for image in images:
                blocks.append(schema.ImageContentBlock(data=image.data, mime_type=image.media_type))
        elif images:
            left_out = f"The agent {self._name} takes no images, so it got only the text."
            relay.host.emit(Notice(text=left_out, level="warning"))
        self._client.begin(relay)
        self._answered_last = False
        try:
            response = await self._request(self._agent.prompt(self._client.session_id, blocks))
        finally:
            self._client.stop()
            self._client.relay = None
        if self._client.failure:
            raise self._client.failure
        self._answered_last = response is not None and response.stop_reason != "cancelled"
        if response and response.stop_reason not in ("end_turn", "cancelled"):
            early = f"The agent {self._name} stopped early: {response.stop_reason}."
            relay.host.emit(Notice(text=early, level="warning"))

    async def close(self) -> None:
        """End the agent and every process that it started. A second call does nothing."""
        if not self._closed:
            self._closed = True
            try:
                await self._agent.close()
            finally:
                await self._process.end()

    async def _start_session(
        self, work_dir: Path, mcp: Mapping[str, McpServer], emit: Emit
    ) -> None:
        """Agree on the protocol, open a session, and leave a mode that would not ask permission."""
        response = await self._agent.initialize(
            acp.PROTOCOL_VERSION,
            client_info=schema.Implementation(name="delta", title="Delta", version=__version__),
        )
        if response.protocol_version != acp.PROTOCOL_VERSION:
            cause = (
                f"speaks ACP {response.protocol_version}, and Delta speaks {acp.PROTOCOL_VERSION}"
            )
            raise DeltaError(f"The agent {self._name} {cause}.", "Use another release of it.")
        for method in response.auth_methods or []:
            self._login_methods.append(method.description or method.name)
        capabilities = response.agent_capabilities or schema.AgentCapabilities()
        self._takes_images = bool(
            capabilities.prompt_capabilities and capabilities.prompt_capabilities.image
        )
        servers, unsupported = convert_for_agent(mcp, capabilities.mcp_capabilities)
        for what in unsupported:
            emit(Notice(text=f"The agent {self._name} can't use {what}.", level="warning"))
        session = await self._agent.new_session(str(work_dir), mcp_servers=servers)
        self._client.session_id, modes = session.session_id, session.modes
        skips_asking = modes and modes.current_mode_id in _MODES_THAT_DO_NOT_ASK
        if modes and skips_asking and any(mode.id == "default" for mode in modes.available_modes):
            await self._agent.set_session_mode(session.session_id, "default")

    async def _request(self, request: Coroutine[Any, Any, T]) -> T | None:
        """Return the agent's answer to `request`, or None if Delta stopped the turn first."""
        task = asyncio.create_task(request)
        try:
            return task.result() if await self._wait_for_answer(task) else None
        except acp.RequestError as error:
            raise await self._explain_request_error(error) from error
        except ValidationError as error:
            raise await self._close_with_error("sent a reply that isn't valid ACP") from error
        except OSError as error:
            await self.close()
            code = self._process.exit_code or 0
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            raise await self._close_with_error(f"ended unexpectedly ({how})") from error
        finally:
            await self._cancel_request(task)

    async def _wait_for_answer(self, task: asyncio.Task[Any]) -> bool:
        """Return True once the agent answers, or False if Delta stops the turn first."""
        client = self._client
        client.last_activity = time.monotonic()
        while not (await asyncio.wait([task], timeout=TICK))[0]:
            if self._process.exit_code is not None:  # Its children may hold the pipe open.
                raise ConnectionError
            if client.failure or (client.relay and client.relay.host.halted):
                return False
            limit = self._choose_silence_limit()
            if not client.requests and time.monotonic() - client.last_activity > limit:
                raise await self._close_with_error(
                    f"has said nothing for {limit:g} seconds, so Delta stopped it",
                    f"{_RETRY_ADVICE} {TIMEOUT_VARIABLE} sets the limit, in seconds.",
                )
        return True

    def _choose_silence_limit(self) -> float:
        if self._client.relay is None:
            return self._limit or START_LIMIT
        limit = self._limit or SILENCE_LIMIT
        return max(limit, TOOL_LIMIT) if self._client.relay.running_a_tool else limit

    async def _cancel_request(self, task: asyncio.Task[Any]) -> None:
        """Cancel an unfinished request, and end the agent if it does not stop in time.

        An agent that went on working after its turn would change files unwatched.
        """
        try:
            if not task.done() and self._client.relay and self.alive:
                with suppress(OSError, TimeoutError):
                    async with asyncio.timeout(CANCEL_GRACE):
                        await self._agent.cancel(self._client.session_id)
                        self._client.stop()
                        await asyncio.wait([task])
        finally:
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            if task.cancel():
                await self.close()

    async def _explain_request_error(self, error: acp.RequestError) -> DeltaError:
        details = error.data
        if isinstance(details, dict):
            details = details.get("details", details)
        message = redact(f"{error} {details or ''}".strip(), self._process.secrets)
        detail = truncate_middle(message, 1000)
        if error.code != _AUTH_REQUIRED:
            return await self._close_with_error(f"reported an error: {detail.rstrip('.')}")
        offers = f" It offers: {'; '.join(self._login_methods)}." if self._login_methods else ""
        remedy = f"Log in with its own program, then try again.{offers}"
        return await self._close_with_error(f"wants a login: {detail.rstrip('.')}", remedy)

    async def _close_with_error(self, what: str, remedy: str = _RETRY_ADVICE) -> DeltaError:
        """End the agent, and return an error that includes the end of its stderr."""
        await self.close()
        stderr = self._process.stderr_tail.text()
        tail = f"\nThe end of its stderr:\n{stderr}" if stderr else ""
        return DeltaError(f"The agent {self._name} {what}.", remedy + tail)

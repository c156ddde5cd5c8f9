"""The ACP methods that `delta serve` answers."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.connection import StreamEvent

from delta_core import __version__
from delta_core.agent.outside.mcp_servers import AnyMcpServer
from delta_core.base.crash import to_user_error
from delta_core.base.secrets import redact
from delta_core.base.storage import project_root
from delta_core.base.text import escape_controls
from delta_core.conversation.journal import history
from delta_core.errors import UsageError
from delta_core.hosts.acp.editor import (
    MODE_OPTION,
    describe_config_options,
    describe_modes,
    parse_mode,
)
from delta_core.hosts.acp.session import AcpSession, convert_from_client
from delta_core.hosts.acp.stdio import LineTransport
from delta_core.model.access import NoAccess, list_needed_models, require_access
from delta_core.settings import Options, config

_AUTH_REQUIRED, _BAD_PARAMETERS, _FAILED = -32000, -32602, -32603
_LOGIN = schema.AuthMethodAgent(
    id="environment",
    name="Use the credentials on this machine",
    description="Set DELTA_API_KEY to your key in the environment that the editor gives "
    "Delta, and restart Delta. `delta doctor` shows what it finds.",
)


async def serve(options: Options, transport: LineTransport) -> None:
    """Answer ACP requests until the input ends. `options` apply to every session."""
    server = Server(options)
    try:
        await acp.run_agent(cast(acp.Agent, server), transport, observers=[server.observe])
    finally:
        await server.close()


class Server:
    """The ACP agent that editors talk to. Each public method but `close` is called by the SDK."""

    # Not a subclass of `acp.Agent`, whose stubs would answer the methods that Delta lacks.
    _client: acp.Client

    def __init__(self, options: Options) -> None:
        self._options = options
        self._sessions: dict[str, AcpSession] = {}

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    def observe(self, event: StreamEvent) -> None:
        """Start a session's updates once its id is sent, because clients drop earlier ones."""
        result = event.message.get("result") if event.direction == "outgoing" else None
        if isinstance(result, dict) and (
            session := self._sessions.get(result.get("sessionId", ""))
        ):
            session.editor.connect()

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="delta", title="Delta", version=__version__),
            auth_methods=[_LOGIN],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def authenticate(self, method_id: str, **_: Any) -> None:
        """Check that the models have credentials. Delta has no login of its own."""
        with _convert_errors():
            if method_id != _LOGIN.id:
                raise UsageError(f"There is no login method {method_id!r}.", f"Use {_LOGIN.id!r}.")
            settings = config.load_settings(project_root(self._options.work_dir), self._options)
            require_access(*list_needed_models(settings, self._options))

    async def new_session(
        self, cwd: str, mcp_servers: list[AnyMcpServer], **_: Any
    ) -> schema.NewSessionResponse:
        with _convert_errors():
            session = await self._open_session(cwd, mcp_servers, resume=None)
            return schema.NewSessionResponse(
                session_id=session.editor.session_id,
                modes=describe_modes(session.mode),
                config_options=describe_config_options(session.mode),
            )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[AnyMcpServer], **_: Any
    ) -> schema.LoadSessionResponse:
        """Resume a stored conversation, and replay its history before answering."""
        with _convert_errors():
            if not session_id:
                raise UsageError("The session id is empty.", "`delta log` lists the ids.")
            await self.close_session(session_id)
            session = await self._open_session(cwd, mcp_servers, resume=session_id)
            session.editor.connect()
            await session.editor.flush()
            return schema.LoadSessionResponse(
                modes=describe_modes(session.mode),
                config_options=describe_config_options(session.mode),
            )

    async def list_sessions(self, cwd: str | None, **_: Any) -> schema.ListSessionsResponse:
        with _convert_errors():
            folder = _check_folder(cwd) if cwd else self._options.work_dir
            found = await asyncio.to_thread(history.list_conversations, project_root(folder))
        return schema.ListSessionsResponse(
            sessions=[
                schema.SessionInfo(
                    session_id=summary.id,
                    cwd=cwd or str(folder),
                    title=escape_controls(summary.title),
                    updated_at=datetime.fromtimestamp(summary.updated, UTC).isoformat(),
                )
                for summary in found
            ]
        )

    async def close_session(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.pop(session_id, None):
            await session.close()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with _convert_errors():
            self._find_session(session_id).set_mode(parse_mode(mode_id))

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _convert_errors():
            if config_id != MODE_OPTION:
                raise UsageError(
                    f"There is no option {config_id!r}.", f"The only one is {MODE_OPTION!r}."
                )
            session = self._find_session(session_id)
            session.set_mode(parse_mode(value))
            return schema.SetSessionConfigOptionResponse(
                config_options=describe_config_options(session.mode)
            )

    async def prompt(
        self, session_id: str, prompt: Sequence[object], **_: Any
    ) -> schema.PromptResponse:
        with _convert_errors():
            finished = await self._find_session(session_id).prompt(prompt)
        return schema.PromptResponse(stop_reason="end_turn" if finished else "cancelled")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._sessions)))

    async def _open_session(
        self, cwd: str, servers: list[AnyMcpServer], resume: str | None
    ) -> AcpSession:
        options = replace(
            self._options,
            work_dir=_check_folder(cwd),
            mcp=convert_from_client(servers),
            resume=resume,
        )
        session = await AcpSession.open(options, self._client)
        self._sessions[session.editor.session_id] = session
        return session

    def _find_session(self, session_id: str) -> AcpSession:
        if session_id not in self._sessions:
            raise UsageError(f"There is no open session {session_id!r}.", "Start or load one.")
        return self._sessions[session_id]


@contextmanager
def _convert_errors() -> Iterator[None]:
    """Turn any error into an ACP error whose message holds the remedy: clients show only that."""
    try:
        yield
    except Exception as error:
        failure = to_user_error(error)
        if isinstance(failure, NoAccess):
            code = _AUTH_REQUIRED
        else:
            code = _BAD_PARAMETERS if isinstance(failure, UsageError) else _FAILED
        raise acp.RequestError(code, escape_controls(redact(str(failure)))) from error


def _check_folder(cwd: str) -> Path:
    if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
        raise UsageError(f"{cwd!r} is not a folder's full path.", "Open the session in one.")
    return Path(cwd).resolve()

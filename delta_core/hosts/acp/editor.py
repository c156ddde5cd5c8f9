"""The `Frontend` of one ACP session, and the permission modes that it offers."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from secrets import token_hex
from typing import Any, Literal

import acp
from acp import schema
from pydantic import ValidationError

from delta_core.base.text import escape_invisible
from delta_core.errors import UsageError
from delta_core.events import (
    Configured,
    Event,
    PermissionAnswered,
    PermissionAsked,
    QuestionAnswered,
    QuestionAsked,
)
from delta_core.hosts.acp import calls
from delta_core.hosts.acp.updates import Translator, Update
from delta_core.settings import PermissionMode

MODE_OPTION = "mode"
_MODES: dict[PermissionMode, tuple[str, str]] = {
    "strict": ("Strict", "Every tool call asks"),
    "ask": ("Ask", "Edits and commands ask"),
    "edits": ("Accept edits", "Only commands ask"),
    "auto": ("Auto", "Nothing asks; deny rules and the publish gate still hold"),
}
# These are best answered in words, so they end the turn. That also keeps a client that approves
# everything from spending without end.
_ANSWERED_BY_PROMPT = ("escalation", "agent", "stall", "budget")
# "Publish anyway" is left out on purpose: like -y, approving everything must not lift that gate.
_CONSENTING = ("yes", "accept")


class Editor:
    """Shows a conversation in an ACP client, and asks the user through permission requests.

    `show` cannot wait, so updates go into a queue that one task sends in order.
    """

    def __init__(self, client: acp.Client) -> None:
        self.session_id = ""
        self.missed_question = False
        """Whether a question went unanswered because the client did not know the session yet."""
        self._client = client
        self._translator = Translator()
        self._mode = ""
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._sender: asyncio.Task[None] | None = None

    def connect(self) -> None:
        """Start sending the queued updates. Call this once the client knows the session's id."""
        self._sender = self._sender or asyncio.create_task(self._send_updates())

    def disconnect(self) -> None:
        """Stop sending updates."""
        if self._sender:
            self._sender.cancel()

    def post(self, *updates: Update) -> None:
        """Queue updates for the client, without waiting for them to be sent."""
        for update in updates:
            self._outbox.put_nowait(update)

    async def flush(self) -> None:
        """Wait until every queued update has been sent."""
        await self._outbox.join()

    async def replay(self, past: Iterable[Event]) -> None:
        """Send a loaded conversation's history, ahead of any updates that are already queued."""
        for event in past:
            for update in self._translator.translate(event, replay=True):
                await self._client.session_update(self.session_id, update)
        self.post(*self._translator.end_open_calls())

    def show(self, event: Event) -> None:
        if isinstance(event, Configured):
            # A client that is not connected yet gets the first mode with the session's id.
            is_news = bool(self._mode or self._sender) and self._mode != event.permissions
            if is_news:
                options = describe_config_options(event.permissions)
                self.post(
                    schema.CurrentModeUpdate(current_mode_id=event.permissions),
                    schema.ConfigOptionUpdate(config_options=options),
                )
            self._mode = event.permissions
        self.post(*self._translator.translate(event))

    async def permit(self, request: PermissionAsked) -> PermissionAnswered | None:
        """Ask the user about a tool call. None means that the client failed to answer."""
        always = f"Always allow {', '.join(request.always)}" if request.always else ""
        options = [
            _make_option("once", "Allow once", "allow_once"),
            _make_option(
                "always", always or "Allow (no rule can be saved for this)", "allow_always"
            ),
            _make_option("reject", "Reject", "reject_once"),
        ]
        try:
            picked = await self._request_choice(calls.describe_request(request), options)
        except (acp.RequestError, ValidationError, ConnectionError):
            return None
        if picked == "once":
            return PermissionAnswered(call_id=request.call_id, choice="once")
        if picked == "always":
            return PermissionAnswered(call_id=request.call_id, choice="always")
        return PermissionAnswered(call_id=request.call_id, choice="reject")

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        """Ask a question as a permission request, which is ACP's only stable way to ask.

        None means that there is no answer: the question needs typed text, the client does not know
        the session yet, or the user picked nothing.
        """
        choices = [choice for choice in question.choices if choice.prompt is None]
        if self._sender is None:
            self.missed_question = True
        if self._sender is None or question.kind in _ANSWERED_BY_PROMPT or not choices:
            return None
        options = []
        for choice in choices:
            consents = choice.id in _CONSENTING
            options.append(
                _make_option(choice.id, choice.label, "allow_once" if consents else "reject_once")
            )
        call_id, title, picked = f"question_{token_hex(6)}", escape_invisible(question.text), None
        texts = filter(None, [question.detail, *(file.format_patch() for file in question.files)])
        content = [calls.wrap_as_code(escape_invisible(text)) for text in texts] or None
        self.post(
            schema.ToolCallStart(
                tool_call_id=call_id, title=title, kind="other", status="pending", content=content
            )
        )
        try:
            with suppress(acp.RequestError, ValidationError, ConnectionError):
                call = schema.ToolCallUpdate(tool_call_id=call_id, title=title, content=content)
                picked = await self._request_choice(call, options)
        finally:
            status: Literal["completed", "failed"] = "completed" if picked else "failed"
            self.post(schema.ToolCallProgress(tool_call_id=call_id, status=status))
        return QuestionAnswered(choice=picked) if picked else None

    async def _request_choice(
        self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]
    ) -> str | None:
        """Return the id of the option that the user picked, or None if it was none of them."""
        await self.flush()
        outcome = (await self._client.request_permission(self.session_id, call, options)).outcome
        picked = outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None
        return picked if any(option.option_id == picked for option in options) else None

    async def _send_updates(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                with suppress(ConnectionError):
                    await self._client.session_update(self.session_id, update)
            except Exception:  # one update that can't be sent must not hold up the rest
                logging.getLogger(__name__).exception("Cannot send an update")
            finally:
                self._outbox.task_done()


def _make_option(
    option_id: str, name: str, kind: schema.PermissionOptionKind
) -> schema.PermissionOption:
    return schema.PermissionOption(option_id=option_id, name=escape_invisible(name), kind=kind)


def parse_mode(value: object) -> PermissionMode:
    """Return the mode that a client names. Raises `UsageError` if there is no such mode."""
    for mode in _MODES:
        if mode == value:
            return mode
    raise UsageError(f"There is no mode {value!r}.", f"Pick from {', '.join(_MODES)}.")


def describe_modes(current: str) -> schema.SessionModeState:
    """Return the permission modes, for clients that have no config options yet."""
    return schema.SessionModeState(
        current_mode_id=current,
        available_modes=[
            schema.SessionMode(id=mode, name=name, description=description)
            for mode, (name, description) in _MODES.items()
        ],
    )


def describe_config_options(current: str) -> list[Any]:
    """Return the only config option, the mode. ACP is replacing session modes with options."""
    choices = [
        schema.SessionConfigSelectOption(value=mode, name=name, description=description)
        for mode, (name, description) in _MODES.items()
    ]
    return [
        schema.SessionConfigOptionSelect(
            id=MODE_OPTION,
            name="Permissions",
            category="mode",
            current_value=current,
            options=choices,
        )
    ]

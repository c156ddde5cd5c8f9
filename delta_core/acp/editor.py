"""The `Frontend` of one ACP session."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from secrets import token_hex
from typing import Literal

import acp
from acp import schema
from pydantic import ValidationError

from delta_core.acp import calls
from delta_core.acp.updates import Translator, Update
from delta_core.base.text import escape_invisible
from delta_core.events import (
    Configured,
    Event,
    PermissionAnswered,
    PermissionAsked,
    QuestionAnswered,
    QuestionAsked,
)

# These are best answered in words, so they end the turn. That also keeps a client that approves
# everything from spending without end.
_ANSWERED_BY_PROMPT = ("escalation", "agent", "stall", "budget")
# "Publish anyway" is left out on purpose: like -y, approving everything must not lift that gate.
_CONSENTING = ("yes", "accept")


class Editor:
    def __init__(self, client: acp.Client) -> None:
        self.session_id = ""
        self.missed_question = False
        """Something was asked before the client knew of the session."""
        self._client = client
        self._translator = Translator()
        self._mode = ""
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._sender: asyncio.Task[None] | None = None

    def connect(self) -> None:
        """Call once the client knows the session. Updates wait until then."""
        self._sender = self._sender or asyncio.create_task(self._send())

    def disconnect(self) -> None:
        if self._sender:
            self._sender.cancel()

    def post(self, *updates: Update) -> None:
        for update in updates:
            self._outbox.put_nowait(update)

    async def flush(self) -> None:
        await self._outbox.join()

    async def replay(self, past: Iterable[Event]) -> None:
        """Sends the history, ahead of whatever opening it has brought up."""
        for event in past:
            for update in self._translator.translate(event, replay=True):
                await self._client.session_update(self.session_id, update)
        self.post(*self._translator.abandoned())

    def show(self, event: Event) -> None:
        if isinstance(event, Configured):
            if self._mode not in ("", event.permissions) or (not self._mode and self._sender):
                self.post(schema.CurrentModeUpdate(current_mode_id=event.permissions))
            self._mode = event.permissions
        self.post(*self._translator.translate(event))

    async def permit(self, request: PermissionAsked) -> PermissionAnswered | None:
        always = f"Always allow {', '.join(request.always)}" if request.always else ""
        options = [
            _option("once", "Allow once", "allow_once"),
            _option("always", always or "Allow (no rule can be saved for this)", "allow_always"),
            _option("reject", "Reject", "reject_once"),
        ]
        try:
            picked = await self._pick(calls.asking(request), options)
        except (acp.RequestError, ValidationError, ConnectionError):
            return None
        choice: Literal["once", "always", "reject"] = (
            "once" if picked == "once" else "always" if picked == "always" else "reject"
        )
        return PermissionAnswered(call_id=request.call_id, choice=choice)

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        """ACP's one stable way to ask is a permission request, which takes no typed text."""
        choices = [choice for choice in question.choices if choice.prompt is None]
        if self._sender is None:
            self.missed_question = True
        if self._sender is None or question.kind in _ANSWERED_BY_PROMPT or not choices:
            return None
        options = [
            _option(c.id, c.label, "allow_once" if c.id in _CONSENTING else "reject_once")
            for c in choices
        ]
        call_id, title, picked = f"question_{token_hex(6)}", escape_invisible(question.text), None
        content = [calls.text_block(escape_invisible(question.detail))] if question.detail else None
        self.post(
            schema.ToolCallStart(
                tool_call_id=call_id, title=title, kind="other", status="pending", content=content
            )
        )
        try:
            with suppress(acp.RequestError, ValidationError, ConnectionError):
                call = schema.ToolCallUpdate(tool_call_id=call_id, title=title, content=content)
                picked = await self._pick(call, options)
        finally:
            status: Literal["completed", "failed"] = "completed" if picked else "failed"
            self.post(schema.ToolCallProgress(tool_call_id=call_id, status=status))
        return QuestionAnswered(choice=picked) if picked else None

    async def _pick(
        self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]
    ) -> str | None:
        await self.flush()
        outcome = (await self._client.request_permission(self.session_id, call, options)).outcome
        picked = outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None
        return picked if any(option.option_id == picked for option in options) else None

    async def _send(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                with suppress(ConnectionError):
                    await self._client.session_update(self.session_id, update)
            except Exception:  # one update that can't be sent must not hold up the rest
                logging.getLogger(__name__).exception("Cannot send an update")
            finally:
                self._outbox.task_done()


def _option(
    option_id: str, name: str, kind: schema.PermissionOptionKind
) -> schema.PermissionOption:
    return schema.PermissionOption(option_id=option_id, name=escape_invisible(name), kind=kind)

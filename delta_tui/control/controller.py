"""Owns the open conversation, and starts and interrupts the user's jobs on it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from delta_core.conversation.slash_commands import parse_command
from delta_core.errors import UsageError
from delta_tui.control.base_controller import Controller
from delta_tui.control.frontend import AppFrontend
from delta_tui.control.launcher import Launcher, OpenConversation
from delta_tui.control.messages import (
    ActivityChanged,
    ConversationOpened,
    OpenFailed,
    Post,
)
from delta_tui.control.protocol import AppConversation
from delta_tui.control.question_presenter import QuestionPresenter

Job = Callable[[AppConversation], Awaitable[object]]
Opener = Callable[[AppFrontend], Awaitable[OpenConversation]]
# The user can interrupt opening only while it asks whether to trust the project.
_UNTRUSTED = UsageError("The project's .delta.yaml was not trusted.", "Accept it, or pass --trust.")


@dataclass
class _JobStatus:
    """What the controller knows about a job that has not finished."""

    typed: str
    steerable: bool
    submitted: bool = False
    """The conversation has the job, and is either running it or keeping it in its queue."""
    interrupted: bool = False


class ConversationController(Controller):
    """Drives the conversation for the app, and reports back by posting messages."""

    def __init__(self, launcher: Launcher, questions: QuestionPresenter, post: Post) -> None:
        super().__init__(post)
        self.launcher = launcher
        self.current: OpenConversation | None = None
        """None until the first conversation has opened."""
        self.closed: OpenConversation | None = None
        """The conversation that was open when the app ended. None until then, or if none was."""
        self._questions = questions
        self._frontend: AppFrontend | None = None
        self._ready = asyncio.Event()
        self._jobs: dict[asyncio.Task[None], _JobStatus] = {}
        self._opening: asyncio.Task[None] | None = None
        self._closing = False

    @property
    def activity(self) -> str:
        """`starting`, `working`, or an empty string when idle."""
        if not self._ready.is_set():
            return "starting"
        return "working" if self._jobs else ""

    @property
    def _running(self) -> _JobStatus | None:
        """The oldest job, since the conversation runs them in order. None if none has started."""
        oldest = next(iter(self._jobs.values()), None)
        return oldest if oldest and oldest.submitted else None

    async def get_conversation(self) -> AppConversation:
        """Return the conversation, after waiting for any that is being opened."""
        await self._ready.wait()
        assert self.current
        return self.current.conversation

    async def require_idle(self) -> AppConversation:
        """Like `get_conversation`, but raise a `UsageError` if Delta is working."""
        conversation = await self.get_conversation()
        if self.activity:
            raise UsageError("Delta is still working.", "Wait, or interrupt it with Esc.")
        return conversation

    def open_first(self) -> None:
        """Open the conversation that the app starts with."""
        self.open(self.launcher.open_first)

    def open(self, opener: Opener) -> None:
        """Switch conversations. The one in use is closed only once the new one is open."""
        self._ready.clear()
        self._opening = self.spawn(self._open(opener))
        self._post(ActivityChanged())

    def preload(self) -> None:
        """Start importing the SDK that the open conversation's first request needs."""
        if self.current and self.current.preload:
            self.spawn(self.current.preload())

    def send(self, text: str) -> None:
        """Pass a message to the agent if it is working, or else start a request."""
        job, current = self._running, self.current
        # An interrupted request would never read the message, so it starts a new one.
        if job and job.steerable and not job.interrupted and current and current.conversation.busy:
            current.conversation.steer(text)
        else:
            self.run(lambda conversation: conversation.send(text), text, steerable=True)

    def run(self, job: Job, typed: str = "", *, steerable: bool = False) -> None:
        """Queue a job. `typed` goes back to the prompt if the job is cancelled before its turn."""
        if (running := self._running) and not running.interrupted:
            self.say("Queued until Delta has finished. Esc calls it off.")
        elif typed and self._opening:
            self.say(f"Waiting for Delta to start: {typed}")
        status = _JobStatus(typed, steerable)
        self._jobs[self.spawn(self._run(job, status))] = status
        self._post(ActivityChanged())

    def interrupt(self) -> list[str]:
        """Stop the running job and cancel the queued ones. Return the messages never sent."""
        running = self._running
        queued = [task for task, job in self._jobs.items() if job is not running]
        unsent = [self._jobs.pop(task).typed for task in queued]
        for task in queued:
            task.cancel()
        if running and self.current:
            running.interrupted = True
            self.current.conversation.interrupt()
        elif self._opening and self._questions.hint:
            self._opening.cancel()
        return [typed for typed in unsent if typed]

    async def close(self) -> None:
        """Cancel all work and close the conversation. A second call does nothing."""
        self._closing = True
        if self._frontend:
            self._frontend.detach()
        await super().close()
        closing, self.current = self.current, None
        self.closed = closing or self.closed
        await _close(closing)

    async def _open(self, opener: Opener) -> None:
        frontend = AppFrontend(self._post, self._questions, self.get_conversation)
        try:
            if self.current and self.current.scripted:
                # Close the demo first, because it redirects the state folder while it is open.
                demo, self.current = self.current, None
                await _close(demo)
            opened = await opener(frontend)
        except BaseException as error:
            self._opening = None
            if self.current:
                self._ready.set()
            elif not self._closing:
                cause = _UNTRUSTED if isinstance(error, asyncio.CancelledError) else error
                self._post(OpenFailed(cause))
            raise
        if self._frontend:
            self._frontend.detach()
        closing, self.current = self.current, opened
        self._frontend, self._opening = frontend, None
        self._post(ConversationOpened(opened))
        frontend.attach()
        # The screen runs a slash command, as if it had been typed.
        if opened.request and not parse_command(opened.request):
            self.run(partial(_send_opening, opened), opened.request, steerable=True)
        self._ready.set()
        self._post(ActivityChanged())
        await _close(closing)

    async def _run(self, job: Job, status: _JobStatus) -> None:
        conversation = await self.get_conversation()
        status.submitted = True
        await job(conversation)

    def _finish_task(self, task: asyncio.Task[None]) -> None:
        self._jobs.pop(task, None)
        super()._finish_task(task)
        self._post(ActivityChanged())

    def _show_error(self, error: BaseException) -> None:
        # With no conversation the app ends, and the error is printed then.
        if self.current:
            super()._show_error(error)


async def _send_opening(opened: OpenConversation, conversation: AppConversation) -> None:
    result = await conversation.send(opened.request)
    if opened.follow_up and result.status == "deferred":
        await conversation.send(opened.follow_up)


async def _close(opened: OpenConversation | None) -> None:
    if opened:
        try:
            await opened.conversation.close()
        finally:
            if opened.cleanup:
                await asyncio.to_thread(opened.cleanup)

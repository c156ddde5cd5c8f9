"""Owns the open conversation, and runs the user's orders on it one at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any

from delta_core.errors import UsageError
from delta_tui.control.frontend import AppFrontend
from delta_tui.control.launcher import Launcher, Opened

if TYPE_CHECKING:
    from delta_core.conversation import Conversation
    from delta_tui.screens.main import MainScreen

Job = Callable[["Conversation"], Awaitable[object]]
# Opening is only ever interrupted at its one question.
_UNTRUSTED = UsageError("The project's .delta.yaml was not trusted.", "Accept it, or pass --trust.")


class ConversationController:
    def __init__(
        self, screen: MainScreen, launcher: Launcher, fail: Callable[[BaseException], None]
    ) -> None:
        """`fail` ends the app, when there is no conversation to go on with."""
        self._fail = fail
        self.launcher = launcher
        self.current: Opened | None = None
        self._screen = screen
        self._feed: AppFrontend | None = None
        self._ready = asyncio.Event()
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._queued: dict[asyncio.Task[None], str] = {}
        self._opening: asyncio.Task[None] | None = None
        self._running = self._steerable = self._interrupted = self._closing = False

    @property
    def activity(self) -> str:
        if not self._ready.is_set():
            return "starting"
        return "working" if self._running or self._queued else ""

    async def opened(self) -> Conversation:
        await self._ready.wait()
        assert self.current
        return self.current.conversation

    def open(self, how: Callable[[AppFrontend], Awaitable[Opened]]) -> None:
        """The conversation in use is closed only once the new one is open."""
        self._ready.clear()
        self._opening = self.spawn(self._open(how))
        self._screen.update_activity()

    def send(self, text: str) -> None:
        if self._steerable and self.current and self.current.conversation.busy:
            self.current.conversation.steer(text)
        else:
            self.run(lambda conversation: conversation.send(text), text, steerable=True)

    def run(self, order: Job, typed: str = "", *, steerable: bool = False) -> None:
        """Queues an order. `typed` goes back to the prompt if it is called off before its turn."""
        if self._running and not self._interrupted:
            self._screen.transcript.say("Queued until Delta has finished. Esc calls it off.")
        elif typed and self._opening:
            self._screen.transcript.say(f"Waiting for Delta to start: {typed}")
        self._queued[self.spawn(self._run(order, steerable))] = typed
        self._screen.update_activity()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Runs beside the orders. A failure becomes a message in the conversation."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def interrupt(self) -> list[str]:
        """Stops what runs and what waits. Gives back the messages that were never sent."""
        unsent = [typed for typed in self._queued.values() if typed]
        for task in self._queued:
            task.cancel()
        if self._running and self.current:
            # A message from now on is a new request: the one that is ending would never read it.
            self._steerable, self._interrupted = False, True
            self.current.conversation.interrupt()
        elif self._opening and self._screen.asker.hint:
            self._opening.cancel()
        return unsent

    async def close(self) -> None:
        self._closing = True
        if self._feed:
            self._feed.detach()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        closing, self.current = self.current, None
        await _close(closing)

    async def _open(self, how: Callable[[AppFrontend], Awaitable[Opened]]) -> None:
        feed = AppFrontend(self._screen)
        try:
            if self.current and self.current.scripted:
                # The demo has a state folder of its own for as long as it is open.
                demo, self.current = self.current, None
                await _close(demo)
            opened = await how(feed)
        except BaseException as error:
            self._opening = None
            if self.current:
                self._ready.set()
            elif not self._closing:
                self._fail(_UNTRUSTED if isinstance(error, asyncio.CancelledError) else error)
            raise
        if self._feed:
            self._feed.detach()
        closing, self.current, self._feed, self._opening = self.current, opened, feed, None
        self._screen.begin(opened)
        feed.attach()
        if opened.request:
            self.send(opened.request)
        self._ready.set()
        self._screen.update_activity()
        await _close(closing)
        if opened.warm_up:
            await opened.warm_up()

    async def _run(self, order: Job, steerable: bool) -> None:
        conversation = await self.opened()
        async with self._turn:
            task = asyncio.current_task()
            assert task
            del self._queued[task]
            self._running, self._steerable = True, steerable
            try:
                await order(conversation)
            finally:
                self._running = self._steerable = self._interrupted = False

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._queued.pop(task, None)
        if not task.cancelled() and (error := task.exception()) and self.current:
            from delta_core.base.crash import to_user_error

            self._screen.transcript.say(str(to_user_error(error)), "error")
        self._screen.call_later(self._screen.update_activity)


async def _close(opened: Opened | None) -> None:
    if opened:
        try:
            await opened.conversation.close()
        finally:
            if opened.cleanup:
                await asyncio.to_thread(opened.cleanup)

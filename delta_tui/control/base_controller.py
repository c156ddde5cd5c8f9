"""What a screen needs of its controller, whether that drives a conversation or watches one."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any

from delta_tui.control.messages import NoticePosted, Post
from delta_tui.control.protocol import ShownConversation


class Controller(ABC):
    """Runs work in the background, and reports back by posting messages."""

    def __init__(self, post: Post) -> None:
        self._post = post
        self._tasks: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def get_conversation(self) -> ShownConversation:
        """Return the conversation on screen."""

    def say(self, text: str, level: str = "info") -> None:
        """Add a line to the transcript."""
        self._post(NoticePosted(text, level))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` in the background. If it fails, the error is shown in the transcript."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finish_task)
        return task

    async def close(self) -> None:
        """Cancel all work. A second call does nothing."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finish_task(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._show_error(error)

    def _show_error(self, error: BaseException) -> None:
        from delta_core.base.crash import to_user_error  # not needed for the first frame

        self.say(str(to_user_error(error)), "error")

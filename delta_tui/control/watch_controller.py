"""Follows the hooked sessions of a checkout for the screen, and passes on the user's decisions."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from textual.message import Message

from delta_core.errors import UsageError
from delta_tui.control.base_controller import Controller
from delta_tui.control.messages import EventsArrived, OpenFailed, Post
from delta_tui.render.session_status import SessionStatus, describe_session

if TYPE_CHECKING:
    from delta_core.events import Event
    from delta_core.hosts.hooks.follower import SessionFollower, SessionWatcher
    from delta_core.hosts.hooks.session import Session
    from delta_tui.control.watched_session import WatchedSession

ACTIVE_SECONDS, IDLE_SECONDS = 0.15, 0.6
"""How long to wait between two looks at the files, while an agent works and while none does."""


@dataclass
class SessionShown(Message, bubble=False):
    """A session has replaced the one on screen. With no session, both fields are empty."""

    agent: str
    past: Sequence[Event]


@dataclass
class SessionsChanged(Message, bubble=False):
    """How the followed sessions stand now. `shown` is None if there is no session."""

    sessions: Sequence[SessionStatus]
    shown: SessionStatus | None
    is_active: bool


class WatchController(Controller):
    """Decides which session is on screen, and posts its events as they are stored."""

    def __init__(self, work_dir: Path, post: Post, is_user_busy: Callable[[], bool]) -> None:
        """While `is_user_busy`, the session on screen stays, so no decision goes to another."""
        super().__init__(post)
        self.current: SessionFollower | None = None
        """None while the checkout has no hooked session."""
        self._work_dir, self._is_user_busy = work_dir, is_user_busy
        self._watcher: SessionWatcher | None = None
        self._picked = ""
        """The id of the session that the user chose, which stays on screen until it ends."""
        self._was_open = False
        """The picked session had not ended at the last look."""
        self._events_posted = 0
        self._last_status: object = None
        self._look_now, self._has_looked = asyncio.Event(), asyncio.Event()

    @property
    def sessions(self) -> list[Session]:
        """All the hooked sessions of the checkout, as of the last look."""
        return self._watcher.sessions if self._watcher else []

    def start(self) -> None:
        """Begin to follow the sessions, until the controller is closed."""
        self.spawn(self._watch())

    def pick(self, conversation_id: str) -> None:
        """Show the session with this id."""
        self._picked = conversation_id
        self._look_now.set()

    def pick_next(self) -> None:
        """Show the session of the next tab."""
        ids = list(self._watcher.followers) if self._watcher else []
        if len(ids) < 2 or self._shown_id not in ids:
            self.say("No other session is open. /sessions lists the earlier ones.")
        else:
            self.pick(ids[(ids.index(self._shown_id) + 1) % len(ids)])

    def require_session(self) -> SessionFollower:
        """Return the session on screen, or raise a `UsageError` if there is none."""
        if self.current is None:
            raise UsageError(
                "There is no hooked session yet.", "`delta hooks install` sets one up."
            )
        return self.current

    async def get_conversation(self) -> WatchedSession:
        follower = self.require_session()
        from delta_tui.control.watched_session import WatchedSession

        return WatchedSession(follower, await follower.read_project(), self.decide)

    def decide(
        self, follower: SessionFollower, record: Callable[[Session], Awaitable[object]]
    ) -> None:
        """Store a decision of the user's with `record`, as soon as no review is running."""

        async def wait_and_record() -> None:
            from delta_core.hosts.hooks.session import Session

            if follower.is_reviewing:
                self.say("This takes effect when the running review has ended.")
            # Waiting here, and not for the session's lock in a thread, lets the user quit.
            while follower.is_reviewing:
                await self._has_looked.wait()
            await record(Session(follower.session.root, follower.session.folder))
            self._look_now.set()

        self.spawn(wait_and_record())

    @property
    def _shown_id(self) -> str:
        return self.current.session.conversation_id if self.current else ""

    async def _watch(self) -> None:
        try:
            self._watcher = watcher = await asyncio.to_thread(_open_watcher, self._work_dir)
            while True:
                self._look_now.clear()
                wanted = self._picked, self._shown_id
                await asyncio.to_thread(watcher.read_new, wanted)
                self._post_news(watcher.followers)
                self._has_looked.set()
                self._has_looked.clear()
                is_active = any(follower.is_active for follower in watcher.followers.values())
                with suppress(TimeoutError):
                    async with asyncio.timeout(ACTIVE_SECONDS if is_active else IDLE_SECONDS):
                        await self._look_now.wait()
        except Exception as error:
            # A screen that had stopped following would go on showing an old verdict.
            self._post(OpenFailed(error))

    def _post_news(self, followers: dict[str, SessionFollower]) -> None:
        """Tell the screen which session to show, its new events, and how all the sessions stand."""
        chosen = self._choose(followers)
        if chosen is not self.current or self._last_status is None:
            self.current = chosen
            agent, past = (chosen.agent, chosen.events[:]) if chosen else ("", [])
            self._post(SessionShown(agent, past))
        elif chosen and (new := chosen.events[self._events_posted :]):
            self._post(EventsArrived(new))
        self._events_posted = len(chosen.events) if chosen else 0
        statuses = {key: describe_session(follower) for key, follower in followers.items()}
        is_active = bool(chosen and chosen.is_active)
        status = list(statuses.values()), statuses.get(self._shown_id), is_active
        if status != self._last_status:
            self._last_status = status
            self._post(SessionsChanged(*status))

    def _choose(self, followers: dict[str, SessionFollower]) -> SessionFollower | None:
        """Return the session to show: the user's pick, or else where the work is."""
        current, picked = followers.get(self._shown_id), followers.get(self._picked)
        if picked:
            # The pick is forgotten if its session ends, but not if it had ended before.
            if picked is current and picked.session.ended and self._was_open:
                self._picked = ""
            self._was_open = not picked.session.ended
            return picked
        if current and (current.is_active or self._is_user_busy()):
            return current
        latest = (followers.get(session.conversation_id) for session in self.sessions)
        ranked = list(filter(None, latest))
        active = next((follower for follower in ranked if follower.is_active), None)
        return active or current or next(iter(ranked), None)


def _open_watcher(work_dir: Path) -> SessionWatcher:
    """Open the watcher of a checkout. Call it in a thread, or its imports hold up typing."""
    import delta_tui.render.markdown  # noqa: F401
    from delta_core.base.storage import project_root
    from delta_core.hosts.hooks.follower import SessionWatcher

    return SessionWatcher(project_root(work_dir))

"""A hooked session, as the views of its diff and its rules need it."""

from collections.abc import Awaitable, Callable

from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.rulebook import Due, Level
from delta_core.hosts.hooks import decisions
from delta_core.hosts.hooks.follower import SessionFollower
from delta_core.hosts.hooks.session import Session
from delta_core.review.project import Project

Decide = Callable[[SessionFollower, Callable[[Session], Awaitable[object]]], None]


class WatchedSession:
    """Implements `ShownConversation`. Decisions are stored in the background."""

    def __init__(self, follower: SessionFollower, project: Project, decide: Decide) -> None:
        self._follower, self._project, self._decide = follower, project, decide
        self.root = follower.session.root
        self.rulebook, self.suite = project.rulebook, project.suite

    async def change(self) -> ChangeSet | None:
        """Return the session's change, or None if it has none."""
        return await self._follower.read_change(self._project)

    def waive(self, rule_id: str, reason: str) -> None:
        """Waive a rule for the session's pending change."""
        self._decide(self._follower, lambda session: decisions.waive(session, rule_id, reason))

    async def set_level(self, rule_id: str, level: Level, due: Due) -> None:
        """Save a rule's level, and apply it to the session's pending change."""
        self._decide(
            self._follower, lambda session: decisions.set_level(session, rule_id, level, due)
        )

"""Keeps up with all the hooked sessions of a checkout, including those that start later."""

import math
import os
from collections.abc import Collection
from pathlib import Path

from delta_core.hosts.hooks.follower import SessionFollower, read_stamp
from delta_core.hosts.hooks.session import STATE_FILE, Session, list_sessions, locate_sessions

_MOST_FOLLOWED = 4


class SessionWatcher:
    """Lists a checkout's sessions, and follows the latest few that have not ended."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.sessions: list[Session] = []
        """Every session, the most recently active first."""
        self.followers: dict[str, SessionFollower] = {}
        """By conversation id, the oldest session first."""
        self._folder = locate_sessions(root)
        self._stamps: object = None

    def read_new(self, wanted: Collection[str]) -> None:
        """Brings both lists up to date. Sessions whose ids are `wanted` are followed in any case.

        It blocks. While nothing happens, it costs one `stat` for each session.
        """
        names = sorted(os.listdir(self._folder)) if self._folder.is_dir() else []
        stamps = [read_stamp(f"{self._folder}/{name}/{STATE_FILE}") for name in names]
        if stamps != self._stamps:
            self._stamps, self.sessions = stamps, list_sessions(self.root)
        latest = [s for s in self.sessions if not s.ended][:_MOST_FOLLOWED] or self.sessions[:1]
        asked_for = [s for s in self.sessions if s.conversation_id in wanted and s not in latest]
        followers = []
        for session in latest + asked_for:
            follower = self.followers.get(session.conversation_id) or SessionFollower(session)
            follower.session = session
            follower.read_new()
            followers.append(follower)
        followers.sort(key=lambda follower: follower.events[0].at if follower.events else math.inf)
        self.followers = {follower.session.conversation_id: follower for follower in followers}

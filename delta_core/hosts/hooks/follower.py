"""Reads a checkout's hooked sessions as they happen, with no lock, so that hooks never wait."""

import json
import math
import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.plan import Plan, PlanStep
from delta_core.changes.tracker import Tracker
from delta_core.conversation.journal.codec import Codec
from delta_core.conversation.journal.entries import JournalEntry
from delta_core.conversation.journal.replay import JournalTail, Replay
from delta_core.events import Event, PlanProgress, PlanProposed, Result, ToolFinished, ToolStarted
from delta_core.hosts.hooks import spool, task_list
from delta_core.hosts.hooks.dialect import TIMEOUTS
from delta_core.hosts.hooks.dialects import DIALECTS, load_dialect
from delta_core.hosts.hooks.session import STATE_FILE, Session, list_sessions, locate_sessions
from delta_core.review.project import Project, open_project
from delta_core.settings import Options

_MOST_FOLLOWED = 4
_QUIET_SECONDS = 120


class SessionFollower:
    """Merges a session's journal, its spooled calls and its running review into one stream."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.agent = name_agent(session)
        self.result: Result | None = None
        """How the latest request ended. None until it has."""
        self.prompt = ""
        """The latest request's text, which the state forgets when its work is undone."""
        self.user_action = ""
        """`undone` or `redone`, if that is the last thing to have happened to the work."""
        self._replay = Replay(abridge=True)
        self.state = self._replay.state
        self._tail = JournalTail(session.journal)
        self._files = [session.journal, session.verdicts]
        self._files += [session.folder / spool.NAME, session.folder / task_list.NAME]
        self._tasks: list[task_list.Task] = []
        self._stamps: object = None
        self._calls_seen: set[tuple[str, str]] = set()
        self._verdicts_seen = 0
        self._edited_at = self._overridden_at = 0.0
        self._review_began: float | None = None
        """None unless a review has begun and not ended."""

    @property
    def events(self) -> list[Event]:
        """The events that have been read so far."""
        return self._replay.events

    @property
    def is_reviewing(self) -> bool:
        """Whether a review is running. One whose hook was killed stops counting at its timeout."""
        if self.session.ended or self._review_began is None:
            return False
        return time.time() - self._review_began < TIMEOUTS["stop"]

    @property
    def is_active(self) -> bool:
        """Whether a turn is open and shows signs of life. No hook fires when a user interrupts."""
        is_recent = bool(self.events) and time.time() - self.events[-1].at < _QUIET_SECONDS
        return self.is_reviewing or (self.session.working and is_recent)

    @property
    def is_overridden(self) -> bool:
        """Whether the user's override stands. A command may have ended it by changing a file."""
        return bool(self.session.override) and self._overridden_at > self._edited_at

    def read_new(self) -> None:
        """Adds the new events to `events`. With none, it costs one `stat` for each file."""
        stamps = [_read_stamp(path) for path in self._files]
        if stamps == self._stamps:
            return
        self._stamps = stamps
        # The spool is read first, so a call that moves to the journal meanwhile keeps its place.
        spooled = [json.dumps(row).encode() for row in spool.read_events(self.session.folder)]
        for entry in self._tail.read_new():
            self._take(entry)
        for call in Codec().read(spooled):
            self._take(call)
        for verdicts in self._read_new_verdicts():
            self._take(verdicts)
        self._show_tasks()

    async def read_project(self) -> Project:
        """The rules and settings that the session is held to. Run nothing that they name."""
        options = Options(work_dir=self.session.root, trust=True)
        return await open_project(options, None, pinned=self.state.pinned)

    async def read_change(self, project: Project) -> ChangeSet | None:
        """Returns the pending change up to now, or else the last one that ended, or else None."""
        workspace = project.workspace
        workspace.scanner.index_name = "watch"
        workspace.protected_files.protect(project.make_policy().deny.edit, project.rulebook.files)
        if pending := self.state.change.tracker_state:
            change = await Tracker(workspace, pending, None).change()
            if not change.empty:
                return change
        if not self.state.ended:
            return None
        last = self.state.ended[-1].tracker_state
        return await Tracker(workspace, last, None).describe_recorded()

    def _take(self, entry: JournalEntry) -> None:
        if isinstance(entry, ToolStarted | ToolFinished):
            if (entry.type, entry.call_id) in self._calls_seen:
                return
            self._calls_seen.add((entry.type, entry.call_id))
            if isinstance(entry, ToolStarted) and entry.action.kind == "edit":
                self._edited_at = entry.at
        elif entry.type == "notice" and entry.topic == "override":
            self._overridden_at = entry.at
        elif entry.type == "review_started":
            self._review_began, self._verdicts_seen = entry.at, 0
        elif entry.type == "reviewed":
            self._review_began, self.user_action = None, ""
        elif entry.type == "result":
            self._review_began, self.result, self.user_action = None, entry, ""
        elif entry.type == "user_message" and not entry.steering:
            self._review_began, self.result, self.user_action = None, None, ""
            self.prompt = entry.text
        elif entry.type in ("request_undone", "request_redone"):
            self.user_action = entry.type.removeprefix("request_")
        self._replay.take(entry)

    def _show_tasks(self) -> None:
        """Adds the agent's task list as a plan, with its progress, if the list has changed."""
        tasks, at = task_list.read_tasks(self.session.folder)
        if not tasks or tasks == self._tasks:
            return
        self._tasks = tasks
        steps = [PlanStep(title=task.title) for task in tasks]
        plan = Plan(goal=f"{self.agent}'s own tasks, not reviewed", steps=steps)
        text = "\n".join(f"- {json.dumps(task.title, ensure_ascii=False)}" for task in tasks)
        self.events.append(PlanProposed(at=at, plan=plan, yaml=text))
        # The step that is reported last is the one that stays in view.
        numbered = sorted(enumerate(tasks, 1), key=lambda pair: pair[1].state == "in_progress")
        for number, task in numbered:
            if task.state:
                self.events.append(PlanProgress(at=at, step=number, state=task.state))

    def _read_new_verdicts(self) -> Iterator[JournalEntry]:
        lines: list[bytes] = []
        if self._review_began is not None:
            with suppress(FileNotFoundError):
                lines = self.session.verdicts.read_bytes().split(b"\n")[self._verdicts_seen : -1]
        self._verdicts_seen += len(lines)
        return Codec().read(lines)


def name_agent(session: Session) -> str:
    """The agent's name as people write it. A newer Delta's hook may know more agents."""
    return load_dialect(session.agent).title if session.agent in DIALECTS else session.agent


def _read_stamp(path: Path | str) -> tuple[int, int, int] | None:
    """Something that changes whenever the file does. None means that there is no such file."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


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
        stamps = [_read_stamp(f"{self._folder}/{name}/{STATE_FILE}") for name in names]
        if stamps != self._stamps:
            self._stamps, self.sessions = stamps, list_sessions(self.root)
        still_open = [session for session in self.sessions if not session.ended]
        followed = still_open[:_MOST_FOLLOWED] or self.sessions[:1]
        for session in self.sessions:
            if session.conversation_id in wanted and session not in followed:
                followed.append(session)
        followers = []
        for session in followed:
            follower = self.followers.get(session.conversation_id) or SessionFollower(session)
            follower.session = session
            follower.read_new()
            followers.append(follower)
        followers.sort(key=lambda follower: follower.events[0].at if follower.events else math.inf)
        self.followers = {follower.session.conversation_id: follower for follower in followers}

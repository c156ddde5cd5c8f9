"""The change that has not passed review yet: its beginning, its end and its adoption."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from delta_core.base.schema.changes import ChangeSet, Rescue, Snapshot
from delta_core.changes.details import RescuedFile, TrackerDetails
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import HOUR_NS, OpenChange, Row, Status, Timeline
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import TrackerState
from delta_core.conversation.journal.entries import (
    ChangeAdopted,
    ChangeEnded,
    ChangeRecord,
    StandardsPinned,
    TrackerStateSaved,
)
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.journal.journal import Journal, folder
from delta_core.conversation.journal.state import ConversationState, read_conversation
from delta_core.errors import DeltaError, UsageError
from delta_core.events import Notice
from delta_core.review.project import Standards

_MAX_NAMED = 20
_HOOKED_IDLE_NS = 12 * HOUR_NS
"""An agent that is killed reports no end, so its session counts as closed after this long."""


def _is_live_hooked_session(change: OpenChange) -> bool:
    """Whether an agent with Delta's hooks is still at this change, which no lock shows."""
    return change.status == "hooked" and time.time_ns() - change.at_ns < _HOOKED_IDLE_NS


def locate_journal(root: Path, conversation: str) -> Path:
    """The journal of a conversation in the checkout at `root`."""
    return folder(root) / f"{conversation}.jsonl"


def open_tracker(
    workspace: Workspace,
    conversation: str,
    state: TrackerState,
    save: Callable[[TrackerState], None] | None = None,
) -> Tracker:
    """A tracker for the change that a conversation has. With no `save`, it only looks."""
    return Tracker(workspace, state.model_copy(update={"conversation": conversation}), save)


class PendingChange:
    """The agent's work since the last passing review. It can span requests and restarts."""

    def __init__(
        self,
        workspace: Workspace,
        log: EventLog,
        has_jobs: Callable[[], bool],
        *,
        in_hook: bool = False,
    ) -> None:
        """`in_hook` says that the conversation's own hooked agent is calling."""
        self._workspace = workspace
        self._log = log
        self._tracker: Tracker | None = None
        self._timeline = Timeline(workspace.root)
        self._id = log.journal.id
        own = None if in_hook else self._timeline.read_open_changes().get(self._id)
        self._hooked_agent_has_jobs = bool(
            own and own.state and own.state.background and _is_live_hooked_session(own)
        )
        """Only that agent's next hook can tell whether its jobs have ended."""
        self._has_jobs: Callable[[], bool] = lambda: self._hooked_agent_has_jobs or has_jobs()
        self._ended_with_jobs: TrackerState | None = None
        """The last change, if a job outlived it. What the job writes belongs to the next one."""
        self._rescued: list[RescuedFile] = []
        self.outside_agent_has_jobs: Callable[[], bool] | None = None
        """None means that no outside agent is running."""

    @property
    def tracker(self) -> Tracker | None:
        """The change's tracker. None means that no change has begun."""
        if self._tracker is None and (tracker_state := self._log.state.change.tracker_state):
            self._tracker = open_tracker(self._workspace, self._id, tracker_state, self._save)
        self.note_jobs()
        return self._tracker

    def note_jobs(self) -> None:
        """Tells the tracker whether a background job of the agent's may be writing files."""
        if self._tracker:
            # An outside agent's own process may write between its turns, as a job may.
            self._tracker.background = bool(self.outside_agent_has_jobs) or self._has_jobs()

    def has_jobs(self) -> bool:
        """Whether something that the agent started is still running."""
        outside = self.outside_agent_has_jobs
        return self._has_jobs() or bool(outside and outside())

    async def begin(self, standards: Standards, after: TrackerState | None = None) -> Tracker:
        """Starts tracking a change: saves the rules and settings, and takes the first snapshot.

        Call it before the agent's first write. Later calls return the same tracker. `after` is an
        ended change since which the agent may have worked unseen. The new one starts at its end.
        """
        if tracker := self.tracker:
            return tracker
        self._log.record(StandardsPinned(standards=standards))
        after = after or self._ended_with_jobs
        self._tracker = await Tracker.begin(self._workspace, self._save, after, self._id)
        self._ended_with_jobs = None
        self.note_jobs()
        return self._tracker

    async def change(self) -> ChangeSet | None:
        """Returns the change as it is now, or None if none has begun."""
        return await tracker.change() if (tracker := self.tracker) else None

    async def digest(self, change: ChangeSet | None) -> str:
        """A name for what a change holds, which shows if a turn altered it. "" for nothing."""
        if change is None or (change.empty and not change.unseen):
            return ""
        compare = self._workspace.trees.compare
        files = await asyncio.to_thread(compare, change.before.tree, change.after.tree)
        commits = [commit.id for commit in change.commits]
        held = sorted(files.items()), commits, change.notes, change.unseen
        return hashlib.sha256(ascii(held).encode()).hexdigest()

    def needs_review(self, change: ChangeSet | None) -> bool:
        """Whether files or commits changed, or a command may have had an effect elsewhere."""
        return change is not None and (not change.empty or self._log.state.change.acted)

    def end(self, change: ChangeSet | None) -> None:
        """Records that the change is over. It can be undone later if it held anything."""
        commits = [commit.id for commit in change.commits] if change else []
        # A request that cancels out an earlier one leaves the change empty, and can be undone too.
        undoable = bool(change and (not change.empty or self._log.state.change.list_editing()[1:]))
        self._log.record(ChangeEnded(undoable=undoable, commits=commits))
        if change:
            self._workspace.unreviewed_commits.remove(change.held_in)
        if self._tracker and self.has_jobs():
            self._ended_with_jobs = self._tracker.state
        self._tracker = None
        self._timeline.set_status(self._id, "ended")

    @property
    def is_agent_at_work(self) -> bool:
        """Whether a hooked agent's turn is open, or its job is running, in another process."""
        return self._hooked_agent_has_jobs or bool(self._tracker and self._tracker.state.steps)

    async def close(self) -> None:
        """Call it once the agent and its jobs have ended, so that later edits are the user's."""
        self.outside_agent_has_jobs = None
        if self._tracker and self._tracker.state.background and not self._hooked_agent_has_jobs:
            self._tracker.background = False
            # If this fails, later edits are only reviewed needlessly.
            with suppress(DeltaError):
                await self._tracker.update()

    async def take_rescued(self) -> list[Rescue]:
        """The user's edits that were destroyed since the last call, and have not come back."""
        files, self._rescued = self._rescued, []
        read = self._workspace.scanner.disk.entries
        now = await asyncio.to_thread(read, [file.path for file in files]) if files else {}
        lost = (file for file in files if now.get(file.path) != file.entry)
        return [Rescue(path=file.path, copy_path=file.place) for file in lost]

    async def adopt(self) -> None:
        """Takes over a change that a closed conversation left, so that it is still reviewed."""
        await self._take_back()
        changes = await asyncio.to_thread(self._timeline.read_open_changes)
        if (own_change := changes.pop(self._id, None)) and own_change.status == "left":
            await asyncio.to_thread(self._timeline.set_status, self._id, "pending")
        if self._ended_with_jobs or self.has_jobs():
            # The other change knows nothing of this agent's job, and would credit it to the user.
            return
        for conversation, change in sorted(changes.items(), reverse=True):
            if change.status == "left" or _is_live_hooked_session(change):
                continue
            if not (own := await self.change()) or own.empty:
                # A journal that is in use, or too new to read, keeps its change.
                with suppress(UsageError):
                    await self._adopt(conversation)

    async def _take_back(self) -> None:
        """Resumes this conversation's own change, if another took it over and has not ended it.

        Otherwise this one could be approved while its agent's lines had passed no review.
        """
        change = self._log.state.taken_over
        if not change or not (found := await asyncio.to_thread(self._find_taker)):
            return
        taker, open_change = found
        if not _is_live_hooked_session(open_change):
            with suppress(UsageError):
                await self._adopt(taker)
        if not self.tracker:
            await self._record_adoption(change)
            self._log.warn(
                f"This conversation's change has not passed review in conversation {taker} "
                "either. It is part of the next review here too."
            )

    def _find_taker(self) -> tuple[str, OpenChange] | None:
        """The conversation in which this one's change is pending now. None if it has ended."""
        for conversation, change in self._timeline.read_open_changes().items():
            with suppress(UsageError):
                theirs = read_conversation(locate_journal(self._workspace.root, conversation))
                if self._id in theirs.change.taken_from:
                    return conversation, change
        return None

    async def _record_adoption(self, change: ChangeRecord) -> None:
        assert change.tracker_state
        state = change.tracker_state.model_copy(update={"conversation": self._id})
        row = Row(conversation=self._id, status="pending", state=state)
        await asyncio.to_thread(self._timeline.append, row)
        self._log.record(ChangeAdopted(change=change.model_copy(update={"tracker_state": state})))
        self._tracker = None

    async def _adopt(self, conversation: str) -> None:
        theirs, path = ConversationState(), locate_journal(self._workspace.root, conversation)
        status: Status = "ended"
        if not path.exists():
            await asyncio.to_thread(self._timeline.set_status, conversation, status)
            return
        with closing(await asyncio.to_thread(Journal, path, theirs.apply)) as journal:
            tracker = self._open_closed(conversation, theirs)
            change = await tracker.change() if tracker else None
            if tracker and change and await self._is_outstanding(theirs, tracker, change):
                await self._take_over(journal, theirs)
            elif change and change.empty and not theirs.change.acted:
                journal.append(ChangeEnded())
            elif change:
                status = "left"
            await asyncio.to_thread(self._timeline.set_status, conversation, status)

    def _open_closed(self, conversation: str, theirs: ConversationState) -> Tracker | None:
        """The tracker of a closed conversation's change. None means that it has none."""
        state = theirs.change.tracker_state
        # The snapshots may have been deleted to reclaim their space.
        if state is None or not self._workspace.store.has(state.details):
            return None
        # That conversation is closed, so the new state is its own, and what it rescued is news.
        save = partial(self._update_closed, theirs)
        return open_tracker(self._workspace, conversation, state, save)

    async def _take_over(self, journal: Journal, theirs: ConversationState) -> None:
        # This conversation may have commands pending, though it has changed no file.
        left, own = theirs.change, self._log.state.change
        left.requests, left.waivers = [*own.requests, *theirs.requests], own.waivers
        for work in left.work:
            work.first_step += len(own.steps)
        left.steps, left.acted = [*own.steps, *left.steps], own.acted or left.acted
        left.deferred = sorted({*left.deferred, *own.deferred})
        left.defers_next = own.defers_next
        left.taken_from = sorted({*left.taken_from, journal.id} - {self._id})
        await self._record_adoption(left)
        journal.append(ChangeEnded(taken_over_ns=time.time_ns()))
        moved = f"Conversation {self._id} took over this unreviewed change."
        journal.append(Notice(text=moved, level="warning"))
        self._log.warn(
            f"Conversation {journal.id} left a change that has not passed review. "
            "It is part of this conversation's next review."
        )

    async def _is_outstanding(
        self, theirs: ConversationState, tracker: Tracker, left: ChangeSet
    ) -> bool:
        """Whether a closed conversation's change, `left`, is still the agent's to answer for."""
        workspace = self._workspace
        if not await tracker.has_agents_lines():
            return False
        unpushed = set(await workspace.list_unpushed())
        if unpushed.intersection(commit.id for commit in left.commits):
            return True
        # Work that the user stopped after its review, or has since pushed whole, is now theirs.
        if theirs.request.status == "rejected":
            return False
        if unpushed.intersection(left.held_in) or (left.only_in_commits and left.held_in):
            return True
        if left.after.head in (None, left.before.head):
            return bool(left.files)
        committed = Snapshot(tree=left.after.head or "")
        for file in left.files:
            if await workspace.read(committed, file.path) != await workspace.read(
                left.after, file.path
            ):
                return True
        return False

    def _save(self, tracker_state: TrackerState) -> None:
        before = self._log.state.change.tracker_state
        self._log.record(TrackerStateSaved(tracker_state=tracker_state))
        self._announce_rescues(before, tracker_state)

    def _update_closed(self, theirs: ConversationState, tracker_state: TrackerState) -> None:
        self._announce_rescues(theirs.change.tracker_state, tracker_state)
        theirs.apply(TrackerStateSaved(tracker_state=tracker_state))

    def _announce_rescues(self, before: TrackerState | None, after: TrackerState) -> None:
        if not before or after.rescues == before.rescues:
            return
        files = TrackerDetails.load(self._workspace.store, after).rescued[before.rescues :]
        self._rescued += files
        rows = [f"  {file.path}: {file.place}" for file in files[:_MAX_NAMED]]
        if len(files) > _MAX_NAMED:
            rows.append(f"  and {len(files) - _MAX_NAMED:,} more, beside those")
        lead = "Uncommitted edits of yours were overwritten or removed while the agent worked."
        self._log.warn("\n".join([f"{lead} Your versions are kept:", *rows]))

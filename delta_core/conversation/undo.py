"""Undo and redo, as a conversation sees them: which request, the question and the record."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Literal

from delta_core.base.git import file_names
from delta_core.base.prompts import prompt
from delta_core.base.schema.changes import Snapshot
from delta_core.base.tasks import run_uninterrupted
from delta_core.base.text import pluralize, truncate_middle
from delta_core.changes.details import TrackerDetails
from delta_core.changes.request_work import (
    amend_ignored_files,
    amend_state,
    narrow_to_request,
    reopen_edits,
)
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import Intent, TrackerState
from delta_core.changes.undo import Undone, UndoPlan, apply, preview
from delta_core.conversation.journal.entries import (
    ChangeRecord,
    NoteLeft,
    RequestRedone,
    RequestUndone,
    StateEntry,
)
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.journal.undo_points import EndedChange
from delta_core.conversation.pending import PendingChange
from delta_core.events import Choice, QuestionAsked
from delta_core.review.project import Standards

_Verb = Literal["undo", "redo"]
_PARTICIPLES = {"undo": "undone", "redo": "redone"}


class Undoer:
    """Takes back a conversation's requests one at a time, and brings them back.

    `undo` and `redo` return False if they needed an answer and got none.
    """

    def __init__(self, workspace: Workspace, log: EventLog, pending: PendingChange) -> None:
        self._workspace, self._log, self._pending = workspace, log, pending

    async def undo(self, *, only_last: bool = False) -> bool:
        """Undoes the newest request that changed something, if the user agrees to the diff.

        With `only_last`, it does not reach past a last request that changed nothing.
        """
        workspace, log, state = self._workspace, self._log, self._log.state
        if not (found := await self._find_change()):
            log.inform("There is nothing to undo.")
            return True
        change, whole, ended = found
        is_last = not ended or state.request.number in (ended.last_request, state.last_undo_at)
        if only_last and not is_last:
            log.inform("The last request changed nothing, so there is nothing to undo.")
            return True

        *earlier, position = change.list_editing() or [0]
        work = change.work[position]
        part = whole
        if earlier:
            part = await asyncio.to_thread(narrow_to_request, workspace, whole, work)
        plan = await preview(workspace, part)
        lead = "" if is_last else "The last request changed nothing. "
        choice = await self._confirm("undo", work.request, plan, lead)
        if choice in (None, "no"):
            return choice is not None
        only_doubtful = plan.uncertain and not (plan.restore or plan.delete)
        if choice == "yes" and only_doubtful and not (ended or earlier):
            # The request stays, so that the user can still choose to undo those files.
            log.inform("Nothing was undone.")
            return True

        tracker = None if ended else self._pending.tracker
        if tracker:
            await tracker.update()  # The user may have saved files while the question was open.
        elif earlier:
            # The earlier requests' work passed only together with this one's.
            rest = await asyncio.to_thread(workspace.trees.compare, whole.base.tree, part.base.tree)
            tracker = await self._follow(change.standards, {*rest, *plan.paths} - {*plan.ignored})

        def amend(now: TrackerState, undone: Undone) -> TrackerState:
            doubted = TrackerDetails.load(workspace.store, work.start).uncertain
            now = amend_state(workspace, now, undone.written, doubted)
            if ended:
                now = reopen_edits(workspace, now, whole, part.base.tree, undone.written)
            return amend_ignored_files(workspace, now, undone.ignored, is_redo=False)

        async def describe(undone: Undone) -> RequestUndone:
            return RequestUndone(
                was_pending=not ended,
                position=position,
                paths=undone.paths,
                uncertain=[path for path in plan.uncertain if path in undone.written],
                removed=workspace.trees.build(undone.replaced),
                restored=workspace.trees.build(undone.written),
                commits=[commit.id for commit in plan.commits],
                ignored=undone.ignored,
            )

        undone = await run_uninterrupted(self._write(part, plan, choice, tracker, amend, describe))
        is_done = not (state.change.list_editing() or self._pending.is_agent_at_work)
        if tracker and is_done and not await tracker.holds_work():
            self._pending.end(None)
        rest_stays = " The earlier requests' work stays, and awaits review." if earlier else ""
        self._report("undo", work.request, undone, rest_stays)
        return True

    async def _find_change(self) -> tuple[ChangeRecord, TrackerState, EndedChange | None] | None:
        """The pending change if it has a request to undo, or else the newest ended one, if any."""
        state = self._log.state
        if tracker := self._pending.tracker:
            holds_work = await tracker.holds_work()
            if state.change.list_editing() or (holds_work and state.change.work):
                return state.change, tracker.state, None
        ended = state.ended[-1] if state.ended else None
        return (ended.change, ended.tracker_state, ended) if ended else None

    async def redo(self) -> bool:
        """Brings back what the last undo took out of the files, if the user agrees to the diff."""
        workspace, state = self._workspace, self._log.state
        if not (found := await self._find_redoable()):
            return True
        passed_over, edit, plan = found
        last = state.undone[-1 - passed_over]
        entry, request = last.entry, last.work.request
        choice = await self._confirm("redo", request, plan)
        if choice in (None, "no"):
            return choice is not None

        # An approval holds for all of the work, and not for a part of it or beside pending work.
        is_whole = sorted([*plan.restore, *plan.delete]) == entry.paths and not passed_over
        is_only_request = last.change.list_editing() in ([], [entry.position])
        stays_approved = last.passed and is_whole and is_only_request
        tracker, start = None, None
        if not plan.empty and (not stays_approved or state.change.list_editing()):
            tracker = await self._follow(last.change.standards, {*entry.paths} - {*entry.ignored})
            start = tracker.state

        def amend(now: TrackerState, redone: Undone) -> TrackerState:
            doubted = TrackerDetails.load(workspace.store, now).uncertain.union(entry.uncertain)
            now = amend_state(workspace, now, redone.written, doubted)
            return amend_ignored_files(workspace, now, redone.ignored, is_redo=True)

        async def describe(redone: Undone) -> RequestRedone:
            nonlocal start
            if tracker and await self._is_back_to_approval(tracker, last.passed):
                self._pending.end(None)
                start = None
            return RequestRedone(paths=redone.paths, start=start, passed_over=passed_over)

        redone = await run_uninterrupted(self._write(edit, plan, choice, tracker, amend, describe))
        awaits_review = " It awaits review." if start else ""
        self._report("redo", request, redone, awaits_review)
        return True

    async def _find_redoable(self) -> tuple[int, TrackerState, UndoPlan] | None:
        """The latest undo that can be reverted: how many come after it, its edit and the plan."""
        for passed_over, undone in enumerate(reversed(self._log.state.undone)):
            # To redo is to undo the edit that the undo made.
            before, after = (
                Snapshot(tree=undone.entry.removed),
                Snapshot(tree=undone.entry.restored),
            )
            store = self._workspace.store
            ignored = {path: edit.reverse() for path, edit in undone.entry.ignored.items()}
            details = TrackerDetails(ignore_rules=store.empty_tree, ignored_edits=ignored)
            edit = TrackerState(base=before, last=after, details=details.save(store))
            plan = await preview(self._workspace, edit)
            if not (plan.empty and plan.edited_since):
                return passed_over, edit, plan
            request = _shorten(undone.work.request)
            self._log.inform(f"“{request}” can't be redone. {plan.describe('redo')}")
        self._log.inform("There is nothing to redo.")
        return None

    async def _is_back_to_approval(self, tracker: Tracker, passed: EndedChange | None) -> bool:
        """Whether the pending change is once more exactly the one that `passed`."""
        if not (passed and passed.approval):
            return False
        if self._log.state.change.acted or self._pending.is_agent_at_work:
            return False
        compare, now = self._workspace.trees.compare, tracker.state
        before, after = passed.tracker_state.base.tree, passed.approval.snapshot.tree
        approved = await asyncio.to_thread(compare, before, after)
        if approved != await asyncio.to_thread(compare, now.base.tree, now.last.tree):
            return False
        change = await tracker.describe_recorded()
        return not (change.commits or change.only_in_commits)

    async def _write(
        self,
        edit: TrackerState,
        plan: UndoPlan,
        choice: str | None,
        tracker: Tracker | None,
        amend: Callable[[TrackerState, Undone], TrackerState],
        describe: Callable[[Undone], Awaitable[StateEntry]],
    ) -> Undone:
        """Reverts `edit` in the files, amends the pending change if any, and records the entry."""
        if tracker:
            # If the writing stops halfway, its files are then reviewed, as a job's would be.
            tracker.background = True
        done = await apply(self._workspace, edit, plan, include_uncertain=choice == "all")
        if tracker:
            self._pending.note_jobs()
            await tracker.amend(lambda now: amend(now, done))
        self._log.record(await describe(done))
        return done

    async def _follow(self, standards: Standards | None, paths: Iterable[str]) -> Tracker:
        """The pending change, begun if need be, with these files in view wherever they lie."""
        assert standards
        tracker, root = await self._pending.begin(standards), self._workspace.root
        await tracker.update(Intent([file_names.on_disk(root, path) for path in paths]))
        return tracker

    async def _confirm(
        self, verb: _Verb, request: str, plan: UndoPlan, lead: str = ""
    ) -> str | None:
        """Returns `yes`, `all` or `no`. None means that there is nobody to ask."""
        if plan.empty:
            self._log.inform(plan.describe(verb))
            return "yes"
        choices = [Choice(id="no", label="No"), Choice(id="yes", label=f"Yes, {verb} it")]
        if plan.uncertain:
            choices[1].label = "Yes, but leave the files that may be my own edits"
            choices.append(Choice(id="all", label=f"{verb.capitalize()} those too"))
        question = QuestionAsked(
            kind=verb,
            text=f"{lead}{verb.capitalize()} “{_shorten(request)}”?",
            detail=plan.describe(verb),
            files=plan.diff,
            choices=choices,
        )
        if not (answer := await self._log.ask(question)):
            return None
        if answer.choice in ("yes", "all"):
            return answer.choice
        self._log.inform(f"Nothing was {_PARTICIPLES[verb]}.")
        return "no"

    def _report(self, verb: _Verb, request: str, done: Undone, more: str) -> None:
        """Tells the agent and the user which files were written."""
        if not done.paths:
            self._log.inform(f"Nothing was {_PARTICIPLES[verb]}.")
            return
        paths = "\n".join(done.paths)
        note = prompt(f"conversation/{_PARTICIPLES[verb]}", request=_shorten(request), paths=paths)
        self._log.record(NoteLeft(text=note))
        if done.copies:
            self._log.inform(f"The versions that {verb} removed are in {done.copies}")
        files = pluralize(len(done.paths), "file")
        lead = "Reverted" if verb == "undo" else "Redid the work on"
        self._log.inform(f"{lead} {files}.{more}")


def _shorten(request: str) -> str:
    return truncate_middle(" ".join(request.split()), 200)

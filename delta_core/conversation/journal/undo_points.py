"""What a conversation keeps so that each request can be undone, and each undo redone."""

from dataclasses import dataclass

from delta_core.base.schema.activity import Step
from delta_core.base.schema.changes import Snapshot
from delta_core.changes.request_work import RequestWork
from delta_core.changes.tracker_state import TrackerState
from delta_core.conversation.journal.entries import ChangeRecord, RequestRedone, RequestUndone


@dataclass(frozen=True)
class Approval:
    """What a passing review covered."""

    snapshot: Snapshot
    files: list[str]
    waived: list[str]


@dataclass(frozen=True)
class EndedChange:
    """A change that is no longer pending, and can still be undone."""

    change: ChangeRecord
    tracker_state: TrackerState
    requests: list[str]
    last_request: int
    approval: Approval | None = None
    """None if the change ended without passing a review."""

    @property
    def steps(self) -> list[Step]:
        """The commands and edits that made the change."""
        return self.change.steps


@dataclass(frozen=True)
class UndoneRequest:
    """A request that can be redone. `change` is the one that held it, as it was before the undo."""

    entry: RequestUndone
    change: ChangeRecord
    passed: EndedChange | None
    """The change as it had passed review before the undo. None if it had not passed."""

    @property
    def work(self) -> RequestWork:
        """The undone request's part of the change."""
        return self.change.work[self.entry.position]


def cover_whole_change(change: ChangeRecord, request: str) -> None:
    """Makes one undo point of a change that has none, such as one that version 1 took over."""
    if change.tracker_state and not change.work:
        change.work = [RequestWork(request=request, start=change.tracker_state)]


def take_out(
    change: ChangeRecord, entry: RequestUndone, ended: EndedChange | None
) -> UndoneRequest:
    """Updates the pending `change` after an undo in it, or else in `ended`."""
    source = ended.change if ended else change
    before = source.model_copy(update={"work": list(source.work), "steps": list(source.steps)})
    has_earlier = any(position < entry.position for position in source.list_editing())
    passed = ended if ended and ended.approval else None
    undone = UndoneRequest(entry, before, passed)
    if ended and not has_earlier:
        return undone
    change.work = source.work[: entry.position]
    if ended:
        change.requests = [*ended.requests, *change.requests]
        change.steps = [*ended.steps, *change.steps]
    whole_request = "\n\n".join([undone.work.request, *undone.work.additions])
    for index in reversed(range(len(change.requests))):
        if change.requests[index] == whole_request:
            del change.requests[index]
            break
    # The steps stay, since their commands did run, and this one shows what became of their edits.
    change.steps.append(Step(changed=entry.paths, by_user=f"the user {describe_undo(undone)}"))
    return undone


def describe_undo(undone: UndoneRequest) -> str:
    """What the user did, for the agent and the reviewer."""
    entry, request = undone.entry, f"the request “{undone.work.request[:200]}”"
    if not entry.commits:
        return f"undid {request}"
    if entry.paths:
        return f"undid the edits of {request}, whose commits still stand"
    return f"tried to undo {request}, which changed nothing: its commits still stand"


def put_back(change: ChangeRecord, undone: UndoneRequest, entry: RequestRedone) -> None:
    """Adds a redone request to the pending `change`, with the steps that made it."""
    assert entry.start and change.tracker_state
    request, before, after = undone.work.request, entry.start.last, change.tracker_state.last
    if change.work:
        # While a job runs, the redo's own writes have been booked to the newest request.
        change.work[-1].rewind(after.tree, before.tree)
    work = RequestWork(request=request, start=entry.start, first_step=len(change.steps))
    work.add_edit(before.tree, after.tree)
    change.work.append(work)
    change.requests.append(request)
    present = set(map(id, change.steps))
    for step in undone.change.steps[undone.work.first_step :]:
        if id(step) not in present:
            change.steps.append(step)
    what = f"the user redid the request “{request[:200]}”"
    change.steps.append(Step(changed=entry.paths, by_user=what))

"""What the journal stores beside events: state that no front end sees."""

from typing import Annotated, Literal

from pydantic import Field

from delta_core.base.record import Record
from delta_core.changes.tracker_state import TrackerState
from delta_core.events import Event
from delta_core.model.base import Message
from delta_core.project import Standards
from delta_core.schema.activity import Step


class ChangeRecord(Record):
    """The agent's work since the last pass. It can span several requests."""

    bar: Standards | None = None
    ledger: TrackerState | None = None
    requests: list[str] = []
    steps: list[Step] = []
    acted: bool = False
    """A command ran that may have changed something that no snapshot shows."""
    waivers: dict[str, str] = {}


class StandardsPinned(Record):
    type: Literal["bar_pinned"] = "bar_pinned"
    bar: Standards


class TrackerStateSaved(Record):
    type: Literal["ledger"] = "ledger"
    ledger: TrackerState


class StepTaken(Record):
    type: Literal["step"] = "step"
    step: Step
    acted: bool
    running: bool = False
    """The step has only begun. The entry for its end replaces it."""


class RuleWaived(Record):
    type: Literal["waived"] = "waived"
    rule_id: str
    reason: str


class PlanAccepted(Record):
    type: Literal["plan_accepted"] = "plan_accepted"
    yaml: str


class ChangeAdopted(Record):
    """A pending change that an earlier conversation left."""

    type: Literal["change_adopted"] = "change_adopted"
    change: ChangeRecord


class ChangeEnded(Record):
    type: Literal["change_ended"] = "change_ended"
    undoable: bool = False
    commits: list[str] = []


class ChangeUndone(Record):
    """The newest ended change was undone."""

    type: Literal["change_undone"] = "change_undone"


class NoteLeft(Record):
    type: Literal["note_left"] = "note_left"
    text: str


class NotesTaken(Record):
    type: Literal["notes_taken"] = "notes_taken"


class HistoryBegan(Record):
    type: Literal["history_began"] = "history_began"
    prefix: str
    """A digest of the model, system prompt and tools, to which the API binds the history."""
    opening: Message | None = None


class HistoryGrew(Record):
    type: Literal["history_grew"] = "history_grew"
    message: Message


StateEntry = (
    StandardsPinned
    | TrackerStateSaved
    | StepTaken
    | RuleWaived
    | PlanAccepted
    | ChangeAdopted
    | ChangeEnded
    | ChangeUndone
    | NoteLeft
    | NotesTaken
    | HistoryBegan
    | HistoryGrew
)
JournalEntry = Annotated[Event | StateEntry, Field(discriminator="type")]

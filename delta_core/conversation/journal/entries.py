"""What the journal stores beside events: state that no front end sees."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from delta_core.base.record import Record
from delta_core.base.schema.activity import Step
from delta_core.base.schema.changes import Snapshot
from delta_core.base.schema.report import Report, RuleResult
from delta_core.base.schema.rulebook import Due, Level, Rule
from delta_core.changes.details import IgnoredEdit
from delta_core.changes.request_work import RequestWork
from delta_core.changes.tracker_state import TrackerState
from delta_core.events import Event
from delta_core.model.base import Message
from delta_core.review.project import Standards
from delta_core.settings import PermissionMode


class _WithStoredNames(Record):
    """A record with fields that the journal spells otherwise than the code does."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


class ChangeRecord(_WithStoredNames):
    """The agent's work since the last pass. It can span several requests."""

    standards: Standards | None = Field(None, alias="bar")
    tracker_state: TrackerState | None = Field(None, alias="ledger")
    requests: list[str] = []
    steps: list[Step] = []
    acted: bool = False
    """A command ran that may have changed something that no snapshot shows."""
    waivers: dict[str, str] = {}
    work: list[RequestWork] = []
    """Each request's part, oldest first, unless it has been undone."""
    taken_from: list[str] = []
    """The ids of the conversations that held this change before."""
    deferred: list[str] = []
    """The ids of the rules that the user has put off until publishing."""
    defers_next: bool = False
    """The user has put off whatever the next review fails."""
    failing: list[RuleResult] = []
    """The failures of the last review, less those that the user has waived since."""
    judged: Snapshot | None = None
    """What that review saw. None if a command or a decision since may have changed its verdict."""

    def may_owe(self, rule: Rule | RuleResult) -> bool:
        """Whether the rule can fail until the change is published."""
        return rule.due == "publish" or rule.id in self.deferred

    def list_waiting(self, rules: Iterable[Rule]) -> list[str]:
        """The ids of those of the rules that are owed if the next review fails them."""
        return [rule.id for rule in rules if self.defers_next or self.may_owe(rule)]

    def list_owed(self) -> list[RuleResult]:
        """The failures that can wait until publishing."""
        return [r.model_copy(update={"owed": True}) for r in self.failing if self.may_owe(r)]

    def note_review(self, report: Report) -> None:
        """Takes in a review of this change. A rule that got no verdict still fails, if it did."""
        unjudged = {rule.id for rule in report.unsettled}
        self.failing = [*report.failures, *(rule for rule in self.failing if rule.id in unjudged)]
        self.judged = None if unjudged else report.snapshot
        if self.defers_next and report.owed:
            self.deferred, self.defers_next = sorted({*self.deferred, *report.owed}), False

    def note_level(self, entry: "LevelSet") -> None:
        """Takes in a rule's new level, under which its failure may wait, or stop nothing."""
        if entry.level != "block":
            self.drop_failure(entry.rule_id)
        for position, rule in enumerate(self.failing):
            if rule.id == entry.rule_id:
                self.failing[position] = rule.model_copy(update={"due": entry.due})

    def drop_failure(self, rule_id: str) -> None:
        """Takes in that the user has set a rule aside."""
        self.failing, self.judged = [rule for rule in self.failing if rule.id != rule_id], None

    def list_editing(self) -> list[int]:
        """The positions in `work` of the requests that changed files."""
        return [position for position, work in enumerate(self.work) if work.edits]


class StandardsPinned(_WithStoredNames):
    """A change began, and is judged by these rules and settings until it ends."""

    type: Literal["bar_pinned"] = "bar_pinned"
    standards: Standards = Field(alias="bar")
    digest: str = ""
    """Set by the journal, whose later lines refer to these standards by it."""


class TrackerStateSaved(_WithStoredNames):
    """The snapshots that describe the pending change have moved on."""

    type: Literal["ledger"] = "ledger"
    tracker_state: TrackerState = Field(alias="ledger")


class StepTaken(Record):
    """The agent ran a command or edited a file. The reviewer is shown these steps."""

    type: Literal["step"] = "step"
    step: Step
    acted: bool
    running: bool = False
    """The step has only begun. The entry for its end replaces it."""


class RuleWaived(Record):
    """The user waived a rule for the pending change."""

    type: Literal["waived"] = "waived"
    rule_id: str
    reason: str
    fingerprint: str = ""
    """Of the rule's text. It is needed only if the rules may change before they are pinned."""


class RulesDeferred(Record):
    """The user put rules off until the pending change is published."""

    type: Literal["deferred"] = "deferred"
    rule_ids: list[str]
    """With none, whatever the next review fails is put off."""


class LevelSet(Record):
    """The user set a rule's level, which changes what its last failure means."""

    type: Literal["level_set"] = "level_set"
    rule_id: str
    level: Level
    due: Due


class WaiversMoved(Record):
    """The guidelines were edited after a waiver, and before they were pinned."""

    type: Literal["waivers_moved"] = "waivers_moved"
    new_ids: dict[str, str]
    """Each waived rule's id now, by its earlier one. A rule that is missing has been removed."""


class OptionsChosen(Record):
    """The mode and models that the user chose, by flags or commands, named as in `Options`.

    None means that the settings decide.
    """

    type: Literal["options_chosen"] = "options_chosen"
    permissions: PermissionMode | None = None
    plan_approval: bool | None = None
    provider: str | None = None
    model: str | None = None
    agent_model: str | None = None
    fast_model: str | None = None


class PlanAccepted(Record):
    """A plan passed review, and the user accepted it if they had to."""

    type: Literal["plan_accepted"] = "plan_accepted"
    yaml: str


class ChangeAdopted(Record):
    """A pending change that an earlier conversation left."""

    type: Literal["change_adopted"] = "change_adopted"
    change: ChangeRecord


class ChangeEnded(Record):
    """The pending change passed, was undone, was empty, or went to another conversation."""

    type: Literal["change_ended"] = "change_ended"
    undoable: bool = False
    commits: list[str] = []
    taken_over_ns: int | None = None
    """When another conversation took it over. None means that it ended here."""


class ChangeUndone(Record):
    """The newest ended change was undone whole. Only the first release wrote this entry."""

    type: Literal["change_undone"] = "change_undone"


class RequestUndone(Record):
    """One request's work was undone, in the pending change or else in the newest ended one."""

    type: Literal["request_undone"] = "request_undone"
    was_pending: bool
    position: int
    """Of the request, in that change's `work`."""
    paths: list[str]
    uncertain: list[str]
    """Those of the paths that may have held edits of the user's."""
    removed: str
    restored: str
    """Trees of just those paths, as they were before the undo and after it."""
    commits: list[str] = []
    """The ids of the request's commits, which undo leaves as they are."""
    ignored: dict[str, IgnoredEdit] = {}
    """The request's edits of those paths that git ignores, which the two trees leave out."""


class RequestRedone(Record):
    """An undone request's work is back in these files."""

    type: Literal["request_redone"] = "request_redone"
    paths: list[str]
    start: TrackerState | None
    """The pending change before the work joined it. None means that its approval still holds."""
    passed_over: int = 0
    """How many requests were undone after this one, and can't be redone."""


class NoteLeft(Record):
    """A note is waiting for the agent's next step."""

    type: Literal["note_left"] = "note_left"
    text: str


class NotesTaken(Record):
    """The agent has been given all the waiting notes."""

    type: Literal["notes_taken"] = "notes_taken"


class HistoryBegan(Record):
    """The built-in agent started a fresh history of messages."""

    type: Literal["history_began"] = "history_began"
    prefix: str
    """A digest of the model, system prompt and tools, to which the API binds the history."""
    opening: Message | None = None


class HistoryGrew(Record):
    """A message was added to the built-in agent's history."""

    type: Literal["history_grew"] = "history_grew"
    message: Message


StateEntry = (
    StandardsPinned
    | TrackerStateSaved
    | StepTaken
    | RuleWaived
    | RulesDeferred
    | LevelSet
    | WaiversMoved
    | OptionsChosen
    | PlanAccepted
    | ChangeAdopted
    | ChangeEnded
    | ChangeUndone
    | RequestUndone
    | RequestRedone
    | NoteLeft
    | NotesTaken
    | HistoryBegan
    | HistoryGrew
)
JournalEntry = Annotated[Event | StateEntry, Field(discriminator="type")]

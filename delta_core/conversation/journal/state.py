"""A conversation's state, folded from its journal. Live and resumed ones share this one path."""

from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path

from delta_core import events
from delta_core.base.schema.activity import Step
from delta_core.base.schema.report import Report, RuleResult
from delta_core.base.text import truncate_middle
from delta_core.changes.request_work import RequestWork
from delta_core.changes.tracker_state import TrackerState
from delta_core.conversation.journal import entries, journal, undo_points
from delta_core.conversation.journal.entries import ChangeRecord, JournalEntry
from delta_core.conversation.journal.undo_points import Approval, EndedChange, UndoneRequest
from delta_core.model.base import Message
from delta_core.review.project import Standards

_RECENT_TURNS = 8
_RECENT_COMMANDS = 20
_TURN_LENGTH = 3000


@dataclass
class RequestState:
    """How far the latest request has got."""

    number: int = 0
    text: str = ""
    task: events.Task = "request"
    additions: list[str] = field(default_factory=list)
    """What the user typed or answered while it ran."""
    earlier: str = ""
    """The conversation that led up to it."""
    stage: events.StageStarted | None = None
    first_step: int = 0
    """How many steps the pending change had when the request began."""
    reviews: int = 0
    """How many work reviews it has had."""
    plan: str = ""
    """Set once a plan has passed review."""
    unplanned: bool = False
    """The request was small enough to be carried out with no plan."""
    reply: str = ""
    report: Report | None = None
    """The last work review, or a plan review that did not pass."""
    status: events.Status | None = None

    @property
    def whole(self) -> str:
        """The request, with all that the user added while it ran."""
        return "\n\n".join([self.text, *self.additions])

    @property
    def executed(self) -> bool:
        """Whether the agent has finished a turn of execution."""
        return self.stage is not None and self.stage.stage in ("readiness", "work-review")


class ConversationState:
    """All that a conversation knows. Only `apply` changes it, so a resumed one is the same."""

    def __init__(self) -> None:
        self.request = RequestState()
        self.change = ChangeRecord()
        self.last_review: Report | None = None
        """The pending change's last review, in any request. None means that it has had none."""
        self.announced_owed: list[RuleResult] = []
        """What the last `Owed` event listed."""
        self.taken_over: ChangeRecord | None = None
        """The last change, if another conversation took it over and none has begun here since."""
        self.waived_fingerprints: dict[str, str] = {}
        """The fingerprint that each waived rule had when the user waived it, by id."""
        self.chosen = entries.OptionsChosen()
        self.ended: list[EndedChange] = []
        """The changes that have ended and can still be undone, oldest first."""
        self.undone: list[UndoneRequest] = []
        """The requests that have been undone and can still be redone, oldest first."""
        self.last_undo_at = -1
        """The number of the request after which the user last undid or redid one."""
        self._working_request = -1
        """The number of the request that the pending change's newest work belongs to."""
        self.unfinished_plan = ""
        """The accepted plan whose work is under way or was interrupted, as YAML."""
        self.own_commits: set[str] = set()
        self.recent_commands: deque[Step] = deque(maxlen=_RECENT_COMMANDS)
        self.notes: list[str] = []
        """What the agent will be told at its next step."""
        self.unread = False
        """The notes hold a message from the user."""
        self.usage = events.Usage()
        """What the running request has used."""
        self.prefix = ""
        """A digest of the model, system prompt and tools that `messages` were sent with."""
        self.messages: list[Message] = []
        """The built-in agent's history."""
        self._recent: deque[str] = deque(maxlen=_RECENT_TURNS)
        self._just_ended = False
        """The last change to end is the newest of `ended`. An empty change is not kept there."""
        self._running: Step | None = None
        """The last step, if it has begun and not yet ended."""
        self._question: events.QuestionAsked | None = None

    @property
    def requests(self) -> list[str]:
        """Everything that was asked for while the pending change was made."""
        return [*self.change.requests, *filter(None, [self.request.whole])]

    @property
    def pinned(self) -> Standards | None:
        """The standards of the pending change. None means that no change is pending."""
        return self.change.standards if self.change.tracker_state else None

    def apply(self, entry: JournalEntry) -> None:
        """Updates the state with one entry of the journal, whether it is new or replayed."""
        if isinstance(entry, events.BaseEvent):
            self._apply_event(entry)
        else:
            self._apply_to_change(entry)
            self._apply_decision(entry)
            self._apply_to_agent(entry)

    def _apply_event(self, event: events.Event) -> None:
        match event.type:
            case "user_message" if event.steering:
                self._add_to_request(f"Added later: {event.text}")
                self.notes.append(f"The user has just written:\n{event.text}")
                self.unread = True
            case "user_message":
                self._begin_request(event.expanded or event.text, event.task)
            case "stage" if event.stage not in ("compact", "suggest"):
                self._begin_stage(event)
            case "planning_skipped":
                self._skip_planning(event)
            case "message" if event.text and not event.thought:
                self.request.reply = event.text
            case "question_asked":
                self._question = event
            case "question_answered":
                self._note_answer(event)
            case "reviewed":
                self._note_review(event)
            case "owed":
                self.announced_owed = event.rules
            case "usage":
                self.usage.add(event)
            case "result":
                self._end_request(event)

    def _skip_planning(self, event: events.PlanningSkipped) -> None:
        if event.reason == "same_plan":
            self.request.plan = self.unfinished_plan
        else:
            self.request.unplanned, self.unfinished_plan = True, ""

    def _note_review(self, review: events.Reviewed) -> None:
        is_of_work = review.subject == "work"
        self.request.report = review.report if is_of_work or not review.report.passed else None
        self.request.reviews += is_of_work
        if is_of_work and self.change.tracker_state:
            self.last_review = review.report
            self.change.note_review(review.report)

    def _begin_request(self, text: str, task: events.Task) -> None:
        if self.change.tracker_state:
            self.change.requests = self.requests
        number, earlier = self.request.number + 1, "\n\n".join(self._recent)
        self.request = RequestState(number=number, text=text, task=task, earlier=earlier)
        self.request.first_step = len(self.change.steps)
        self._recent.append(f"User: {truncate_middle(text, _TURN_LENGTH)}")

    def _begin_stage(self, stage: events.StageStarted) -> None:
        self.request.stage, self.request.status, self._running = stage, None, None
        if stage.stage == "plan":
            self.unfinished_plan = ""

    def _end_request(self, result: events.Result) -> None:
        self.request.status = result.status
        if added := "\n".join(self.request.additions):
            self._recent.append(f"User: {truncate_middle(added, _TURN_LENGTH)}")
        said = "\n".join([result.text, *result.questions]).strip()
        self._recent.append(f"Agent ({result.status}): {truncate_middle(said, _TURN_LENGTH)}")
        passed = result.status in ("approved", "waived")
        # A question that comes between an interrupt and its correction leaves the plan in force.
        if passed or (self.request.plan and result.status != "cancelled"):
            self.unfinished_plan = ""
        if passed and (report := result.review):
            self._note_approval(report)

    def _note_approval(self, report: Report) -> None:
        """Marks the change that has just ended as passed, if `report` is a review of it."""
        last = self.ended[-1] if self.ended else None
        if last and self._just_ended and report.snapshot:
            waived = [rule.id for rule in report.rules if rule.state == "waived"]
            self.ended[-1] = replace(last, approval=Approval(report.snapshot, report.files, waived))

    def _note_answer(self, answer: events.QuestionAnswered) -> None:
        question = self._question
        if question and question.kind in ("escalation", "agent"):
            picked = next((c.label for c in question.choices if c.id == answer.choice), "")
            said = answer.text or picked
            self._add_to_request(f"Asked: {question.text}\nThe user answered: {said}")
        elif answer.choice == "guide":
            self._add_to_request(f"Added later: {answer.text}")

    def _add_to_request(self, text: str) -> None:
        self.request.additions.append(text)
        if self.change.work and self._working_request == self.request.number:
            self.change.work[-1].additions.append(text)

    def _apply_to_change(self, entry: entries.StateEntry) -> None:
        match entry.type:
            case "bar_pinned":
                # Ended changes keep their standards, so equal ones share one copy in memory.
                last = self.ended[-1].change.standards if self.ended else None
                new = entry.standards
                is_same = last and (last is new or last.is_interchangeable_with(new))
                self.change.standards, self.change.judged = last if is_same else new, None
            case "ledger":
                self._note_tracker_state(entry.tracker_state)
            case "step":
                self._add_step(entry)
            case "change_adopted":
                self.change, self.taken_over = entry.change.model_copy(deep=True), None
                self._working_request, self.request.first_step = -1, len(self.change.steps)
                undo_points.cover_whole_change(self.change, next(iter(self.requests), ""))
            case "change_ended":
                self._end_change(entry)
            case "change_undone":
                del self.ended[-1:]
                self.unfinished_plan, self.last_undo_at = "", self.request.number
            case "request_undone":
                self._undo_request(entry)
            case "request_redone":
                self._redo_request(entry)

    def _apply_decision(self, entry: entries.StateEntry) -> None:
        """Takes in what the user has decided about a rule."""
        match entry.type:
            case "waived":
                self.change.waivers[entry.rule_id] = entry.reason
                self.waived_fingerprints[entry.rule_id] = entry.fingerprint
                self.change.drop_failure(entry.rule_id)
            case "deferred":
                self.change.deferred = sorted({*self.change.deferred, *entry.rule_ids})
                self.change.defers_next |= not entry.rule_ids
                self.change.judged = None
            case "level_set":
                self.change.note_level(entry)
            case "waivers_moved":
                self._move_waivers(entry.new_ids)

    def _move_waivers(self, new_ids: dict[str, str]) -> None:
        """Gives each waiver its rule's new id, and drops a waiver whose rule has none."""
        waivers, fingerprints = {}, {}
        for old, new in new_ids.items():
            fingerprints[new] = self.waived_fingerprints.get(old, "")
            if old in self.change.waivers:
                waivers[new] = self.change.waivers[old]
        self.change.waivers, self.waived_fingerprints = waivers, fingerprints

    def _note_tracker_state(self, new: TrackerState) -> None:
        """Books what the agent has changed to the request that it last worked on."""
        change, old = self.change, self.change.tracker_state
        change.tracker_state, self.taken_over = new, None
        if old and (old.stepping or old.background) and old.last.tree != new.last.tree:
            if not change.work:
                self._begin_work(old)
            change.work[-1].add_edit(old.last.tree, new.last.tree)
        if new.stepping and self._working_request != self.request.number:
            self._begin_work(new)

    def _begin_work(self, start: TrackerState) -> None:
        text = self.request.text or "".join(self.requests[-1:])
        steps = min(self.request.first_step, len(self.change.steps))
        work = RequestWork(
            request=text, additions=self.request.additions, start=start, first_step=steps
        )
        self.change.work.append(work)
        self._working_request = self.request.number

    def _undo_request(self, entry: entries.RequestUndone) -> None:
        ended = self.ended.pop() if self.ended and not entry.was_pending else None
        # A damaged journal may have lost the entries that this one refers to.
        if entry.position >= len((ended.change if ended else self.change).work):
            return
        is_latest = ended.last_request == self.request.number if ended else True
        if entry.was_pending:
            self.change.requests = self.requests
        undone = undo_points.take_out(self.change, entry, ended)
        if entry.paths:
            self.undone.append(undone)
        if is_latest and (entry.paths or not entry.commits):
            # Its plan, its reply and its review no longer describe the files.
            self.request = RequestState(number=self.request.number, status="cancelled")
        self._note_user_action(undo_points.describe_undo(undone))

    def _redo_request(self, entry: entries.RequestRedone) -> None:
        if entry.passed_over >= len(self.undone):
            return
        undone = self.undone.pop(-1 - entry.passed_over)
        if entry.start and self.change.tracker_state:
            undo_points.put_back(self.change, undone, entry)
        elif undone.passed:
            self.ended.append(undone.passed)
        self._note_user_action(f"redid the request “{undone.work.request[:200]}”")

    def _note_user_action(self, what: str) -> None:
        self._recent.append(f"(The user {what}.)")
        self.unfinished_plan, self.last_undo_at = "", self.request.number
        self.last_review = None
        self._working_request, self._just_ended = -1, False

    def _end_change(self, entry: entries.ChangeEnded) -> None:
        change = self.change
        self._working_request, self._just_ended = -1, False
        if entry.undoable and change.tracker_state:
            undo_points.cover_whole_change(change, next(iter(self.requests), ""))
            self.ended.append(
                EndedChange(change, change.tracker_state, self.requests, self.request.number)
            )
            self._just_ended = True
        # Between requests, a change ends only by being undone or taken over, and its plan with it.
        if self.request.status:
            self.unfinished_plan = ""
        self.own_commits.update(entry.commits)
        self.taken_over = change if entry.taken_over_ns and change.tracker_state else None
        self.change, self.last_review = ChangeRecord(), None

    def _add_step(self, entry: entries.StepTaken) -> None:
        steps = self.change.steps
        if steps and steps[-1] is self._running and not entry.running:
            steps.pop()
        steps.append(entry.step)
        self._running = entry.step if entry.running else None
        self.change.acted |= entry.acted
        if entry.step.command and not entry.running:
            self.recent_commands.append(entry.step)
            self.change.judged = None

    def _apply_to_agent(self, entry: entries.StateEntry) -> None:
        match entry.type:
            case "options_chosen":
                self.chosen = entry
            case "plan_accepted":
                self.request.plan = self.unfinished_plan = entry.yaml
            case "note_left":
                self.notes.append(entry.text)
            case "notes_taken":
                self.notes, self.unread = [], False
            case "history_began":
                self.prefix = entry.prefix
                self.messages = [entry.opening] if entry.opening else []
            case "history_grew":
                self.messages.append(entry.message)


def read_conversation(path: Path) -> ConversationState:
    """A conversation's state, read without its lock. Blocks."""
    state = ConversationState()
    for entry in journal.read(path):
        state.apply(entry)
    return state

"""Typed events: all that a front end ever learns, and what the journal stores."""

import time
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import Field

from delta_core.base.record import Record
from delta_core.base.schema.changes import FileChange, Hunk, Line, Rescue, Snapshot
from delta_core.base.schema.command_result import PipedCommand
from delta_core.base.schema.plan import Plan, PlanStep
from delta_core.base.schema.report import Finding, Flag, Report, RuleResult, SectionResult, Subject
from delta_core.base.schema.tokens import ModelStage, Tokens
from delta_core.base.schema.tool_calls import Action, Edit
from delta_core.settings import Models, PermissionMode

# The public names: the events, and the types of their fields.
__all__ = [
    "Action",
    "AgentMessage",
    "BaseEvent",
    "Choice",
    "Configured",
    "ContextUsed",
    "Edit",
    "Event",
    "FileChange",
    "Finding",
    "Flag",
    "Hunk",
    "Line",
    "Models",
    "Notice",
    "Owed",
    "PermissionAnswered",
    "PermissionAsked",
    "PipedCommand",
    "Plan",
    "PlanProgress",
    "PlanProposed",
    "PlanStep",
    "PlanningSkipped",
    "QuestionAnswered",
    "QuestionAsked",
    "Report",
    "Result",
    "Retrying",
    "ReviewStarted",
    "Reviewed",
    "RuleResult",
    "SectionOutline",
    "SectionResult",
    "Snapshot",
    "Spent",
    "StageStarted",
    "Status",
    "TextDelta",
    "Tokens",
    "ToolFinished",
    "ToolOutput",
    "ToolStarted",
    "Usage",
    "UserMessage",
    "VerdictsArrived",
]  # fmt: skip

Status = Literal[
    "approved", "answered", "waived", "deferred", "rejected", "needs_input", "unreviewed", "failed",
    "cancelled",
]  # fmt: skip
Task = Literal["request", "draft_guidelines"]


class BaseEvent(Record):
    """The base of every event. `at` is a Unix time."""

    at: float = Field(default_factory=lambda: round(time.time(), 3))


class Configured(BaseEvent):
    """The set-up in force. Sent on opening, and again whenever it changes."""

    type: Literal["configured"] = "configured"
    work_dir: str
    guidelines: list[str]
    bundled: bool
    rule_count: int
    """The rules that are scored, which leaves out those that are off."""
    check_count: int
    agent: str
    models: Models
    permissions: PermissionMode
    plan_approval: bool = False
    sandbox: bool = False
    max_cost: float | None = None


class UserMessage(BaseEvent):
    """The user sent a request, or added to the running one."""

    type: Literal["user_message"] = "user_message"
    text: str
    steering: bool = False
    """Typed while the agent worked, so part of the running request."""
    expanded: str = ""
    """The request that `text` stands for, if that is a custom command, a skill or `/init`."""
    task: Task = "request"
    """Only a `request` goes through the stages. `/init` is `draft_guidelines`."""


class StageStarted(BaseEvent):
    """The request moved on to a stage of the flow."""

    type: Literal["stage"] = "stage"
    stage: ModelStage
    attempt: int = 1
    limit: int | None = None


class TextDelta(BaseEvent):
    """A piece of the agent's reply. The `AgentMessage` that follows replaces all the pieces."""

    type: Literal["text_delta"] = "text_delta"
    text: str
    thought: bool = False


class AgentMessage(BaseEvent):
    """A whole message of the agent's, or a thought."""

    type: Literal["message"] = "message"
    text: str
    thought: bool = False


class PlanProposed(BaseEvent):
    """The agent wrote a valid plan, which is reviewed next."""

    type: Literal["plan"] = "plan"
    plan: Plan
    yaml: str
    attempt: int = 1


class PlanningSkipped(BaseEvent):
    """The request goes straight to execution. Its work is reviewed as usual."""

    type: Literal["planning_skipped"] = "planning_skipped"
    reason: Literal["small_request", "same_plan"]
    """With `same_plan`, the work goes on under the plan of the request that was interrupted."""


class PlanProgress(BaseEvent):
    """The agent started, finished or skipped a step of the plan."""

    type: Literal["plan_progress"] = "plan_progress"
    step: int
    """Counted from 1."""
    state: Literal["in_progress", "done", "skipped"]


class ToolStarted(BaseEvent):
    """The agent asked for a call. A `PermissionAsked` may come before it runs."""

    type: Literal["tool_started"] = "tool_started"
    call_id: str
    action: Action


class ToolOutput(BaseEvent):
    """A piece of a running call's output. `ToolFinished` holds the output that is kept."""

    type: Literal["tool_output"] = "tool_output"
    call_id: str
    text: str


class ToolFinished(BaseEvent):
    """A call ended, or was refused."""

    type: Literal["tool_finished"] = "tool_finished"
    call_id: str
    state: Literal["done", "failed", "refused", "interrupted"]
    output: str = ""
    exit_code: int | None = None
    duration_ms: int = 0
    pipe_failures: list[PipedCommand] = []
    """The commands that failed inside a pipe, which `exit_code` doesn't show."""


class PermissionAsked(BaseEvent):
    """A call waits for the user's permission."""

    type: Literal["permission_asked"] = "permission_asked"
    call_id: str
    action: Action
    reason: str = ""
    """Why this asks, where the mode alone doesn't explain it."""
    always: list[str] = []
    """The rules that "always" would save. Without any, it counts as "once"."""
    offers_all_edits: bool = False
    """The answer may allow all ordinary edits for the rest of the conversation."""


class PermissionAnswered(BaseEvent):
    """The user's answer to a `PermissionAsked`."""

    type: Literal["permission_answered"] = "permission_answered"
    call_id: str
    choice: Literal["once", "always", "reject"]
    reason: str = ""
    all_edits: bool = False
    """With `once`, also switches to the `edits` mode, if the request offered that."""


class Choice(Record):
    """One answer that a question offers."""

    id: str
    label: str
    prompt: str | None = None
    """If set, the choice needs a typed text as well, and this asks for it."""
    initial: str = ""
    """What that text starts as."""


class QuestionAsked(BaseEvent):
    """A question for the user, who picks a choice, or types where there are none."""

    type: Literal["question_asked"] = "question_asked"
    kind: Literal[
        "escalation", "agent", "stall", "plan", "budget", "trust", "publish", "undo", "redo",
        "check", "guidelines",
    ]  # fmt: skip
    text: str
    detail: str = ""
    """Shown whole and verbatim: a command, or the settings to trust."""
    files: list[FileChange] = []
    """The diff that an undo or a redo would apply."""
    choices: list[Choice] = []
    shortcuts: list[Choice] = []
    """Choices that may be picked in place of a typed answer."""
    number: int = 1
    total: int = 1


class QuestionAnswered(BaseEvent):
    """The user's answer to a `QuestionAsked`: a choice's id, a typed text, or both."""

    type: Literal["question_answered"] = "question_answered"
    choice: str | None = None
    text: str = ""


class SectionOutline(Record):
    """A section of rules, before any has a verdict."""

    id: str
    title: str
    rule_ids: list[str]


class ReviewStarted(BaseEvent):
    """A review began, and will give a result for each rule of these sections."""

    type: Literal["review_started"] = "review_started"
    subject: Subject
    round: int
    sections: list[SectionOutline]


class VerdictsArrived(BaseEvent):
    """Provisional results of a running review. Later ones may replace them: `Reviewed` decides."""

    type: Literal["verdicts"] = "verdicts"
    subject: Subject
    rules: list[RuleResult]


class Reviewed(BaseEvent):
    """A review ended with this report."""

    type: Literal["reviewed"] = "reviewed"
    subject: Subject
    round: int
    report: Report

    def abridged(self) -> Self:
        """Returns a copy without the rules that passed or did not apply."""
        sections = []
        for section in self.report.sections:
            if kept := [rule for rule in section.rules if rule.noteworthy]:
                sections.append(section.model_copy(update={"rules": kept}))
        report = self.report.model_copy(update={"sections": sections})
        return self.model_copy(update={"report": report})


class Owed(BaseEvent):
    """All that the pending change owes before it can be published. Sent whenever that changes."""

    type: Literal["owed"] = "owed"
    rules: list[RuleResult]


class Notice(BaseEvent):
    """Something that Delta itself has to tell the user."""

    type: Literal["notice"] = "notice"
    text: str
    level: Literal["info", "warning", "error"] = "info"
    topic: Literal["override"] | None = None
    """Set for a notice that a program may act on. `override`: publishing no longer waits."""


class Retrying(BaseEvent):
    """A model request failed and will be sent again. Text that it streamed is void."""

    type: Literal["retrying"] = "retrying"
    stage: ModelStage
    reason: str
    wait_seconds: float
    attempt: int
    limit: int


class Spent(BaseEvent):
    """What one model request used."""

    type: Literal["usage"] = "usage"
    stage: ModelStage
    model: str
    tokens: Tokens
    cost_usd: float | None
    """None where the model has no known price."""


class ContextUsed(BaseEvent):
    """How full the agent's context window is."""

    type: Literal["context"] = "context"
    tokens: int
    window: int


class Usage(Record):
    """The tokens and dollars of several model requests."""

    input_tokens: int = 0
    """All input, cached or not."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float = 0.0
    """The cost of the requests whose model has a price."""
    unpriced_models: list[str] = []

    def add(self, spent: Spent) -> None:
        """Adds one model request to the totals."""
        self.input_tokens += spent.tokens.prompt_tokens
        self.output_tokens += spent.tokens.output_tokens
        self.cache_read_tokens += spent.tokens.cache_read_tokens
        self.cache_write_tokens += spent.tokens.cache_write_tokens
        if spent.cost_usd is not None:
            self.cost_usd += spent.cost_usd
        elif spent.model not in self.unpriced_models:
            self.unpriced_models.append(spent.model)


class Result(BaseEvent):
    """The last event of every request."""

    type: Literal["result"] = "result"
    status: Status
    conversation_id: str = ""
    text: str = ""
    """The agent's last reply (already sent as a message), or what went wrong."""
    summary: str = ""
    """One line to end on, such as "Approved: 9 scored, 3 by checks, 111 N/A"."""
    counts: str = ""
    """The part of `summary` that counts the verdicts. Empty unless a review ended the request."""
    questions: list[str] = []
    inferred: bool = False
    pending: bool = False
    """A change is left that has not passed review. It is part of the next one."""
    owed: list[str] = []
    """The ids of the rules that this change fails, and need not meet until it is published."""
    rescued: list[Rescue] = []
    caveats: list[str] = []
    """What qualifies a pass: the report's caveats, then the rescued edits."""
    review: Report | None = None
    usage: Usage = Field(default_factory=Usage)

    @property
    def passed(self) -> bool:
        return self.status in ("approved", "waived")

    def abridged(self) -> Self:
        """Returns a copy without the review, which an earlier event holds."""
        return self.model_copy(update={"review": None})


Event = Annotated[
    Configured
    | UserMessage
    | StageStarted
    | TextDelta
    | AgentMessage
    | PlanProposed
    | PlanningSkipped
    | PlanProgress
    | ToolStarted
    | ToolOutput
    | ToolFinished
    | PermissionAsked
    | PermissionAnswered
    | QuestionAsked
    | QuestionAnswered
    | ReviewStarted
    | VerdictsArrived
    | Reviewed
    | Owed
    | Notice
    | Retrying
    | Spent
    | ContextUsed
    | Result,
    Field(discriminator="type"),
]
Emit = Callable[[Event], None]
LIVE_ONLY = (TextDelta, ToolOutput, VerdictsArrived)
"""Fragments that a later event repeats whole, so the journal leaves them out."""

"""What the app knows about the open conversation, folded from its events."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from delta_core.base.schema.report import Report, RuleResult
    from delta_core.events import Configured, Event, QuestionAsked, Reviewed, Spent, Usage
    from delta_core.model.access import NoAccess


class ViewState:
    """The facts that widgets, views and commands share. Only the main screen changes them."""

    def __init__(self, *, scripted: bool = False, watching: bool = False) -> None:
        self.watching = watching
        """The conversation is a hooked agent's, which the app only follows."""
        self.watched_agent: str | None = None
        """That agent's name. Empty if there is no session, and None until that is known."""
        self.reset(scripted=scripted)

    def reset(self, *, scripted: bool, no_access: NoAccess | None = None) -> None:
        """Forget the last conversation, because another one has opened."""
        self.scripted = scripted
        """The conversation is the demo."""
        self.no_access = no_access
        self.setup: Configured | None = None
        """The rules, models and mode in force. None until the conversation has opened."""
        self.total_usage: Usage | None = None
        """None until the first model request."""
        self.usage_by_stage: dict[str, Usage] = {}
        self.context_used: float | None = None
        """The share of the agent's context window that is full. None until it is reported."""
        self.reviews: list[Reviewed] = []
        """The reviews of the latest request that had any, oldest first."""
        self.owed: list[RuleResult] = []
        """What the pending change must meet before it is published."""
        self.question: QuestionAsked | None = None
        """The latest question that the user was asked. None until there is one."""
        self.last_reply = ""
        self.last_command = ""
        self._new_request = False

    @property
    def work_report(self) -> Report | None:
        """The latest work review among `reviews`, or None if only plans were reviewed."""
        return next((r.report for r in reversed(self.reviews) if r.subject == "work"), None)

    def is_undo_or_redo(self, event: Event) -> bool:
        """Whether the event is the user's yes to an undo or a redo, which outdates any verdict."""
        if event.type != "question_answered" or self.question is None:
            return False
        return self.question.kind in ("undo", "redo") and event.choice != "no"

    def apply(self, event: Event) -> None:
        """Take in one event. This must be quick, because resuming replays every event."""
        match event.type:
            case "configured":
                self.setup = event
            case "context":
                self.context_used = event.tokens / max(event.window, 1)
            case "usage":
                self._add_usage(event)
            case "user_message" if not event.steering:
                self._new_request = True
            case "reviewed":
                if self._new_request:
                    self.reviews, self._new_request = [], False
                self.reviews.append(event)
            case "question_asked":
                self.question = event
            case "owed":
                self.owed = event.rules
            case "message" if event.text.strip() and not event.thought:
                self.last_reply = event.text
            case "tool_started" if event.action.command:
                self.last_command = event.action.command

    def _add_usage(self, event: Spent) -> None:
        if self.total_usage is None or event.stage not in self.usage_by_stage:
            from delta_core.events import Usage  # not needed for the first frame

            self.total_usage = self.total_usage or Usage()
            self.usage_by_stage[event.stage] = Usage()
        self.total_usage.add(event)
        self.usage_by_stage[event.stage].add(event)

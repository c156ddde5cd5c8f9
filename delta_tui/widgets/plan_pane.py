"""The plan's steps, ticked off as the agent works, and its YAML on demand."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.content import Content

from delta_core.base.text import truncate_middle
from delta_tui.render.lines import FAINT, GOOD, MUTED, Lines, assemble, fit, fold, wrap
from delta_tui.render.row import Row
from delta_tui.render.syntax import highlight
from delta_tui.widgets.pane import Pane

if TYPE_CHECKING:
    from delta_core.base.schema.plan import PlanStep
    from delta_core.events import Event, PlanProposed

_LOOKS = {
    "pending": ("○ ", FAINT, ""),
    "in_progress": ("● ", "$primary", "bold"),
    "done": ("✓ ", GOOD, MUTED),
    "skipped": ("– ", FAINT, f"strike {MUTED}"),
}
_ROOMY = 36
_LONGEST_CORRECTION = 200
_ANSWERING = "No plan: this request only reads."
_PLANNING = "The agent is working out a plan."
_SMALL_REQUEST = "No plan: planning is auto, and this request is small. The work is still reviewed."
_ASKING = "No plan yet: your answer is needed first."
_NOTHING_TO_CHANGE = "No plan: nothing needs to change."
_WATCHING = "None: a hooked agent plans by itself."
_STOPPED = "No plan: the request ended before there was one."


class PlanPane(Pane):
    """Shows the latest plan, or why there is none. Enter switches between its steps and YAML."""

    TITLE = "Plan"
    PLACEHOLDER = "The steps, before any edit."
    BINDINGS = [Binding("enter", "choose", "steps/YAML")]

    def reset(self) -> None:
        super().reset()
        self.when_idle(self._mark_if_empty)
        self._plan: PlanProposed | None = None
        self._states: dict[int, str] = {}
        self._as_yaml = False
        self._active: int | None = None
        self._from_earlier_request = False
        self._last_request = ""
        self._corrections: list[str] = []
        """What the user has asked for since they interrupted the plan, which overrides it."""
        self.placeholder = _WATCHING if self.state.watching else self.PLACEHOLDER

    def show(self, event: Event) -> None:
        if event.type == "plan":
            self._plan, self._states, self._active = event, {}, None
            self._corrections = []
            self._from_earlier_request = False
            self._rebuild()
        elif event.type == "plan_progress" and 1 <= event.step < self._row_count:
            self._states[event.step] = event.state
            self._active = event.step
            self._rebuild(rewind=False)
        elif event.type == "user_message" and not event.steering:
            self._from_earlier_request, self._last_request = True, event.text
        elif event.type == "planning_skipped" and event.reason == "small_request":
            self._explain(_SMALL_REQUEST)
        elif event.type == "planning_skipped":
            self._corrections.append(self._last_request)
            self._rebuild()
        elif event.type == "stage" and event.stage == "plan" and self._from_earlier_request:
            self._explain(_PLANNING)
        elif self._plan is None and (why := self._find_reason(event)):
            self._explain(why)

    def summarize(self) -> Content:
        if self._plan is None:
            return Content()
        step = self._active if self._states.get(self._active or 0) == "in_progress" else None
        title = f": {self._plan.plan.steps[step - 1].title}" if step else ""
        return assemble((self._describe_progress() + title, MUTED))

    def _describe_progress(self) -> str:
        done = sum(state != "in_progress" for state in self._states.values())
        return f"{done}/{self._row_count - 1} done"

    def _find_reason(self, event: Event) -> str | None:
        """Return why there is no plan after this event, or None if the reason stays the same."""
        if event.type == "stage":
            return {"answer": _ANSWERING, "plan": _PLANNING}.get(event.stage)
        if self.placeholder not in (_PLANNING, _ASKING):
            return None
        if event.type == "question_asked" and event.kind == "escalation":
            return _ASKING
        if event.type == "result":
            return {"answered": _NOTHING_TO_CHANGE, "needs_input": _ASKING}.get(
                event.status, _STOPPED
            )
        return None

    def _mark_if_empty(self) -> None:
        """Let the layout shrink a pane with no plan. That is too slow to do for each event."""
        self.set_class(self._plan is None, "-no-plan")

    def _explain(self, why: str) -> None:
        """Empty the pane, and say why it is empty."""
        self.reset()
        self.placeholder = why

    @property
    def _row_count(self) -> int:
        """One row for the goal, and one for each step."""
        return 1 + len(self._plan.plan.steps) if self._plan else 0

    def on_resize(self) -> None:
        self._show_active()

    def _show_active(self) -> None:
        if self._active and not self._as_yaml and not self.has_focus and self.size:
            self.viewport.rewind()
            self.reveal(self._active)

    def action_choose(self) -> None:
        self._as_yaml = not self._as_yaml
        self._rebuild()

    def _rebuild(self, *, rewind: bool = True) -> None:
        if (event := self._plan) is None:
            return
        steps = event.plan.steps
        self.when_idle(self._mark_if_empty)
        if self._as_yaml:
            self.set_label("YAML")
            rows = [Row(lambda w: fold(highlight(event.yaml, language="yaml"), w), text=event.yaml)]
        else:
            self.set_label(self._describe_progress())
            rows = [Row(partial(self._draw_goal, event.plan.goal), text=event.yaml)]
            for number, step in enumerate(steps, 1):
                rows.append(Row(partial(_draw_step, step, self._states.get(number, "pending"))))
        self.replace(rows, rewind=rewind)
        self._show_active()

    def _draw_goal(self, goal: str, width: int) -> Lines:
        texts = [(goal, MUTED if self._corrections else "bold")]
        for correction in self._corrections:
            shortened = " ".join(truncate_middle(correction, _LONGEST_CORRECTION).split())
            texts.append((f"Corrected: {shortened}", "bold"))
        if width < _ROOMY:
            return [fit(texts[-1], width)]
        lines: Lines = []
        for text in texts:
            lines += wrap(text, width)
        return lines


def _draw_step(step: PlanStep, state: str, width: int) -> Lines:
    mark, colour, style = _LOOKS[state]
    if width < _ROOMY:
        return [fit(assemble((mark, colour), (step.title, style)), width)]
    files = f"  {', '.join(step.files)}" if step.files else ""
    return wrap(assemble((step.title, style), (files, FAINT)), width, (mark, colour))

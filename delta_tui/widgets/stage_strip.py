"""Where the request is in the flow, and whether Delta is working or waiting."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from delta_core.base.text import pluralize
from delta_tui.render import figures
from delta_tui.render.entries import OUTCOMES
from delta_tui.render.lines import FAINT, GOOD, KEY, MUTED, WARN, assemble, spread
from delta_tui.state import ViewState

if TYPE_CHECKING:
    from delta_core.events import Event, StageStarted

SCRIPTED = assemble((" scripted ", f"bold reverse {WARN}"))
_STEPS = ("Triage", "Plan", "Plan review", "Execute", "Work review")
_STEP_OF_STAGE = {
    "triage": (0, "Triage"),
    "answer": (1, "Answer"),
    "plan": (1, "Plan"),
    "plan-review": (2, "Plan review"),
    "infer": (2, "Inferring intent"),
    "execute": (3, "Execute"),
    "readiness": (3, "Readiness"),
    "work-review": (4, "Work review"),
}
_SIDE_TASKS = {"compact": "Compacting", "suggest": "Drafting checks"}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class StageStrip(Widget):
    """The top line: the steps of a request, with the current one marked."""

    ALLOW_SELECT = False

    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self.state = state
        self._activity = ""
        self._since = 0.0
        self._frame: int | None = None
        self.reset()

    def reset(self) -> None:
        """Go back to before the first step, because a new request or conversation begins."""
        self._visited: dict[int, str] = {}
        """The label of each step that the request has reached, by its place in `_STEPS`."""
        self._stage: StageStarted | None = None
        self._label = self._outcome = self._side_task = ""
        self._retry_at = 0.0
        self._caveats = 0
        self.refresh()

    def show(self, event: Event) -> None:
        """Take in an event, which may move the strip to another step or end the request."""
        if event.type == "user_message" and not event.steering:
            self.reset()
        elif event.type == "stage":
            self._enter_stage(event)
        elif event.type == "result":
            self._outcome, self._retry_at = event.status, 0.0
            self._caveats = len(event.caveats)
            self.refresh()
        elif event.type == "retrying":
            self._retry_at = event.at + event.wait_seconds
        elif self.state.is_undo_or_redo(event):
            self.reset()
        elif self._side_task and event.type in ("text_delta", "tool_started"):
            self._side_task = ""

    def _enter_stage(self, event: StageStarted) -> None:
        self._side_task, self._retry_at = _SIDE_TASKS.get(event.stage, ""), 0.0
        if not self._side_task:
            place, label = _STEP_OF_STAGE[event.stage]
            if event.stage == "plan-review" and event.limit:
                label += f" {event.attempt}/{event.limit}"
            elif event.stage in ("plan", "work-review") and event.attempt > 1:
                label += f" {event.attempt}"
            self._visited = {step: name for step, name in self._visited.items() if step < place}
            self._visited[place] = _STEPS[place] if event.stage == "readiness" else label
            self._stage, self._label, self._outcome = event, label, ""
        self.refresh()

    def set_activity(self, activity: str) -> None:
        """Show `starting`, `working` or `waiting`. An empty string means idle."""
        if not self._activity:
            self._since = time.monotonic()
        self._activity, self._frame = activity, None
        self._side_task = self._side_task if activity else ""
        self.refresh()

    def tick(self) -> None:
        """Advance the spinner and the clock."""
        self._frame = (self._frame or 0) + 1
        self.refresh()

    def render(self) -> Content:
        width = self.size.width
        right = self._draw_activity()
        if self.state.scripted:
            right = assemble(right, " ", SCRIPTED)
        steps = self._draw_steps()
        current = max(self._visited, default=0)
        while True:
            left = assemble(("Δ  ", KEY), assemble((" › ", FAINT)).join(steps))
            if left.cell_length + right.cell_length + 2 <= width or len(steps) == 1:
                return spread(left, right, width)
            # Drop past steps first, then those to come, until the rest fit.
            if current:
                del steps[0]
                current -= 1
            else:
                del steps[-1]

    def _draw_steps(self) -> list[Content]:
        current = max(self._visited, default=-1)
        answering = self._stage is not None and self._stage.stage == "answer"
        steps = []
        for place, name in enumerate(_STEPS[:2] if answering else _STEPS):
            if place == current:
                steps.append(self._draw_current_step())
            elif place in self._visited:
                steps.append(assemble(("✓ ", GOOD), (self._visited[place], MUTED)))
            else:
                steps.append(assemble((name, FAINT)))
        return steps

    def _draw_current_step(self) -> Content:
        if self._outcome:
            mark, _, colour = OUTCOMES[self._outcome]
            if mark == "✓":
                colour = GOOD
            return assemble((f"{mark} ", colour), (self._label, MUTED))
        return assemble((f"{self._draw_spinner()} {self._label}", KEY))

    def _draw_spinner(self) -> str:
        return "●" if self._frame is None else _SPINNER[self._frame % len(_SPINNER)]

    def _draw_activity(self) -> Content:
        if self._activity == "waiting":
            return assemble(("Your turn", f"bold {WARN}"))
        if self._activity == "starting":
            return assemble(("Starting…", MUTED))
        if self._activity and self._frame and (wait := self._retry_at - time.time()) > 0:
            return assemble((f"Retry in {math.ceil(wait)}s", WARN))
        if self._activity:
            clock = ""
            if self._frame is not None:
                clock = figures.format_elapsed(time.monotonic() - self._since)
            if self._side_task or self._outcome or not self._visited:
                clock = f"{self._draw_spinner()} {self._side_task or 'Working'} {clock}".strip()
            return assemble((clock, MUTED))
        if self._outcome:
            _, word, colour = OUTCOMES[self._outcome]
            caveats = f", {pluralize(self._caveats, 'caveat')}" if self._caveats else ""
            return assemble((word, f"bold {colour}"), (caveats, WARN))
        return Content()

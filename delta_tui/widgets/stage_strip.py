"""Where the request is in the flow, and whether Delta is working or waiting."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from delta_tui.render import figures
from delta_tui.render.entries import OUTCOMES
from delta_tui.render.lines import FAINT, GOOD, KEY, MUTED, WARN, spread, styled
from delta_tui.state import ViewState

if TYPE_CHECKING:
    from delta_core.events import Event, StageStarted

SCRIPTED = styled((" scripted ", f"bold reverse {WARN}"))
_ROUTE = ("Triage", "Plan", "Plan review", "Execute", "Work review")
_STOPS = {
    "triage": (0, "Triage"),
    "answer": (1, "Answer"),
    "plan": (1, "Plan"),
    "plan-review": (2, "Plan review"),
    "infer": (2, "Inferring intent"),
    "execute": (3, "Execute"),
    "readiness": (3, "Readiness"),
    "work-review": (4, "Work review"),
}
_ASIDES = {"compact": "Compacting", "suggest": "Drafting checks"}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class StageStrip(Widget):
    ALLOW_SELECT = False

    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self.state = state
        self._activity = ""
        self._since = 0.0
        self._frame: int | None = None
        self.reset()

    def reset(self) -> None:
        self._visited: dict[int, str] = {}
        self._stage: StageStarted | None = None
        self._outcome = self._aside = self._asked = ""
        self._retry_at = 0.0
        self.refresh()

    def show(self, event: Event) -> None:
        if event.type == "user_message" and not event.steering:
            self.reset()
        elif event.type == "stage":
            self._enter(event)
        elif event.type == "result":
            self._outcome, self._retry_at = event.status, 0.0
            self.refresh()
        elif event.type == "retrying":
            self._retry_at = event.at + event.wait_seconds
        elif event.type == "question_asked":
            self._asked = event.kind
        elif event.type == "question_answered" and self._asked == "undo" and event.choice != "no":
            self.reset()
        elif self._aside and event.type in ("text_delta", "tool_started"):
            self._aside = ""

    def _enter(self, event: StageStarted) -> None:
        self._aside, self._retry_at = _ASIDES.get(event.stage, ""), 0.0
        if not self._aside:
            place, label = _STOPS[event.stage]
            if event.stage == "plan-review" and event.limit:
                label += f" {event.attempt}/{event.limit}"
            elif event.stage in ("plan", "work-review") and event.attempt > 1:
                label += f" {event.attempt}"
            self._visited = {stop: name for stop, name in self._visited.items() if stop < place}
            self._visited[place] = _ROUTE[place] if event.stage == "readiness" else label
            self._stage, self._label, self._outcome = event, label, ""
        self.refresh()

    def set_activity(self, activity: str) -> None:
        """`starting`, `working`, `waiting`, or nothing when idle."""
        if not self._activity:
            self._since = time.monotonic()
        self._activity, self._frame = activity, None
        self._aside = self._aside if activity else ""
        self.refresh()

    def tick(self) -> None:
        self._frame = (self._frame or 0) + 1
        self.refresh()

    def render(self) -> Content:
        width = self.size.width
        right = styled(self._state(), " ", SCRIPTED) if self.state.scripted else self._state()
        stops = self._stops()
        current = max(self._visited, default=0)
        while True:
            left = styled(("Δ  ", KEY), styled((" › ", FAINT)).join(stops))
            if left.cell_length + right.cell_length < width or len(stops) == 1:
                return spread(left, right, width)
            # Past stages give way first, then those to come.
            stops.pop(0 if current else -1)
            current = max(current - 1, 0)

    def _stops(self) -> list[Content]:
        current = max(self._visited, default=-1)
        answering = self._stage is not None and self._stage.stage == "answer"
        stops = []
        for place, name in enumerate(_ROUTE[:2] if answering else _ROUTE):
            if place == current:
                stops.append(self._current())
            elif place in self._visited:
                stops.append(styled(("✓ ", GOOD), (self._visited[place], MUTED)))
            else:
                stops.append(styled((name, FAINT)))
        return stops

    def _current(self) -> Content:
        if self._outcome:
            mark, _, colour = OUTCOMES[self._outcome]
            return styled((f"{mark} ", GOOD if mark == "✓" else colour), (self._label, MUTED))
        return styled((f"{self._spinner()} {self._label}", KEY))

    def _spinner(self) -> str:
        return "●" if self._frame is None else _SPINNER[self._frame % len(_SPINNER)]

    def _state(self) -> Content:
        if self._activity == "waiting":
            return styled(("Your turn", f"bold {WARN}"))
        if self._activity == "starting":
            return styled(("Starting…", MUTED))
        if self._activity and self._frame and (wait := self._retry_at - time.time()) > 0:
            return styled((f"Retry in {math.ceil(wait)}s", WARN))
        if self._activity:
            clock = "" if self._frame is None else figures.elapsed(time.monotonic() - self._since)
            if self._aside or self._outcome or not self._visited:
                clock = f"{self._spinner()} {self._aside or 'Working'} {clock}".strip()
            return styled((clock, MUTED))
        if self._outcome:
            _, word, colour = OUTCOMES[self._outcome]
            return styled((word, f"bold {colour}"))
        return Content()

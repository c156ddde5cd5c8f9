"""The set-up in force, how full the context is, and what the conversation has cost."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from delta_core.base.text import format_dollars, pluralize
from delta_tui.render import figures
from delta_tui.render.lines import MUTED, WARN, Part, dotted, fit, spread, styled

if TYPE_CHECKING:
    from delta_core.events import Configured, Event, Usage

_NEARLY_FULL = 0.7


class StatusLine(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.reset()

    def reset(self) -> None:
        self.setup: Configured | None = None
        self.total: Usage | None = None
        self.by_stage: dict[str, Usage] = {}
        self._fullness: float | None = None
        self._drawn = False
        self.refresh()

    def show(self, event: Event) -> None:
        match event.type:
            case "configured":
                self.setup = event
            case "context":
                self._fullness = event.tokens / max(event.window, 1)
            case "usage":
                if self.total is None or event.stage not in self.by_stage:
                    from delta_core.events import Usage  # not needed for the first frame

                    self.total = self.total or Usage()
                    self.by_stage[event.stage] = Usage()
                self.total.add(event)
                self.by_stage[event.stage].add(event)
            case _:
                return
        if self._drawn:  # once for a whole run of events
            self._drawn = False
            self.refresh()

    def render(self) -> Content:
        self._drawn = True
        if self.setup is None:
            return Content()
        for detail in (2, 1, 0):
            left, right = self._set_up(self.setup, detail), self._spending(self.setup, detail)
            if left.cell_length + right.cell_length + 2 <= self.size.width:
                break
        return spread(left, right, self.size.width)

    def _set_up(self, setup: Configured, detail: int) -> Content:
        source = "bundled rules" if setup.bundled else "".join(setup.guidelines[:1])
        source = source if detail == 2 else source.rpartition("/")[2]
        more = f" +{len(setup.guidelines) - 1}" if len(setup.guidelines) > 1 else ""
        models = setup.models
        agent = models.agent if setup.agent in ("", "built-in") else setup.agent
        names = [f"agent {agent}", f"reviewer {models.reviewer}", f"fast {models.fast}"]
        if detail < 2:
            short = (name.removeprefix("claude-") for name in (agent, models.reviewer))
            names = [" / ".join(dict.fromkeys(short))]
        counts = f"{pluralize(setup.rule_count, 'rule')}, {pluralize(setup.check_count, 'check')}"
        mode = setup.permissions + " mode" * bool(detail) + ", sandbox" * setup.sandbox
        parts: list[Part] = [source + more, *([(counts, MUTED)] if detail == 2 else [])]
        parts += [fit((name, MUTED), 40 if detail else 18) for name in names]
        return dotted(*parts, (mode, WARN if setup.permissions == "auto" else "$secondary"))

    def _spending(self, setup: Configured, detail: int) -> Content:
        parts: list[Part] = []
        if (full := self._fullness) is not None:
            name = "context" if detail else "ctx"
            parts.append((f"{name} {full:.0%}", WARN if full >= _NEARLY_FULL else MUTED))
        total = self.total
        count = total.input_tokens + total.output_tokens if total else 0
        parts.append((f"{figures.tokens(count)} {'tokens' if detail else 'tok'}", MUTED))
        budget = "" if setup.max_cost is None else f" of {format_dollars(setup.max_cost)}"
        return dotted(*parts, styled(cost(total) if total else "$0.00", (budget, MUTED)))


def cost(usage: Usage) -> str:
    """No price is invented for a model that has none."""
    if not usage.unpriced_models:
        return format_dollars(usage.cost_usd)
    return f"{format_dollars(usage.cost_usd)}+" if usage.cost_usd else "no price"

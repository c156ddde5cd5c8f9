"""The set-up in force, how full the context is, and what the conversation has cost."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from delta_core.base.text import format_dollars, pluralize
from delta_tui.render import figures
from delta_tui.render.lines import MUTED, WARN, Part, assemble, fit, join_with_dots, spread
from delta_tui.state import ViewState

if TYPE_CHECKING:
    from delta_core.events import Configured, Event, Usage

_NEARLY_FULL = 0.7
_MODE_COLOURS = {"edits": "bold $accent", "auto": f"bold {WARN}"}


class StatusLine(Widget):
    """The line under the prompt. It drops detail until it fits the width."""

    ALLOW_SELECT = False

    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self.state = state
        self.reset()

    def reset(self) -> None:
        self._drawn = False
        self.refresh()

    def show(self, event: Event) -> None:
        # Refresh once for a whole run of events.
        if self._drawn and event.type in ("configured", "context", "usage"):
            self._drawn = False
            self.refresh()

    def render(self) -> Content:
        self._drawn = True
        if (setup := self.state.setup) is None:
            return Content()
        for detail in (2, 1, 0):
            left, right = self._draw_setup(setup, detail), self._draw_spending(setup, detail)
            if left.cell_length + right.cell_length + 2 <= self.size.width:
                break
        return spread(left, right, self.size.width)

    def _draw_setup(self, setup: Configured, detail: int) -> Content:
        source = "bundled rules" if setup.bundled else "".join(setup.guidelines[:1])
        source = source if detail == 2 else source.rpartition("/")[2]
        more = f" +{len(setup.guidelines) - 1}" if len(setup.guidelines) > 1 else ""
        models = setup.models
        agent = models.agent if setup.agent in ("", "built-in") else setup.agent
        names = [f"agent {agent}", f"reviewer {models.reviewer}", f"fast {models.fast}"]
        if self.state.watching:
            names = [f"reviewer {models.reviewer.removeprefix('claude-')}"]
        elif detail < 2:
            short = (name.removeprefix("claude-") for name in (agent, models.reviewer))
            names = [" / ".join(dict.fromkeys(short))]
        counts = f"{pluralize(setup.rule_count, 'rule')}, {pluralize(setup.check_count, 'check')}"
        mode = f"{setup.permissions} mode" if detail else setup.permissions
        if setup.plan_approval:
            mode = "plan approval" if setup.permissions == "ask" else f"{mode}, plan approval"
        if setup.sandbox:
            mode += ", sandbox"
        parts: list[Part] = [source + more, *([(counts, MUTED)] if detail == 2 else [])]
        parts += [fit((name, MUTED), 40 if detail else 18) for name in names]
        if self.state.watching:
            return join_with_dots(*parts)  # the agent's own permissions apply
        usual = "bold $primary" if setup.plan_approval else "$secondary"
        return join_with_dots((mode, _MODE_COLOURS.get(setup.permissions, usual)), *parts)

    def _draw_spending(self, setup: Configured, detail: int) -> Content:
        parts: list[Part] = []
        if (full := self.state.context_used) is not None:
            name = "context" if detail else "ctx"
            parts.append((f"{name} {full:.0%}", WARN if full >= _NEARLY_FULL else MUTED))
        total = self.state.total_usage
        count = total.input_tokens + total.output_tokens if total else 0
        parts.append((f"{figures.format_tokens(count)} {'tokens' if detail else 'tok'}", MUTED))
        budget = "" if setup.max_cost is None else f" of {format_dollars(setup.max_cost)}"
        return join_with_dots(
            *parts, assemble(format_cost(total) if total else "$0.00", (budget, MUTED))
        )


def format_cost(usage: Usage) -> str:
    """Format a cost, and mark it if a model has no known price, rather than guess one."""
    if not usage.unpriced_models:
        return format_dollars(usage.cost_usd)
    return f"{format_dollars(usage.cost_usd)}+" if usage.cost_usd else "no price"

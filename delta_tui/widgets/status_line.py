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

_FULL, _SHORT, _LEAST = 2, 1, 0
"""How much detail the line gives."""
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
        """Draw the line again, because another conversation has opened."""
        self._drawn = False
        self.refresh()

    def show(self, event: Event) -> None:
        """Draw the line again if the event changes what it says."""
        # Refresh once for a whole run of events.
        if self._drawn and event.type in ("configured", "context", "usage"):
            self._drawn = False
            self.refresh()

    def render(self) -> Content:
        self._drawn = True
        if (setup := self.state.setup) is None:
            return Content()
        for detail in (_FULL, _SHORT, _LEAST):
            left, right = self._draw_setup(setup, detail), self._draw_spending(setup, detail)
            if left.cell_length + right.cell_length + 2 <= self.size.width:
                break
        return spread(left, right, self.size.width)

    def _draw_setup(self, setup: Configured, detail: int) -> Content:
        # A watched agent has permissions of its own.
        parts: list[Part] = [] if self.state.watching else [_draw_mode(setup, detail)]
        parts.append(_name_rule_files(setup, detail))
        if detail == _FULL:
            counts = pluralize(setup.rule_count, "rule"), pluralize(setup.check_count, "check")
            parts.append((", ".join(counts), MUTED))
        longest_name = 18 if detail == _LEAST else 40
        for name in self._name_models(setup, detail):
            parts.append(fit((name, MUTED), longest_name))
        return join_with_dots(*parts)

    def _name_models(self, setup: Configured, detail: int) -> list[str]:
        models = setup.models
        if self.state.watching:
            return [f"reviewer {models.reviewer.removeprefix('claude-')}"]
        agent = models.agent if setup.agent in ("", "built-in") else setup.agent
        if detail == _FULL:
            return [f"agent {agent}", f"reviewer {models.reviewer}", f"fast {models.fast}"]
        short_names = [name.removeprefix("claude-") for name in (agent, models.reviewer)]
        return [" / ".join(dict.fromkeys(short_names))]

    def _draw_spending(self, setup: Configured, detail: int) -> Content:
        parts: list[Part] = []
        if (full := self.state.context_used) is not None:
            name = "ctx" if detail == _LEAST else "context"
            colour = WARN if full >= _NEARLY_FULL else MUTED
            parts.append((f"{name} {full:.0%}", colour))
        total = self.state.total_usage
        count = total.input_tokens + total.output_tokens if total else 0
        unit = "tok" if detail == _LEAST else "tokens"
        parts.append((f"{figures.format_tokens(count)} {unit}", MUTED))
        budget = "" if setup.max_cost is None else f" of {format_dollars(setup.max_cost)}"
        cost = format_cost(total) if total else "$0.00"
        return join_with_dots(*parts, assemble(cost, (budget, MUTED)))


def _draw_mode(setup: Configured, detail: int) -> Part:
    mode = setup.permissions if detail == _LEAST else f"{setup.permissions} mode"
    if setup.plan_approval:
        mode = "plan approval" if setup.permissions == "ask" else f"{mode}, plan approval"
    if setup.sandbox:
        mode += ", sandbox"
    usual_style = "bold $primary" if setup.plan_approval else "$secondary"
    return mode, _MODE_COLOURS.get(setup.permissions, usual_style)


def _name_rule_files(setup: Configured, detail: int) -> str:
    """Name the first file of rules, and count the others."""
    first = "bundled rules" if setup.bundled else "".join(setup.guidelines[:1])
    if detail != _FULL:
        first = first.rpartition("/")[2]
    others = len(setup.guidelines) - 1
    return f"{first} +{others}" if others > 0 else first


def format_cost(usage: Usage) -> str:
    """Format a cost, and mark it if a model has no known price, rather than guess one."""
    if not usage.unpriced_models:
        return format_dollars(usage.cost_usd)
    return f"{format_dollars(usage.cost_usd)}+" if usage.cost_usd else "no price"

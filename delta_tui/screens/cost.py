"""Tokens, cache use and dollars, by stage."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult

from delta_core.base.text import format_dollars
from delta_tui.render import figures
from delta_tui.render.lines import FAINT, MUTED, WARN, Lines, assemble, fit
from delta_tui.render.row import Row
from delta_tui.screens.view import View
from delta_tui.state import ViewState
from delta_tui.widgets.page import Page
from delta_tui.widgets.status_line import format_cost

if TYPE_CHECKING:
    from delta_core.events import Usage

_TABLE_WIDTH = 65
_LONGEST_BAR = 50


class CostView(View):
    """The table that /cost opens."""

    def __init__(self, state: ViewState) -> None:
        super().__init__(state, "Cost", "this conversation, by stage")

    def compose_body(self) -> ComposeResult:
        page = Page(self._build_rows())
        page.placeholder = "No model request has been made yet."
        yield page

    def _build_rows(self) -> Iterator[Row]:
        state = self.state
        if (total := state.total_usage) is None:
            return
        header = _format_cells("Stage", "Input", "Cache read", "Cache write", "Output", "Cost")
        yield Row(lambda width: [fit((header, MUTED), width)])
        for stage, usage in state.usage_by_stage.items():
            share = usage.cost_usd / total.cost_usd if total.cost_usd else 0
            yield Row(partial(_draw_usage, stage, usage, share, ""))
        yield Row(lambda width: [assemble(("─" * min(width, _TABLE_WIDTH), FAINT))])
        yield Row(partial(_draw_usage, "Total", total, 0, "bold"))
        cached = total.cache_read_tokens / max(total.input_tokens, 1)
        yield Row.of((f"{cached:.0%} of the input was read from the cache.", MUTED), gap=True)
        if state.setup and (limit := state.setup.max_cost) is not None:
            yield Row.of((f"The budget is {format_dollars(limit)}. /budget changes it.", MUTED))
        if names := ", ".join(total.unpriced_models):
            yield Row.of((f"No price is known for {names}. Set `prices` in the settings.", WARN))


def _draw_usage(name: str, usage: Usage, share: float, style: str, width: int) -> Lines:
    cache = usage.cache_read_tokens, usage.cache_write_tokens
    counts = map(figures.format_tokens, (usage.input_tokens, *cache, usage.output_tokens))
    bar = "━" * round(share * min(width - _TABLE_WIDTH - 2, _LONGEST_BAR))
    cells = _format_cells(name, *counts, format_cost(usage))
    return [fit(assemble((cells, style), "  ", (bar, "$primary")), width)]


def _format_cells(*cells: str) -> str:
    return "{:<12}{:>8}{:>12}{:>13}{:>9}{:>11}".format(*cells)

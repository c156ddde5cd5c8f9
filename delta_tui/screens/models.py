"""The picker that /model opens: first a role, then a model for it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from textual.app import ComposeResult

from delta_core.base.providers import name_default_model, split_model_name
from delta_core.settings import Models
from delta_tui.render.lines import FAINT, KEY, MUTED, Lines, assemble, wrap
from delta_tui.render.row import Row
from delta_tui.screens.view import SearchView, View
from delta_tui.state import ViewState
from delta_tui.widgets.row_list import RowList

_JOBS = {
    "agent": "Plans the work and carries it out.",
    "reviewer": "Scores each plan and change against your rules.",
    "fast": "Sorts requests, and decides when work is ready for review.",
}
_COLUMN = 11


class RolesView(View):
    """Lists the three roles with their models. It is dismissed with the chosen role."""

    IS_PICKER = True

    def __init__(self, state: ViewState, models: Models, wanted: str) -> None:
        """`wanted` is the model that the user has already named, or an empty string."""
        about = f"Which role should {wanted} take?" if wanted else "Pick a role to change its model"
        super().__init__(state, "Models", about)
        self._rows = []
        for role, model in models:
            self._rows.append(Row(partial(_draw_role, role, model), gap=True, value=role))

    def compose_body(self) -> ComposeResult:
        yield RowList(self._rows)


class ModelNamesView(SearchView):
    """Offers the models in use and their providers' defaults, and takes any name that is typed.

    It is dismissed with the chosen name.
    """

    IS_PICKER = True

    def __init__(self, state: ViewState, models: Models, role: str) -> None:
        self._current: str = getattr(models, role)
        names = [self._current]
        for _, model in models:
            if role in (provider := split_model_name(model)[0]).models:
                names += [model, *(name_default_model(provider, r) for r in provider.models)]
        self._names = list(dict.fromkeys(names))
        super().__init__(state, f"The {role} model", "Pick one, or type any model's name")

    def build_rows(self) -> Iterator[Row]:
        typed = self.search_text.strip()
        notes = {name: "" for name in self._names if self.matches(name)}
        if typed in notes:
            notes = {typed: ""} | notes
        elif len(typed.split()) == 1:
            notes[typed] = "as typed"
        for name, note in notes.items():
            remark = "in use" if name == self._current else note
            text = assemble(name, (f"  {remark}", FAINT))
            yield Row(partial(wrap, text, prefix=" "), value=name)


def _draw_role(role: str, model: str, width: int) -> Lines:
    lines = wrap(model, width, (f" {role}".ljust(_COLUMN), KEY))
    return lines + wrap((_JOBS[role], MUTED), width, " " * _COLUMN)

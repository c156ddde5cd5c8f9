"""The permission mode, the rules that "always" saved, and those from the settings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding

from delta_core.base.text import escape_invisible
from delta_core.errors import DeltaError
from delta_tui.render.lines import BAD, FAINT, GOOD, KEY, MUTED, assemble, wrap
from delta_tui.render.modes import MODES
from delta_tui.render.row import Row
from delta_tui.screens.view import View
from delta_tui.state import ViewState
from delta_tui.terminal.toast import show_toast
from delta_tui.widgets.row_list import RowList

if TYPE_CHECKING:
    from delta_core.settings import PermissionMode, Settings
    from delta_core.shell.permissions.saved import SavedRules


class PermissionsView(View):
    """The list that /permissions opens. Changes take effect at once, and it stays open."""

    BINDINGS = [Binding("d,delete,backspace", "remove", "remove rule")]

    def __init__(
        self,
        state: ViewState,
        mode: PermissionMode,
        settings: Settings,
        saved: SavedRules,
        set_mode: Callable[[PermissionMode], None],
    ) -> None:
        super().__init__(state, "Permissions")
        self._mode, self._settings, self._saved, self._set_mode = mode, settings, saved, set_mode
        self.list = RowList(self._build_rows())
        self.list.cursor = 1 + list(MODES).index(mode)

    def compose_body(self) -> ComposeResult:
        yield self.list

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if (mode := message.row.value) in MODES:
            self._set_mode(mode)
            self._mode = mode
            self.list.replace(self._build_rows(), rewind=False)

    def action_remove(self) -> None:
        if (row := self.list.current) and row.text:
            try:
                self._saved.remove(row.text)
            except DeltaError as error:
                show_toast(self.app, error)
            self.list.replace(self._build_rows(), rewind=False)
            if not (self.list.current and self.list.current.selectable):
                self.list.action_move(-1)

    def _build_rows(self) -> Iterator[Row]:
        yield Row.of(("Mode", "bold"), ("  for this conversation", FAINT))
        for mode, meaning in MODES.items():
            mark, style = ("●", KEY) if mode == self._mode else ("○", "")
            name = assemble((f" {mark} {mode:8}", style))
            yield Row(partial(wrap, (meaning, MUTED), prefix=name), value=mode)
        yield Row.of(("Saved by “always”", "bold"), ("  for this project", FAINT), gap=True)
        saved = self._saved.rules
        for rule in saved:
            yield Row(partial(wrap, escape_invisible(rule), prefix=(" allow ", GOOD)), text=rule)
        if not saved:
            yield Row.of((" None yet.", FAINT))
        settings = self._settings.permissions
        if settings.allow or settings.deny:
            yield Row.of(("From the settings and flags", "bold"), gap=True)
        for rule in settings.allow:
            yield Row.of(escape_invisible(rule), prefix=(" allow ", GOOD))
        for rule in settings.deny:
            yield Row.of(escape_invisible(rule), prefix=(" deny  ", BAD))

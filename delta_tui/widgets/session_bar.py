"""The top of `delta tui --watch`: a tab for each session, and how the one on screen stands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widget import Widget

from delta_tui.render.lines import KEY, MUTED, WARN, assemble, fit, shade, spread
from delta_tui.render.session_status import Headline, SessionStatus

_STARTING = Headline("○", "Starting…", MUTED)
_NO_SESSION = Headline("○", "Waiting", MUTED, "for an agent with Delta's hooks")
_LOGO = assemble(("Δ ", KEY))
_LEAST_ROOM_FOR_REQUEST = 22


class SessionBar(Widget):
    """A line of tabs, and a coloured line with the verdict. A click on a tab picks its session."""

    ALLOW_SELECT = False

    @dataclass
    class Picked(Message):
        """The user has clicked a session's tab."""

        conversation_id: str

    def __init__(self) -> None:
        super().__init__()
        self._sessions: Sequence[SessionStatus] = ()
        self._shown: SessionStatus | None = None
        self._headline = _STARTING

    def update(self, sessions: Sequence[SessionStatus], shown: SessionStatus | None) -> None:
        """`shown` is the session on screen, or None if there is none yet."""
        self._sessions, self._shown = sessions, shown
        self._headline = shown.headline if shown else _NO_SESSION
        self.refresh()

    def render(self) -> Content:
        return Content("\n").join([self._draw_tabs(), self._draw_banner()])

    def on_click(self, event: events.Click) -> None:
        if picked := event.style.meta.get("session"):
            self.post_message(self.Picked(picked))

    def _draw_tabs(self) -> Content:
        if not self._sessions:
            return assemble(" ", _LOGO, (" Watching this checkout", MUTED))
        room = (self.size.width - _LOGO.cell_length - 1) // len(self._sessions)
        return assemble(" ", _LOGO, *(self._draw_tab(status, room) for status in self._sessions))

    def _draw_tab(self, status: SessionStatus, room: int) -> Content:
        is_shown, headline = status == self._shown, status.headline
        name = status.agent, "bold underline" if is_shown else MUTED
        label = assemble((f" {headline.mark} ", headline.colour), name)
        if status.request and room >= _LEAST_ROOM_FOR_REQUEST:
            label = assemble(label, (f"  {status.request}", MUTED))
        tab = assemble(fit(label, room - 1), " ")
        if is_shown and len(self._sessions) > 1:
            tab = tab.stylize_before("on $foreground 16%")
        return tab.stylize(Style.from_meta({"session": status.conversation_id}))

    def _draw_banner(self) -> Content:
        mark, word, colour, detail = self._headline
        left = assemble((f" {mark} {word}  ", f"bold {colour}"), detail)
        publishing = self._shown.publishing if self._shown else ""
        right = assemble((f" {publishing} ", f"bold reverse {WARN}")) if publishing else ""
        tint = "$panel" if colour == MUTED else f"{colour} 20%"
        return shade([spread(left, right, self.size.width)], self.size.width, tint)[0]

"""Where the user types: messages, commands, and answers to Delta's questions."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from textual import events
from textual.binding import Binding
from textual.message import Message

from delta_tui import commands, completion
from delta_tui.clock import key_clock
from delta_tui.handover import hand_over
from delta_tui.hotkeys import Hotkeys
from delta_tui.widgets.completions import Completions
from delta_tui.widgets.message_box import MessageBox


class Prompt(MessageBox):
    BINDINGS = [
        Binding("shift+enter,alt+enter", "newline", show=False),
        Binding("ctrl+g", "edit", show=False),
        Binding("pageup", "screen.page(-1)", show=False),
        Binding("pagedown", "screen.page(1)", show=False),
    ]

    @dataclass
    class Submitted(Message):
        text: str

    class WantsFiles(Message):
        """An @ was typed, so `files` should be brought up to date."""

    def __init__(self, completions: Completions) -> None:
        super().__init__()
        self.hotkeys: Hotkeys | None = None
        self.earlier: list[str] = []
        self._files: Sequence[str] = ()
        self._completions = completions
        self._mentioning = False
        self._dismissed: str | None = None
        self._recalled = 0
        self._unsent = ""
        self._answer: asyncio.Future[str | None] | None = None
        self._asked_at = math.inf
        self._optional = False

    async def read_answer(self, initial: str, *, optional: bool) -> str | None:
        """Sets the draft aside for one answer. None if the user backs out of an optional one."""
        draft = self.draft
        self.set_draft(initial)
        self._answer, self._optional = asyncio.get_running_loop().create_future(), optional
        self._asked_at = key_clock()
        try:
            return await self._answer
        finally:
            self._answer = None
            self.set_draft(draft)

    def set_files(self, files: Sequence[str]) -> None:
        self._files = files
        self._suggest()

    def intercept(self, event: events.Key) -> bool:
        if self.hotkeys and self.hotkeys.take(event):
            return True
        if event.key not in ("up", "down", "tab", "escape"):
            return False
        self._suggest()
        if self._completions.current:
            self._steer_completions(event.key)
        elif event.key == "escape" and self._answer and self._optional and not self._answer.done():
            self._answer.set_result(None)
        else:
            return event.key in ("up", "down") and self._recall(1 if event.key == "up" else -1)
        return True

    def entered(self, at: float) -> None:
        self._suggest()
        if (suggestion := self._completions.current) and suggestion.text != suggestion.typed:
            self._accept(suggestion)
            if not suggestion.complete:
                return
        text = self.draft.strip()
        if text.endswith("\\") and self.cursor_at_end_of_text:
            self.set_draft(f"{text[:-1]}\n")
            return
        command = commands.parse(text)
        if self._answer and not (command and command[0] in commands.COMMANDS):
            if (text or self._optional) and at >= self._asked_at and not self._answer.done():
                self._answer.set_result(text)
        elif text:
            if not (self.hotkeys and self.hotkeys.take_word(text)):
                self.earlier = [*(old for old in self.earlier if old != text), text]
                self.post_message(self.Submitted(text))
            self.set_draft("")
        self._recalled, self.last_typed = 0, -math.inf

    def action_newline(self) -> None:
        self.type_in("\n", key_clock())

    def action_edit(self) -> None:
        from delta_tui.editor import edit_text

        async def edit() -> None:
            if (text := await hand_over(self.app, partial(edit_text, self.draft))) is not None:
                self.set_draft(text)

        self.run_worker(edit())

    def on_text_area_changed(self, event: Message) -> None:
        event.stop()
        self._suggest()

    def on_text_area_selection_changed(self, event: Message) -> None:
        event.stop()

    def on_blur(self) -> None:
        self._completions.offer([])

    def _suggest(self) -> None:
        draft = self.draft
        before = self.get_text_range((0, 0), self.cursor_location)
        mentioning, self._mentioning = self._mentioning, completion.mention(before) is not None
        if self._mentioning and not mentioning:
            self.post_message(self.WantsFiles())
        self._dismissed = draft if draft == self._dismissed else None
        quiet = self._dismissed is not None
        self._completions.offer([] if quiet else completion.suggest(before, self._files))

    def _steer_completions(self, key: str) -> None:
        if key == "escape":
            self._dismissed = self.draft
            self._suggest()
        elif key == "tab" and self._completions.current:
            self._accept(self._completions.current)
        else:
            self._completions.move(-1 if key == "up" else 1)

    def _accept(self, suggestion: completion.Suggestion) -> None:
        row, column = end = self.cursor_location
        start = row, column - len(suggestion.typed)
        self.selection = self.selection._replace(start=start, end=end)
        self.type_in(f"{suggestion.text} ", key_clock())

    def _recall(self, step: int) -> bool:
        """Walks the history, from the first or last line of the draft."""
        navigator, location = self.navigator, self.cursor_location
        at_edge = navigator.is_first_wrapped_line if step > 0 else navigator.is_last_wrapped_line
        if not at_edge(location) or not 0 <= self._recalled + step <= len(self.earlier):
            return False
        if not self._recalled:
            self._unsent = self.draft
        self._recalled += step
        self.set_draft(self.earlier[-self._recalled] if self._recalled else self._unsent)
        self._dismissed = self.draft
        return True

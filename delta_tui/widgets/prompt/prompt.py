"""Where the user types: messages, commands, and answers to Delta's questions."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from textual import events
from textual.binding import Binding
from textual.message import Message

from delta_core.conversation.slash_commands import CommandRegistry, parse_command
from delta_tui.terminal.clock import read_key_clock
from delta_tui.terminal.suspend import run_suspended
from delta_tui.widgets.prompt import completion
from delta_tui.widgets.prompt.completion import Completions
from delta_tui.widgets.prompt.history import PromptHistory
from delta_tui.widgets.prompt.hotkeys import Hotkeys, RepeatFilter
from delta_tui.widgets.prompt.message_box import MessageBox

_SECONDS_TO_NEXT_QUESTION = 2
_STEPS = {"up": -1, "down": 1}


@dataclass
class PromptAnswer:
    """A typed answer that Delta is waiting for."""

    optional: bool = False
    """It may be empty, and Esc backs out of it with None."""
    followed: bool = False
    """Another question comes straight after it."""
    since: float = -math.inf
    """An Enter from before this was meant for something else."""
    text: asyncio.Future[str | None] = field(default_factory=asyncio.Future)


class Prompt(MessageBox):
    """The message box, with completions, history and the answering of requests."""

    BINDINGS = [
        Binding("shift+enter,alt+enter", "newline", show=False),
        Binding("ctrl+g", "edit", show=False),
        Binding("pageup", "screen.page(-1)", show=False),
        Binding("pagedown", "screen.page(1)", show=False),
    ]

    @dataclass
    class Submitted(Message):
        """The user has entered a message or a command."""

        text: str

    class WantsFiles(Message):
        """An @ was typed, so the screen should call `set_files`."""

    def __init__(self, completions: Completions, commands: CommandRegistry) -> None:
        super().__init__()
        self.hotkeys: Hotkeys | None = None
        self.repeats, self.earlier_prompts = RepeatFilter(self), PromptHistory()
        self._files: Sequence[str] = ()
        self._completions, self._commands = completions, commands
        self._mentioning = False
        self._dismissed: str | None = None
        """The draft for which the user closed the completions. They return once it changes."""
        self._answer: PromptAnswer | None = None
        self._asked = asyncio.Event()

    async def read_answer(self, answer: PromptAnswer, initial: str = "") -> str | None:
        """Set the draft aside, and read one answer. None if the user backs out with Esc."""
        draft, self._answer = self.draft, answer
        self.repeats.expect(None)
        self.set_draft(initial)
        if "\n" not in initial:
            self.select_all()  # typing replaces a suggested value
        self._asked.set()
        try:
            return await answer.text
        finally:
            # What is here now was typed ahead, or is an answer that was interrupted.
            left = "" if self.draft == initial else self.draft
            self.set_draft("\n".join(filter(None, (draft, left))))

    @property
    def _pending_answer(self) -> PromptAnswer | None:
        return None if self._answer is None or self._answer.text.done() else self._answer

    async def on_key(self, event: events.Key) -> None:
        """Textual calls `MessageBox.on_key` next, unless the default is prevented."""
        if event.key == "enter" and (answer := self._pending_answer) and answer.followed:
            event.prevent_default().stop()
            self._asked.clear()
            self.handle_enter(event.time)
            if answer.text.done():
                # However fast the keys behind it come, they are the next answer and not a paste.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._asked.wait(), _SECONDS_TO_NEXT_QUESTION)

    def set_files(self, files: Sequence[str]) -> None:
        """Take the file names that @ completes."""
        self._files = files
        self._suggest()

    def intercept(self, event: events.Key) -> bool:
        if (self.hotkeys and self.hotkeys.take(event)) or self.repeats.take(event):
            return True
        if event.key not in ("up", "down", "tab", "escape"):
            return False
        self._suggest()
        if self._completions.current:
            self._navigate_completions(event.key)
        elif (answer := self._pending_answer) is None:
            return event.key in _STEPS and self._recall(-_STEPS[event.key])
        elif event.key == "escape" and answer.optional:
            self.set_draft("")
            answer.text.set_result(None)
        else:
            return False
        return True

    def handle_enter(self, at: float) -> None:
        """Accept a completion, answer what Delta has asked, or else submit the draft."""
        self._suggest()
        if (suggestion := self._completions.current) and suggestion.text != suggestion.typed:
            self._accept(suggestion)
            if not suggestion.complete:
                return
        text = self.draft.strip()
        if text.endswith("\\") and self.cursor_at_end_of_text:
            self.set_draft(f"{text[:-1]}\n")
            return
        command = parse_command(text)
        is_command = command and self._commands.find(command[0])
        if self.hotkeys and self.hotkeys.take_command(text):
            self.set_draft("")
        elif (answer := self._pending_answer) and not is_command:
            if (text or answer.optional) and at >= answer.since:
                self.set_draft("")
                answer.text.set_result(text)
        elif text:
            may_answer = not command and not text.startswith("!")
            if not (may_answer and self.hotkeys and self.hotkeys.take_word(text)):
                self.earlier_prompts.add(text)
                self.post_message(self.Submitted(text))
            self.set_draft("")
        self.last_typed = -math.inf

    def action_newline(self) -> None:
        self.type_in("\n", read_key_clock())

    def action_edit(self) -> None:
        from delta_tui.terminal.editor import edit_text

        async def edit() -> None:
            if (text := await run_suspended(self.app, partial(edit_text, self.draft))) is not None:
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
        is_mentioning = completion.find_mention(before) is not None
        if is_mentioning and not self._mentioning:
            self.post_message(self.WantsFiles())
        self._mentioning = is_mentioning
        if draft == self._dismissed:
            self._completions.offer([])
        else:
            self._dismissed = None
            self._completions.offer(completion.suggest(before, self._commands, self._files))

    def _navigate_completions(self, key: str) -> None:
        if key == "escape":
            self._dismissed = self.draft
            self._suggest()
        elif key == "tab" and self._completions.current:
            self._accept(self._completions.current)
        else:
            self._completions.move(_STEPS[key])

    def _accept(self, suggestion: completion.Suggestion) -> None:
        row, column = end = self.cursor_location
        start = row, column - len(suggestion.typed)
        self.selection = self.selection._replace(start=start, end=end)
        self.type_in(f"{suggestion.text} ", read_key_clock())

    def _recall(self, step: int) -> bool:
        """Step through earlier prompts, if the cursor is at the draft's edge. True if it did."""
        navigator, location = self.navigator, self.cursor_location
        at_edge = navigator.is_first_wrapped_line if step > 0 else navigator.is_last_wrapped_line
        if not at_edge(location) or (text := self.earlier_prompts.step(step, self.draft)) is None:
            return False
        self.set_draft(text)
        self._dismissed = self.draft
        return True

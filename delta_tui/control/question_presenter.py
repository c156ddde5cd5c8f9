"""Puts permission requests and questions to the user, through the request panel and the prompt."""

from __future__ import annotations

import asyncio
import math
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from textual.content import Content

from delta_core.base.text import escape_invisible
from delta_tui.control.messages import ActivityChanged, Post
from delta_tui.render.lines import MUTED, assemble
from delta_tui.render.row import Row
from delta_tui.terminal.clock import read_key_clock
from delta_tui.widgets.choices import Option
from delta_tui.widgets.prompt.hotkeys import PAUSE_IN_SENTENCE, Hotkeys
from delta_tui.widgets.prompt.prompt import Prompt, PromptAnswer
from delta_tui.widgets.request_panel import RequestPanel

if TYPE_CHECKING:
    from delta_core import events

_LONGEST_NOTE = 140
_MOST_OPTIONS_IN_A_ROW = 9
_LETTERED = ("yes", "no", "later", "waive")
"""The choices whose key is their first letter. The others are numbered."""
_IN_OWN_WORDS = ("other", "guide")
"""The choices that a typed sentence stands for."""
_AGREEMENT = ("y", "yes", "ok", "go", "go ahead")
"""Typed words that accept a plan, where any other text is feedback on it."""


class QuestionPresenter:
    """Shows one request or question at a time, and waits for the user's answer."""

    def __init__(self, panel: RequestPanel, prompt: Prompt, post: Post) -> None:
        self.hint = ""
        """What the empty prompt should say. Set only while Delta waits for the user."""
        self._panel, self._prompt, self._post = panel, prompt, post
        self._turn = asyncio.Lock()

    async def permit(
        self, request: events.PermissionAsked, work_dir: Path
    ) -> events.PermissionAnswered:
        """Ask whether a tool call may run, and return the user's choice."""
        from delta_core.events import PermissionAnswered  # not needed for the first frame
        from delta_tui.render import requests

        rows = requests.build_permission_rows(request, work_dir)
        options = [
            Option("y", "yes, once", "once"),
            Option("a", "always", "always"),
            Option("n", "no", "reject"),
            Option("r", "no, and say why", "explain"),
        ]
        if request.offers_all_edits:
            options.append(Option("e", "all edits in this conversation", "all_edits"))
        rules = escape_invisible(", ".join(request.always))
        note = assemble(("always saves ", MUTED), (rules, "$secondary"))
        if not rules:
            note = assemble(("always counts as once here: there is no narrow rule to save", MUTED))
        elif len(rules) > _LONGEST_NOTE or "\n" in rules:
            rows.append(Row.of(note, gap=True))
            note = assemble(("always saves the rules at the end of this request", MUTED))
        reply = {"call_id": request.call_id}
        async with self._show_panel(requests.format_permission_title(request), rows):
            while (choice := (await self._pick(options, note))[0]) == "explain":
                reason = await self._read_explanation("Why not? The agent reads this.")
                if reason is not None:
                    choice, reply["reason"] = "reject", reason
                    break
        if choice == "all_edits":
            return PermissionAnswered(call_id=request.call_id, choice="once", all_edits=True)
        return PermissionAnswered.model_validate({**reply, "choice": choice})

    async def ask(self, question: events.QuestionAsked) -> events.QuestionAnswered:
        """Put a question, and return the choice or text that answers it."""
        from delta_core.events import QuestionAnswered  # not needed for the first frame
        from delta_tui.render import requests

        rows = requests.build_question_rows(question)
        choices = [*question.choices, *question.shortcuts]
        options = _assign_keys(choices)
        if len(numbered := _list_numbered(options)) > _MOST_OPTIONS_IN_A_ROW:
            rows += [Row.of(option.label, prefix=f"{option.key:>3} ") for option in numbered]
        takes_feedback = question.kind == "plan" and any(o.answer == "guide" for o in options)
        note = assemble(("Or type what should change.", MUTED)) if takes_feedback else None
        async with self._show_panel(requests.format_question_title(question), rows):
            if question.files:
                self._panel.zoom()
            while True:
                if question.choices:
                    picked, typed = await self._pick(options, note)
                else:
                    picked, typed = await self._read_answer(question, options)
                choice = next((choice for choice in choices if choice.id == picked), None)
                if typed or not (choice and choice.prompt):
                    return QuestionAnswered(choice=picked or None, text=typed)
                text = await self._read_explanation(choice.prompt, choice.initial)
                if text is not None:
                    return QuestionAnswered(choice=picked, text=text)

    def click(self, answer: str) -> None:
        """Answer with the choice that the user clicked."""
        if (hotkeys := self._prompt.hotkeys) and not hotkeys.picked.done():
            hotkeys.picked.set_result(answer)

    def enable_keys_when_drawn(self) -> None:
        """Ignore answer keys until the request is on screen, so that none is answered unseen."""
        if hotkeys := self._prompt.hotkeys:
            hotkeys.shown_at = math.inf
            self._panel.when_drawn(hotkeys.mark_shown)

    @asynccontextmanager
    async def _show_panel(self, title: str, rows: Sequence[Row]) -> AsyncIterator[None]:
        async with self._turn:
            self._panel.open(title, rows)
            try:
                yield
            finally:
                self._panel.close()
                self._set_hint("")

    async def _pick(
        self, options: Sequence[Option], note: Content | None = None
    ) -> tuple[str, str]:
        """Wait for a choice. Return it, with the sentence that was typed for it if any."""
        own_words = next((o.answer for o in options if o.answer in _IN_OWN_WORDS), None)
        typed_as = "a reply" if own_words else "a message"
        hint = f"Press a key to answer, or type {typed_as}"
        with self._offer_keys(options, note, own_words, hint) as hotkeys:
            return await hotkeys.picked, hotkeys.typed

    @contextmanager
    def _offer_keys(
        self, options: Sequence[Option], note: Content | None, own_words: str | None, hint: str
    ) -> Iterator[Hotkeys]:
        """Show the options, and watch for their keys. Other text gives the answer `own_words`."""
        words = _map_words_to_answers(options)
        if len(numbered := _list_numbered(options)) > _MOST_OPTIONS_IN_A_ROW:
            options = [option for option in options if option not in numbered]
            note = assemble(("Type a number, then Enter.", MUTED))
        keys = {option.key: option.answer for option in options}
        hotkeys = Hotkeys(self._prompt, self._prompt.repeats, keys, words, own_words)
        self._prompt.hotkeys = hotkeys if words else None
        self._panel.offer(options, note)
        self._set_hint(hint)
        self.enable_keys_when_drawn()
        try:
            yield hotkeys
        finally:
            hotkeys.release()
            self._prompt.hotkeys = None

    async def _read_explanation(self, label: str, initial: str = "") -> str | None:
        """Read the text that a choice needs. None if the user goes back to the choices."""
        lines = "^j new line, ^g editor, " if "\n" in initial else ""
        self._panel.offer(
            [], assemble(f"{label}  ", (f"{lines}Enter sends, Esc goes back.", MUTED))
        )
        self._set_hint(label)
        return await self._prompt.read_answer(PromptAnswer(optional=True), initial)

    async def _read_answer(
        self, question: events.QuestionAsked, shortcuts: Sequence[Option]
    ) -> tuple[str, str]:
        """Wait for a typed answer or a shortcut. Return the shortcut or "", and the text."""
        first, last = question.number == 1, question.number >= question.total
        if first:
            await self._wait_for_pause()
        note = assemble(("Type your answer, then Enter.", MUTED))
        since = read_key_clock() if first else -math.inf
        answer = PromptAnswer(followed=not last, since=since)

        def stop_reading(_: object) -> None:
            if not answer.text.done():
                answer.text.set_result(None)

        with self._offer_keys(shortcuts, note, None, "Your answer") as hotkeys:
            hotkeys.picked.add_done_callback(stop_reading)
            text = await self._prompt.read_answer(answer)
            return (hotkeys.picked.result(), "") if text is None else ("", text)

    async def _wait_for_pause(self) -> None:
        """Wait until the user stops typing, since a sentence under way is not the answer."""
        self._panel.offer([], assemble(("Finish your message first, or pause to answer.", MUTED)))
        while self._prompt.draft:
            if (left := self._prompt.last_typed + PAUSE_IN_SENTENCE - read_key_clock()) <= 0:
                return
            await asyncio.sleep(min(left, 0.1))

    def _set_hint(self, hint: str) -> None:
        self.hint = hint
        self._post(ActivityChanged())


def _assign_keys(choices: Sequence[events.Choice]) -> list[Option]:
    """Give each choice its key: a letter for the few that have one, and else the next number."""
    numbers, options = count(1), []
    for choice in choices:
        key = choice.id[0] if choice.id in _LETTERED else str(next(numbers))
        options.append(Option(key, choice.label, choice.id))
    return options


def _map_words_to_answers(options: Sequence[Option]) -> dict[str, str]:
    """Return the answer that each typed word gives. Of two options, the earlier keeps a word."""
    words = {}
    for option in reversed(options):
        for word in (option.key, option.label, option.label.partition(",")[0]):
            words[word.casefold()] = option.answer
        if option.answer == "accept":
            words |= dict.fromkeys(_AGREEMENT, "accept")
        elif option.answer == "later":
            words["/later"] = "later"
    return words


def _list_numbered(options: Sequence[Option]) -> list[Option]:
    return [option for option in options if option.key.isdigit()]

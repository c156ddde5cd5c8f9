"""Tells a key that answers a request from one that is part of what the user is typing.

A key answers only if it was pressed after the request was drawn, after a pause in the typing,
and with no other key close behind it. Any other key goes into the draft, unless it repeats one.
"""

from __future__ import annotations

import asyncio
import math
from collections.abc import Mapping
from functools import partial

from textual import events

from delta_tui.terminal.clock import read_key_clock
from delta_tui.widgets.prompt.message_box import MessageBox

PAUSE_IN_SENTENCE = 0.8
PAUSE_AFTER_STRAY_KEYS = 0.25
HOLD = 0.2
HOLD_FOR_ALWAYS = 0.35
HOLD_IN_SENTENCE = 0.6
REPEAT_SECONDS = 1.0
_KEYS_BESIDE_TEXT = ("l", "w")
"""The keys for "later" and "waive", which are offered where the usual answer is a sentence."""


class RepeatFilter:
    """Drops a key that was pressed again only because its request had not yet left the screen."""

    def __init__(self, box: MessageBox) -> None:
        self._box = box
        self.expect(None)

    def expect(self, key: str | None) -> None:
        """Drop repeats of `key` for a moment. None stops dropping keys."""
        self._key, self._until = key, read_key_clock() + REPEAT_SECONDS
        self._dropped_at = -math.inf

    def take(self, event: events.Key) -> bool:
        """Return True if the key is such a repeat, and so stays out of the draft."""
        if self._key is None or event.key == "enter":
            return False
        if event.character == self._key and event.time < self._until and not self._box.draft:
            self._dropped_at = event.time
            return True
        if event.is_printable and event.time - self._dropped_at < HOLD_FOR_ALWAYS:
            self._box.type_in(self._key, self._dropped_at)  # it began a word after all
        self.expect(None)
        return False


class Hotkeys:
    """Watches the keys while one request is open, and sets `picked` to the answer."""

    def __init__(
        self,
        box: MessageBox,
        repeats: RepeatFilter,
        keys: Mapping[str, str],
        words: Mapping[str, str],
        otherwise: str | None = None,
    ) -> None:
        """`keys` answer by themselves, and `words` with Enter. Both map to the answer.

        `otherwise` is the answer that any other text gives, and `typed` then holds that text.
        """
        self.typed = ""
        self.picked: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.shown_at = math.inf
        self._box, self._repeats = box, repeats
        self._keys, self._words, self._otherwise = keys, words, otherwise
        self._held: events.Key | None = None
        self._hold = 0.0

    def take(self, event: events.Key) -> bool:
        """Hold back a key that may be an answer. Return True if it stays out of the draft."""
        if held := self._held:
            if event.key in ("enter", held.key) and not self._is_mid_sentence():
                self._pick(held)
                return True
            if event.time - held.time >= self._hold:
                self._pick(held)
            self.release()
        elif event.character in self._keys and self._is_deliberate(event):
            # "Always" and "all edits" outlast the request, and sentences start with their letters.
            hold = HOLD_FOR_ALWAYS if event.character in ("a", "e") else HOLD
            if self._is_mid_sentence() or event.character in _KEYS_BESIDE_TEXT:
                hold = HOLD_IN_SENTENCE
            self._held, self._hold = event, hold
            self._box.after_input(self._hold, partial(self._pick, event))
            return True
        return False

    def take_word(self, text: str) -> bool:
        """Answer with a line that the user entered. Return False if it is not an answer."""
        word = text.casefold()
        answer = self._words.get(word, self._otherwise)
        if answer is None or self._box.draft_begun < self.shown_at or self.picked.done():
            return False
        self.typed = "" if word in self._words else text
        self.picked.set_result(answer)
        return True

    def take_command(self, text: str) -> bool:
        """Answer with a slash command that stands for a choice. Return False if it does not."""
        return text.startswith("/") and text.casefold() in self._words and self.take_word(text)

    def mark_shown(self) -> None:
        """Record that the request is on screen, so that keys count from now on."""
        self.shown_at = min(self.shown_at, read_key_clock())

    def release(self) -> None:
        """Put a key that is still held back into the draft, since it was typing after all."""
        if held := self._held:
            self._held = None
            self._box.type_in(held.character or "", held.time)

    def _is_deliberate(self, event: events.Key) -> bool:
        """Whether the key came after the request was drawn, and after a pause in any typing."""
        if event.character in _KEYS_BESIDE_TEXT and self._box.draft:
            return False
        pause = PAUSE_IN_SENTENCE if self._is_mid_sentence() else PAUSE_AFTER_STRAY_KEYS
        paused = not self._box.draft or event.time - self._box.last_typed >= pause
        return paused and event.time >= self.shown_at and not self.picked.done()

    def _is_mid_sentence(self) -> bool:
        """Whether the draft holds anything but stray answer keys."""
        return not set(self._box.draft) <= set(self._keys)

    def _pick(self, event: events.Key) -> None:
        if self._held is event and not self.picked.done():
            self._held = None
            self._repeats.expect(event.character)
            self.picked.set_result(self._keys[event.character or ""])

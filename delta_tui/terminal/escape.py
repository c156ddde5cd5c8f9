"""Mends how Textual reads Esc with keys close behind it, and an input method's long text.

Textual reads whatever comes within a tenth of a second of Esc as Alt with that key, or as a caret.
A real Alt chord arrives whole and by itself, which tells the two apart.

In the kitty protocol, an input method commits all its text as one sequence. Textual gives up on a
sequence after 32 characters and types it out, so each character gets a sequence of its own.
"""

import re
from collections.abc import Iterable

from textual._xterm_parser import XTermParser
from textual.message import Message

_ESC = "\x1b"
_AS_ESCAPE_KEY = "[27u"
"""After ESC, this spells the Esc key in the kitty protocol, which needs no timing."""
_SEQUENCE_STARTS = ("[", "O", _ESC)
_BEFORE_TYPING = re.compile(r"\x1b(?=[^\[O\x1b\r\x7f][^\x1b]|\x11)")  # \x11 is Ctrl+Q
_PASTE_EDGE = re.compile(r"(\x1b\[20[01]~)")
_PASTE_START = "\x1b[200~"
_COMMIT = re.compile(r"(\x1b\[\d*;\d*;)\d+:[\d:]*")
_UNFINISHED = re.compile(r"\x1b(\[[\d;]*)?\Z")


class EscapeParser(XTermParser):
    """Rewrites an Esc that typing follows into a sequence that can only mean the Esc key."""

    _ended_in_esc = _pasting = False
    _unfinished = ""
    """The start of a sequence that the last read cut short. Textual already has it."""

    def feed(self, data: str) -> Iterable[Message]:
        if (
            self._ended_in_esc
            and data
            and not self._pasting
            and not data.startswith(_SEQUENCE_STARTS)
        ):
            data = _AS_ESCAPE_KEY + data
        self._ended_in_esc = data.endswith(_ESC)
        return super().feed("".join(map(self._disambiguate, _PASTE_EDGE.split(data))))

    def tick(self) -> Iterable[Message]:
        for message in super().tick():
            self._ended_in_esc = False  # the wait is over, and Textual has reported the key
            self._unfinished = ""
            yield message

    def _disambiguate(self, piece: str) -> str:
        """Rewrite a piece of input that is outside any paste. Pasted text stays as it is."""
        if _PASTE_EDGE.fullmatch(piece):
            self._pasting = piece == _PASTE_START
        if self._pasting:
            return piece
        return self._split_commits(_BEFORE_TYPING.sub(_ESC + _AS_ESCAPE_KEY, piece))

    def _split_commits(self, piece: str) -> str:
        """Give each character that an input method sent in one sequence a sequence of its own."""
        start = self._unfinished
        whole = _COMMIT.sub(lambda match: match[0].replace(":", f"u{match[1]}"), start + piece)
        self._unfinished = match[0] if (match := _UNFINISHED.search(whole)) else ""
        return whole[len(start) :]


def install() -> None:
    """Patch the parser into Textual's driver, which offers no way to choose one."""
    from textual.drivers import linux_driver

    vars(linux_driver)["XTermParser"] = EscapeParser

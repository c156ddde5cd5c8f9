"""Keeps Esc from being lost when other keys follow close behind it.

Textual reads whatever comes within a tenth of a second of Esc as Alt with that key, or as a caret.
A real Alt chord arrives whole and by itself, which tells the two apart.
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


class EscapeParser(XTermParser):
    _dangling = _pasting = False

    def feed(self, data: str) -> Iterable[Message]:
        if self._dangling and data and not self._pasting and not data.startswith(_SEQUENCE_STARTS):
            data = _AS_ESCAPE_KEY + data
        self._dangling = data.endswith(_ESC)
        return super().feed("".join(map(self._spelt_out, _PASTE_EDGE.split(data))))

    def tick(self) -> Iterable[Message]:
        for message in super().tick():
            self._dangling = False  # the wait is over, and Textual has reported the key
            yield message

    def _spelt_out(self, piece: str) -> str:
        if _PASTE_EDGE.fullmatch(piece):
            self._pasting = piece == _PASTE_START
        return piece if self._pasting else _BEFORE_TYPING.sub(_ESC + _AS_ESCAPE_KEY, piece)


def install() -> None:
    """Textual's driver offers no way to choose its parser."""
    from textual.drivers import linux_driver

    vars(linux_driver)["XTermParser"] = EscapeParser

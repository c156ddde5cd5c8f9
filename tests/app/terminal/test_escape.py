import pytest
from textual import constants
from textual._xterm_parser import XTermParser

from delta_tui.terminal.escape import EscapeParser

LONG = "x" * 50


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(constants, "ESCAPE_DELAY", 0)


@pytest.mark.parametrize(
    ("reads", "keys"),
    [
        (["\x1b"], ["escape"]),
        (["\x1b", "h"], ["escape", "h"]),
        (["\x1b", "\r"], ["escape", "enter"]),
        (["\x1bhi"], ["escape", "h", "i"]),
        (["\x1bby"], ["escape", "b", "y"]),
        ([f"\x1b{LONG}"], ["escape", *LONG]),
        (["\x1b\x11"], ["escape", "ctrl+q"]),
        (["\x1b", "\x1b", "a"], ["escape", "escape", "a"]),
        (["\x1b", None, "a"], ["escape", "a"]),
        (["\x1bd"], ["alt+d"]),
        (["\x1bb\x1bb"], ["ctrl+left", "ctrl+left"]),
        (["\x1b", "[A"], ["up"]),
        (["\x1bOP"], ["f1"]),
    ],
)
def test_esc_is_told_from_alt_and_from_sequences(reads, keys):
    parser = EscapeParser()
    found = [m for read in [*reads, None] for m in (parser.feed(read) if read else parser.tick())]
    assert [message.key for message in found] == keys


@pytest.mark.parametrize("start", ["0;;", "32;1;"])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_long_commit_of_an_input_method_arrives_as_text(start, size):
    text = "設定を読み込む: 😀 ok" * 3
    data = f"\x1b[{start}{':'.join(str(ord(character)) for character in text)}u1:2"
    parser = EscapeParser()
    found = [m for at in range(0, len(data), size) for m in parser.feed(data[at : at + size])]
    assert "".join(message.character for message in found) == f"{text}1:2"


def test_a_paste_is_left_alone():
    parser = EscapeParser()
    found = [m for read in ("\x1b[200~a\x1bhi", "\x1b[201~", "\x1bno") for m in parser.feed(read)]
    plain = XTermParser()
    assert found[-4].text == list(plain.feed("\x1b[200~a\x1bhi\x1b[201~"))[-1].text
    assert [message.key for message in found[-3:]] == ["escape", "n", "o"]

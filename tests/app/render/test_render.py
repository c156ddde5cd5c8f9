import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delta_core.base.schema.tool_calls import Edit
from delta_core.events import ToolFinished, Usage
from delta_tui.render.call_preview import draw_last_output, draw_short_diff
from delta_tui.render.diff import compute_hunks
from delta_tui.render.entries import LiveText
from delta_tui.render.lines import fold
from delta_tui.render.markdown import draw_markdown
from delta_tui.widgets.status_line import format_cost

PIECES = ["\n", "\n\n", "```", "py", "- ", "> ", "|", "-|-", "*", "`", "[/]", "&#x202e;", "&#155;"]
PIECES += ["\x1b[2J", "word ", "日本", "\t", "[a](b)", "1. ", "# ", "<b>", "&#10;"]


def plain(lines):
    return [line.plain.rstrip() for line in lines]


@given(st.lists(st.sampled_from(PIECES), max_size=40), st.integers(30, 60))
def test_markdown_is_safe_and_fits_whole_or_streamed(pieces, width):
    live = LiveText(thought=False)
    lines = draw_markdown("".join(pieces), width)
    for piece in pieces:
        live.row.text += piece
        lines += live.row.draw(width)
    assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", "".join(plain(lines)))
    assert all(line.cell_length <= width for line in lines)


@pytest.mark.parametrize("text", ["<div>x</div>", "[a]: b", "__init__.py", "a[0] * b[1] * c"])
def test_markdown_keeps_what_looks_like_markup(text):
    assert plain(draw_markdown(text, 40)) == [text]


def test_endless_emphasis_is_shown_as_it_was_written():
    text = "*" * 3000 + "a" + "*" * 3000
    assert "".join(plain(draw_markdown(text, 40))) == text


def test_markdown_shows_tables_lists_and_addresses():
    text = "| a | b |\n|-|-|\n| one | 2 |\n\n3. [docs](http://example.invalid)\n   - inner"
    assert plain(draw_markdown(text, 40)) == [
        *("a    b", "───  ──", "one  2", ""),
        *("3. docs (http://example.invalid)", "   • inner"),
    ]


@pytest.mark.parametrize("shape", ["w{} ", "w{}\n", "- w{}\n", "w{}\n\n"])
@pytest.mark.parametrize("start", ["", "```python\n"])
def test_a_long_streamed_reply_loses_no_word(start, shape):
    live = LiveText(thought=False)
    text = start + "".join(shape.format(n) for n in range(400))
    for end in range(0, len(text) + 97, 97):
        live.row.text = text[:end]
        lines = live.row.draw(60)
    assert re.findall(r"w\d+", "".join(line.plain.strip() for line in lines)) == [
        f"w{n}" for n in range(400)
    ]


@given(st.text("ab 日e\u0301🙂", max_size=80), st.integers(2, 12))
def test_folding_keeps_every_character(text, width):
    lines = fold(text, width)
    assert "".join(line.plain for line in lines) == text
    assert all(line.cell_length <= width for line in lines)


def test_an_edit_shows_its_lines_by_their_numbers():
    old = "".join(f"{n}\n" for n in range(1, 101))
    (hunk,) = compute_hunks(Edit(path="a", old=old, new=old.replace("50\n", "x\ny\n")))
    assert [(line.kind[0], line.text, line.new or line.old) for line in hunk] == [
        *(("c", "48", 48), ("c", "49", 49), ("r", "50", 50)),
        *(("a", "x", 50), ("a", "y", 51), ("c", "51", 52), ("c", "52", 53)),
    ]


def test_no_price_is_invented():
    assert format_cost(Usage(unpriced_models=["local"])) == "no price"
    assert format_cost(Usage(cost_usd=1.5, unpriced_models=["local"])) == "$1.50+"


def test_a_long_rewrite_shows_some_of_both_sides_and_counts_the_rest():
    edit = Edit(path="a.txt", old="old\n" * 30, new="new\n" * 30)
    lines = [line.plain for line in draw_short_diff(edit, compute_hunks(edit), 60)]
    assert [sum(word in line for line in lines) for word in ("- old", "+ new")] == [5, 5]
    assert "50 more lines" in lines[-1]


def test_output_is_shown_as_a_terminal_would_leave_it():
    output = "10%\r100%\r\n\n[stderr]\n\x1b]0;x\n[exit code 2]"
    finished = ToolFinished(call_id="1", state="failed", output=output, exit_code=2)
    assert [line.plain for line in draw_last_output(finished, 60)] == ["100%", "␛]0;x"]

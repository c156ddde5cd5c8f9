import os
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delta_core.conversation.journal.journal import Journal
from delta_core.errors import DeltaError, UsageError
from delta_core.events import Notice
from tests.support.journals import read_journal

TEXTS = st.lists(st.text() | st.just("caf\udce9"), min_size=1, max_size=5)


def stored(path, texts):
    path.unlink(missing_ok=True)
    with closing(Journal(path)) as writer:
        for text in texts:
            writer.append(Notice(text=text, at=0))
    return path.read_bytes()


@given(texts=TEXTS, data=st.data())
def test_a_journal_cut_anywhere_keeps_its_whole_lines_and_can_go_on(tmp_path, texts, data):
    path = tmp_path / "c.jsonl"
    whole = stored(path, texts)
    size = data.draw(st.integers(0, len(whole)))
    path.write_bytes(whole[:size])
    with closing(Journal(path)) as writer:
        writer.append(Notice(text="next"))
    survivors = texts[: max(0, whole[: size + 1].count(b"\n") - 1)]
    contents = read_journal(path)
    assert ([e.text for e in contents.entries], contents.damaged) == ([*survivors, "next"], 0)


@given(
    texts=TEXTS, junk=st.binary(min_size=1) | st.sampled_from([b"[]", b'{"type":"x"}', b"[" * 9999])
)
def test_junk_between_entries_costs_no_entry(tmp_path, texts, junk):
    path = tmp_path / "c.jsonl"
    header, *lines = stored(path, texts).splitlines(keepends=True)
    path.write_bytes(header + (junk + b"\n").join(lines))
    assert [entry.text for entry in read_journal(path).entries] == texts


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "c.jsonl"
    path.write_text('{"type": "journal", "version": 99}\n{"torn')
    with pytest.raises(UsageError, match="newer Delta"):
        Journal(path)
    assert path.read_text().endswith('{"torn')


def test_a_full_disk_leaves_no_half_line(tmp_path, monkeypatch):
    path, write = tmp_path / "c.jsonl", os.write
    before = stored(path, ["one"])

    def fill_up(descriptor, data):
        write(descriptor, data[:5])
        raise OSError(28, "No space left on device")

    with closing(Journal(path)) as writer, monkeypatch.context() as patch:
        patch.setattr(os, "write", fill_up)
        with pytest.raises(DeltaError, match=r"No space left.*Free some disk space"):
            writer.append(Notice(text="two"))
    assert path.read_bytes() == before
    assert path.stat().st_mode & 0o077 == 0

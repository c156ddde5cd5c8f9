"""Packing makes the state small, and loses nothing."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from delta_core.changes.snapshots.store import Store
from delta_core.conversation.journal import journal, packed_lines
from delta_core.conversation.journal.journal import Journal
from delta_core.errors import DeltaError
from delta_core.events import Notice
from tests.support.journals import read_journal

TEXTS = [f"caf\udce9\r{number} " * 50 for number in range(100)]


def read_texts(path):
    return [entry.text for entry in read_journal(path).entries]


@pytest.fixture
def writer(tmp_path):
    (tmp_path / "conversations").mkdir()
    with closing(Journal(tmp_path / "conversations/c.jsonl")) as writer:
        for text in TEXTS:
            writer.append(Notice(text=text))
        yield writer


def test_a_packed_journal_is_small_keeps_its_time_and_goes_on(writer):
    os.utime(writer.path, (5, 5))
    size = writer.path.stat().st_size
    writer.pack()
    assert writer.path.stat().st_size < size / 10
    assert (writer.path.stat().st_mtime, journal.measure_plain(writer.path)) == (5, 0)
    writer.append(Notice(text="next"))
    writer.pack()
    assert writer.path.read_bytes().count(b"\n") == 2
    writer.append(Notice(text="last"))
    assert read_texts(writer.path) == [*TEXTS, "next", "last"]
    assert writer.path.read_bytes().startswith(b'{"type": "journal", "version": 4}\n')


def test_what_is_appended_during_packing_is_kept(writer, monkeypatch):
    pack = packed_lines.pack
    monkeypatch.setattr(
        packed_lines, "pack", lambda lines: writer.append(Notice(text="meanwhile")) or pack(lines)
    )
    writer.pack()
    assert read_texts(writer.path) == [*TEXTS, "meanwhile"]


def test_a_packing_that_fails_leaves_the_journal_as_it_was(writer, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(DeltaError, match="No space"):
        writer.pack()
    writer.append(Notice(text="next"))
    assert read_texts(writer.path) == [*TEXTS, "next"]


def test_a_damaged_packed_line_is_counted_and_costs_no_other(writer):
    writer.pack()
    writer.append(Notice(text="next"))
    data = writer.path.read_bytes()
    writer.path.write_bytes(data[:200] + data[204:])
    assert (read_texts(writer.path), read_journal(writer.path).damaged) == (["next"], 1)


def test_a_damaged_line_feed_does_not_hide_that_the_next_entry_is_lost(writer):
    writer.pack()
    end = writer.path.stat().st_size
    writer.append(Notice(text="next"))
    data = writer.path.read_bytes()
    writer.path.write_bytes(data[: end - 1] + b"?" + data[end:])
    assert (read_texts(writer.path), read_journal(writer.path).damaged) == (TEXTS, 1)


def test_any_bytes_come_back_from_one_line_that_is_hardly_longer():
    # Random bytes don't compress, so the escapes reach the stream as they are.
    data = random.Random(1).randbytes(20_000) + b"=n=e==\n=\n" + random.Random(2).randbytes(20_000)
    (line,) = packed_lines.pack([data + b"\n"])
    assert line.index(b"\n") == len(line) - 1 < 1.02 * len(data)
    assert b"".join(packed_lines.unpack(line)) == data + b"\n"
    assert packed_lines.unpack(line[:-20] + b"\n") == [line[:-20] + b"\n"]


def test_opening_waits_for_another_delta_that_only_packs(writer, monkeypatch):
    make_lock, waiting = journal.make_upkeep_lock, threading.Event()
    monkeypatch.setattr(journal, "make_upkeep_lock", lambda path: waiting.set() or make_lock(path))
    with ThreadPoolExecutor() as pool:
        with make_lock(writer.path.parent):
            opening = pool.submit(Journal, writer.path)
            assert waiting.wait(60)
            writer.pack()
            writer.close()
        opening.result().close()


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_objects_stay_readable_and_writable_while_they_are_packed(tmp_path, algorithm):
    store, other = Store(tmp_path, algorithm), Store(tmp_path, algorithm)
    base = os.urandom(4000)
    contents = [base + b"%d" % number for number in range(400)]
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [other.write(data) for data in contents])
        while not writing.done():
            store.packs.pack()
    oids = writing.result() + [store.write(b"%d" % number) for number in range(60)]
    store.packs.pack()
    assert list(other.read_all(oids[:400]).values()) == contents
    assert other.has(oids[0]) and not other.has("0" * len(oids[0]))
    (pack,) = store.path.glob("objects/pack/*.pack")
    assert pack.stat().st_size < 50_000 and not list(store.path.glob("objects/??"))
    assert other.write(contents[0]) == oids[0]

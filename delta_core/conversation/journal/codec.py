"""Turns a journal's entries into lines, and its lines back into entries.

The rules and a review's report are large, and every request would repeat them. So rules that are
pinned again, and the report in a result, are stored as a reference to the line that has them.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from delta_core.base.record import Record, as_json
from delta_core.base.secrets import redact
from delta_core.conversation.journal import migrations
from delta_core.conversation.journal.entries import JournalEntry, StandardsPinned, StateEntry
from delta_core.events import Event, Result, Reviewed
from delta_core.review.project import Standards

_TYPE = re.compile(rb'"type": ?"(\w+)"')


class _PinnedAgain(Record):
    """Stands for the earlier `StandardsPinned` with this digest."""

    type: Literal["bar_pinned_again"] = "bar_pinned_again"
    digest: str


class _ResultOfReview(Result):
    """A result whose `review` is the report of the `Reviewed` event with this time."""

    reviewed_at: float


_Stored = Annotated[Event | StateEntry | _PinnedAgain, Field(discriminator="type")]


class Codec:
    """Reads one journal's lines in order, and makes the lines that follow them."""

    def __init__(self) -> None:
        self.damaged = 0
        """How many whole lines could not be read. A torn last line is not counted."""
        self._standards: dict[str, Standards] = {}
        """The standards that the journal holds, by digest."""
        self._review_read: Reviewed | None = None
        self._review_written = ("", 0.0)
        """The digest of the last report that was written, and the time of its event."""

    def read(self, lines: Iterable[bytes], types: Collection[str] = ()) -> Iterator[JournalEntry]:
        """Yields the entries in `lines`. Given `types`, it parses only the lines of those."""
        for line in lines:
            if types and _read_type(line) not in types:
                continue
            if entry := self.parse(line):
                yield entry
            elif line.endswith(b"\n") and line.strip():
                self.damaged += 1

    def parse(self, line: bytes) -> JournalEntry | None:
        """The entry that a line holds. None means that it, or what it refers to, is damaged."""
        entry = validate(line)
        if entry is None:
            return None
        if entry.type == "bar_pinned_again":
            standards = self._standards.get(entry.digest)
            return StandardsPinned(standards=standards, digest=entry.digest) if standards else None
        migrations.upgrade(entry)
        if entry.type == "bar_pinned":
            self._standards[entry.digest] = entry.standards
        elif entry.type == "reviewed":
            self._review_read = entry
        elif entry.type == "result" and not entry.review:
            reviewed = self._review_read
            if reviewed and reviewed.at == json.loads(line).get("reviewed_at"):
                entry.review = reviewed.report
        return entry

    def write(self, entry: JournalEntry, write_line: Callable[[bytes], None]) -> None:
        """Hands the entry's line to `write_line`. If that raises, no later line refers to it."""
        stored = self._shorten(entry)
        write_line(redact(as_json(stored)).encode() + b"\n")
        if isinstance(stored, StandardsPinned):
            self._standards[stored.digest] = stored.standards
        elif isinstance(stored, Reviewed):
            self._review_written = _digest(stored.report), stored.at

    def _shorten(self, entry: JournalEntry) -> Record:
        if isinstance(entry, StandardsPinned):
            digest = _digest(entry.standards)
            if digest in self._standards:
                return _PinnedAgain(digest=digest)
            return entry.model_copy(update={"digest": digest})
        if isinstance(entry, Result) and entry.review:
            digest, reviewed_at = self._review_written
            if digest == _digest(entry.review):
                return _ResultOfReview(**dict(entry.abridged()), reviewed_at=reviewed_at)
        return entry


def validate(line: bytes) -> _Stored | None:
    """What a line holds by itself, with no reference followed. None means that it is damaged."""
    try:
        # The adapter's own `validate_json` wraps this one, and adds a tenth to a long journal.
        stored: _Stored = _adapter().validator.validate_json(line)
        return stored
    except ValueError:
        # Only the standard parser takes the lone surrogates that stand for bytes in a file name.
        with suppress(ValueError, RecursionError):
            return _adapter().validate_python(json.loads(line))
    return None


def _read_type(line: bytes) -> str:
    """An entry's type, which is written before any field that holds text."""
    found = _TYPE.search(line, 0, 80)
    return found[1].decode() if found else ""


def _digest(record: Record) -> str:
    return hashlib.sha256(as_json(record).encode()).hexdigest()[:20]


@cache
def _adapter() -> TypeAdapter[_Stored]:
    return TypeAdapter(_Stored)

"""Recognises edits by their lines, so that they can be followed from one file to another."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from itertools import islice, pairwise

from delta_core.changes.snapshots.content import as_text, without_ident
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import SUBMODULE, Difference, TreeEntry

_WORD = re.compile(r"\w+")
_MOST_WORDS = 40


def read_lines(store: Store, groups: Iterable[Iterable[TreeEntry | None]]) -> "Lines":
    """Reads every version of a file in `groups`, such as both sides of some edits, at once."""
    oids = (entry.oid for group in groups for entry in group if entry and entry.mode != SUBMODULE)
    return Lines(store.read_all(oids), _split_lines)


def _split_lines(text: str) -> Iterable[str]:
    return filter(None, map(str.strip, text.split("\n")))


def _split_line_pairs(text: str) -> Iterable[str]:
    lines = filter(None, map(str.rstrip, text.split("\n")))
    return map("\n".join, pairwise(["", *lines]))


class Lines:
    """The lines of some stored files, without their order, their indentation or blank ones."""

    def __init__(self, blobs: dict[str, bytes], split: Callable[[str], Iterable[str]]) -> None:
        self._blobs, self._split = blobs, split
        self._lines: dict[str, frozenset[str]] = {}

    def pair_up(self) -> "Lines":
        """The same files as pairs of neighbouring lines, in which order and indentation count."""
        return Lines(self._blobs, _split_line_pairs)

    def get(self, entry: TreeEntry | None) -> frozenset[str]:
        """A file's lines. A binary file counts as one line, and a missing one as none."""
        if not entry or entry.oid not in self._blobs:
            return frozenset()
        if entry.oid not in self._lines:
            text = as_text(without_ident(self._blobs[entry.oid]))
            self._lines[entry.oid] = frozenset([entry.oid] if text is None else self._split(text))
        return self._lines[entry.oid]

    def find_added(self, old: TreeEntry | None, new: TreeEntry | None) -> frozenset[str]:
        """The lines that `new` has and `old` lacks."""
        return self.get(new) - self.get(old)


class AgentLines:
    """The lines that the agent has written in a change. Nothing is read until it is needed."""

    def __init__(
        self, store: Store, list_edits: Callable[[], tuple[list[Difference], list[Difference]]]
    ) -> None:
        """`list_edits` returns every edit of the agent's, and what the files still hold of them."""
        self._store = store
        self._list_edits = cache(list_edits)

    @cached_property
    def _written(self) -> set[str]:
        return self._read_added(self._list_edits()[0])

    @cached_property
    def _missing(self) -> set[str]:
        return self._written - self._read_added(self._list_edits()[1])

    def _read_added(self, edits: list[Difference]) -> set[str]:
        lines = read_lines(self._store, edits)
        return {line for edit in edits for line in _reduce_to_words(lines.find_added(*edit))}

    def find_carriers(self, edits: Mapping[str, Difference]) -> set[str]:
        """The paths where somebody else's edit moves or copies lines of the agent's.

        One line that has left the agent's files shows a move. Two people often write the same
        line, so a copy takes half of the edit's lines.
        """
        if not (edits and self._written):
            return set()
        lines = read_lines(self._store, edits.values())
        carriers = set()
        for path, edit in edits.items():
            added = _reduce_to_words(lines.find_added(*edit))
            is_copy = added and 2 * len(added & self._written) >= len(added)
            if is_copy or (self._missing and any(map(self._continues_missing_line, added))):
                carriers.add(path)
        return carriers

    def find_sharing(self, edits: Mapping[str, Difference]) -> set[str]:
        """The paths where somebody else's edit adds any line that the agent has written."""
        lines = read_lines(self._store, edits.values())
        added = {path: _reduce_to_words(lines.find_added(*edit)) for path, edit in edits.items()}
        return {path for path in added if added[path] & self._written}

    def _continues_missing_line(self, line: str) -> bool:
        """Whether a line is one that left the agent's files, perhaps with a comment added."""
        ends = (space.start() for space in islice(re.finditer(" ", line), 1, _MOST_WORDS))
        return line in self._missing or any(line[:end] in self._missing for end in ends)


def _reduce_to_words(lines: frozenset[str]) -> frozenset[str]:
    """Each line's words, which a formatter leaves alone. A line such as `}` could be anybody's."""
    return frozenset(" ".join(_WORD.findall(line)) for line in lines) - {""}

"""Recognises edits by their lines, so that they can be followed from one file to another."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from itertools import islice

from delta_core.workspace.content import as_text, without_ident
from delta_core.workspace.store import Store
from delta_core.workspace.trees import SUBMODULE, TreeEntry

FileEdit = tuple[TreeEntry | None, TreeEntry | None]
"""A file before and after an edit. None means that it is absent."""

_WORD = re.compile(r"\w+")
_MOST_WORDS = 40


def read_lines(store: Store, entries: Iterable[TreeEntry | None]) -> "Lines":
    """Reads several versions of files at once."""
    oids = (entry.oid for entry in entries if entry and entry.mode != SUBMODULE)
    return Lines(store.read_all(oids))


class Lines:
    """The lines of some stored files, without their order, their indentation or blank ones."""

    def __init__(self, blobs: dict[str, bytes]) -> None:
        self._lines: dict[str, frozenset[str]] = {}
        for oid, data in blobs.items():
            text = as_text(without_ident(data))
            found = [oid] if text is None else map(str.strip, text.split("\n"))
            self._lines[oid] = frozenset(found) - {""}

    def get(self, entry: TreeEntry | None) -> frozenset[str]:
        """A file's lines. A binary file counts as one line, and a missing one as none."""
        return self._lines.get(entry.oid, frozenset()) if entry else frozenset()

    def find_added(self, old: TreeEntry | None, new: TreeEntry | None) -> frozenset[str]:
        """The lines that `new` has and `old` lacks."""
        return self.get(new) - self.get(old)


class AgentLines:
    """The lines that the agent has written in a change. Nothing is read until it is needed."""

    def __init__(
        self, store: Store, list_edits: Callable[[], tuple[list[FileEdit], list[FileEdit]]]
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

    def _read_added(self, edits: list[FileEdit]) -> set[str]:
        lines = read_lines(self._store, (side for edit in edits for side in edit))
        return {line for edit in edits for line in _reduce_to_words(lines.find_added(*edit))}

    def find_carriers(self, edits: Mapping[str, FileEdit]) -> set[str]:
        """The paths where somebody else's edit moves or copies lines of the agent's.

        One line that has left the agent's files shows a move. Two people often write the same
        line, so a copy takes half of the edit's lines.
        """
        if not (edits and self._written):
            return set()
        lines = read_lines(self._store, (side for edit in edits.values() for side in edit))
        carriers = set()
        for path, edit in edits.items():
            added = _reduce_to_words(lines.find_added(*edit))
            is_copy = added and 2 * len(added & self._written) >= len(added)
            if is_copy or (self._missing and any(map(self._continues_missing_line, added))):
                carriers.add(path)
        return carriers

    def _continues_missing_line(self, line: str) -> bool:
        """Whether a line is one that left the agent's files, perhaps with a comment added."""
        ends = (space.start() for space in islice(re.finditer(" ", line), 1, _MOST_WORDS))
        return line in self._missing or any(line[:end] in self._missing for end in ends)


def _reduce_to_words(lines: frozenset[str]) -> frozenset[str]:
    """Each line's words, which a formatter leaves alone. A line such as `}` could be anybody's."""
    return frozenset(" ".join(_WORD.findall(line)) for line in lines) - {""}

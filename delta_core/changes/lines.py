"""Compares versions of files by their lines."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import chain, pairwise

from delta_core.changes.details import TrackerDetails
from delta_core.changes.snapshots.content import as_text, without_ident
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import SUBMODULE, Difference, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import Edit, Timeline
from delta_core.changes.tracker_state import TrackerState

_WORD = re.compile(r"\w+")


def read_lines(store: Store, groups: Iterable[Iterable[TreeEntry | None]]) -> "Lines":
    """Reads every version of a file in `groups`, such as both sides of some edits, at once."""
    oids = []
    for entry in chain.from_iterable(groups):
        if entry and entry.mode != SUBMODULE:
            oids.append(entry.oid)
    return Lines(store.read_all(oids), _split_lines)


def read_difference(edit: Edit) -> Difference:
    """An edit on the timeline, as two entries of trees."""
    old = TreeEntry(*edit.old) if edit.old else None
    new = TreeEntry(*edit.new) if edit.new else None
    return Difference(old, new)


def select_stored(store: Store, edits: list[Edit]) -> list[Edit]:
    """The edits whose versions are both still there. `delta clean` may have deleted them."""
    oids: set[str] = set()
    for edit in edits:
        oids.update(_list_object_ids(edit))
    missing = store.find_missing(oids)
    stored = []
    for edit in edits:
        if missing.isdisjoint(_list_object_ids(edit)):
            stored.append(edit)
    return stored


def _list_object_ids(edit: Edit) -> list[str]:
    return [side.oid for side in read_difference(edit) if side]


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
            lines = [entry.oid] if text is None else self._split(text)
            self._lines[entry.oid] = frozenset(lines)
        return self._lines[entry.oid]

    def find_added(self, old: TreeEntry | None, new: TreeEntry | None) -> frozenset[str]:
        """The lines that `new` has and `old` lacks."""
        return self.get(new) - self.get(old)


class AgentLines:
    """The lines that the agent has written in a change. Nothing is read until it is needed.

    The project's own files never go by this. It is for places where nearly all work is someone
    else's: other worktrees, and the user's commits after they have thrown the agent's work away.
    """

    def __init__(
        self, workspace: Workspace, timeline: Timeline, state: TrackerState, details: TrackerDetails
    ) -> None:
        self._trees, self._store, self._timeline = workspace.trees, workspace.store, timeline
        self._state = state
        self._uncertain = set(details.uncertain)
        self._commits = list(details.commits)

    @cached_property
    def _written(self) -> dict[str, set[str]]:
        """The lines by the path of the file in which they were written."""
        state, recorded = self._state, list[Edit]()
        for row in self._timeline.read_since(state.began_ns):
            if row.state and row.state.began_ns == state.began_ns:
                recorded += row.edits
        edits = []
        for stored in select_stored(self._store, recorded):
            edits.append((stored.path, read_difference(stored)))
        # The timeline forgets its oldest rows, and has none from before release 0.3.
        for path, edit in self._trees.compare(state.base.tree, state.last.tree).items():
            if path not in self._uncertain:
                edits.append((path, edit))
        for commit in self._commits:
            edits += self._trees.compare(commit.before, commit.after).items()
        lines = read_lines(self._store, (edit for _, edit in edits))
        written: dict[str, set[str]] = {}
        for path, edit in edits:
            written.setdefault(path, set()).update(_reduce_to_words(lines.find_added(*edit)))
        return written

    def find_in(self, edits: Mapping[str, Difference]) -> set[str]:
        """The paths where somebody else's edit adds lines of the agent's.

        In the file where the agent wrote it, one line is enough. Two people often write the same
        line, so elsewhere it takes half of the edit's lines, or half of the agent's.
        """
        if not edits:
            return set()
        everywhere = set[str]().union(*self._written.values())
        lines = read_lines(self._store, edits.values())
        found = set()
        for path, edit in edits.items():
            added = _reduce_to_words(lines.find_added(*edit))
            shared = added & everywhere
            is_copy = shared and 2 * len(shared) >= min(len(added), len(everywhere))
            if is_copy or not added.isdisjoint(self._written.get(path, ())):
                found.add(path)
        return found


def _reduce_to_words(lines: frozenset[str]) -> frozenset[str]:
    """Each line's words, which a formatter leaves alone. A line such as `}` could be anybody's."""
    return frozenset(" ".join(_WORD.findall(line)) for line in lines) - {""}

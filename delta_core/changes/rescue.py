"""Keeps a plain copy of each uncommitted edit of the user's that a step destroyed."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from delta_core.base.git.file_names import is_outside
from delta_core.changes.copies import locate_copy, write_copies
from delta_core.changes.details import RescuedFile, TrackerDetails
from delta_core.changes.lines import Lines, read_difference, read_lines, select_stored
from delta_core.changes.snapshots.conversions import find_converted, find_untouched, resolve_tree
from delta_core.changes.snapshots.disk import is_unstored
from delta_core.changes.snapshots.trees import Difference, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import Edit, Timeline
from delta_core.errors import DeltaError

_MOST_SEARCHES = 20
# An older edit of an agent's is taken for the user's, which costs only a needless copy.
_MOST_ROWS = 200


def find_edited_converted_files(
    workspace: Workspace, head: str | None, paths: list[str]
) -> set[str]:
    """The files with a git filter that are not as git checked them out."""
    repository = workspace.repository
    if not repository:
        return set()
    # Asking about every file is slow in a large project, and needless without attributes.
    has_attributes = any(path.endswith(".gitattributes") for path in paths)
    has_attributes |= (repository.common_dir / "info/attributes").exists()
    if not (has_attributes and (converted := find_converted(repository, paths))):
        return set()
    committed = workspace.trees.leaves(resolve_tree(workspace.trees, repository, head))
    oids = {path: committed[path].oid for path in converted if path in committed}
    return converted - find_untouched(repository, oids)


def list_proven_edits(
    timeline: Timeline, paths: Collection[str], conversation: str | None = None
) -> list[Edit]:
    """The edits of these files that a conversation's agent is known to have made, oldest first.

    If `conversation` is None, the edits of every conversation's agent are listed.
    """
    # Each path is one more search through the timeline.
    texts = paths if len(paths) <= _MOST_SEARCHES else ["edits"]
    proven = []
    for row in timeline.search(*texts, most=_MOST_ROWS):
        if conversation not in (None, row.conversation):
            continue
        for edit in row.edits:
            if edit.path in paths and edit.proof in ("edit tool", "command"):
                proven.append(edit)
    return proven


class _Draft(NamedTuple):
    """A version of a file that no commit has, and the committed one that it differs from."""

    path: str
    committed: TreeEntry | None
    version: TreeEntry


class Rescuer:
    """Looks for the user's lines in `found`, which a step of `conversation`'s agent changed.

    A line is the user's if it is not committed, and no agent is known to have written it.
    """

    def __init__(
        self,
        workspace: Workspace,
        details: TrackerDetails,
        timeline: Timeline,
        found: Mapping[str, Difference],
        conversation: str,
    ) -> None:
        self._workspace, self._details, self._timeline = workspace, details, timeline
        self._found, self._conversation = found, conversation
        self._now = {path: edit.new for path, edit in found.items() if edit.new}
        self._by_agents: dict[str, list[Difference]] = defaultdict(list)
        self._by_own_agent: dict[str, list[Difference]] = defaultdict(list)
        self._commits: dict[str, str] = {}
        """The tree of each commit that was looked up."""

    def rescue(
        self,
        heads: Mapping[str, str | None],
        doubtful: Collection[str],
        stashed: Mapping[str, Difference],
    ) -> set[str]:
        """Adds copies to the details, and returns the paths to which others' lines were moved.

        Others are the user and other conversations' agents. `heads` has the commit that keeps each
        checkout's older work, by its folder, and `stashed` is what stashes held that the step
        removed. In a `doubtful` file the user may have made the edit, so only a total loss counts.
        """
        drafts = []
        for path, (old, new) in stashed.items():
            if new:
                drafts.append(_Draft(path, old, new))
        drafts += self._list_drafts(heads)
        if not drafts:
            return set()
        store, paths = self._workspace.store, {draft.path for draft in drafts}
        for edit in select_stored(store, list_proven_edits(self._timeline, paths)):
            self._by_agents[edit.path].append(read_difference(edit))
        own_edits = list_proven_edits(self._timeline, paths, self._conversation)
        for edit in select_stored(store, own_edits):
            self._by_own_agent[edit.path].append(read_difference(edit))
        self._now = self._workspace.scanner.disk.entries(stashed) | self._now
        copied = [file.entry for file in self._details.rescued if file.path in paths]
        edits = chain(self._found.values(), *self._by_agents.values())
        versions = ((draft.committed, draft.version) for draft in drafts)
        lines = read_lines(store, [*edits, *versions, copied, self._now.values()])
        lost, moved = self._find_lost(lines, drafts, doubtful)
        # An edit that only indents, reorders or repeats lines shows in pairs of lines. Any nearby
        # edit breaks some of those, so only a total loss counts there too.
        rearranged = []
        for draft in drafts:
            added, removed = self._find_users_lines(lines, draft)
            if not added and not removed:
                rearranged.append(draft)
        if rearranged:
            lost += self._find_lost(lines.pair_up(), rearranged, paths)[0]
        self._keep([(draft.path, draft.version) for draft in lost])
        return moved

    def _find_lost(
        self, lines: Lines, drafts: list[_Draft], only_if_total: Collection[str]
    ) -> tuple[list[_Draft], set[str]]:
        """The drafts that need a copy, and the paths that gained others' lines from one."""
        gained = {path: lines.find_added(*edit) for path, edit in self._found.items()}
        anywhere = frozenset().union(*gained.values())
        lost, moved = [], set[str]()
        for draft in drafts:
            added, removed = self._find_users_lines(lines, draft)
            now = lines.get(self._now.get(draft.path))
            gone, restored = added - now, removed & now
            by_others = lines.find_added(draft.committed, draft.version)
            for own_edit in self._by_own_agent[draft.path]:
                by_others -= lines.find_added(*own_edit)
            moved |= (by_others - now) & anywhere
            if draft.path in only_if_total and (gone, restored) != (added, removed):
                continue
            gone -= anywhere
            if (gone or restored) and not self._has_copy(lines, draft.path, gone, restored):
                lost.append(draft)
        destinations = set()
        for path, new_lines in gained.items():
            if not moved.isdisjoint(new_lines):
                destinations.add(path)
        return lost, destinations

    def _has_copy(
        self, lines: Lines, path: str, gone: frozenset[str], restored: frozenset[str]
    ) -> bool:
        """Whether a rescued copy of the file has all `gone` lines, and no `restored` one."""
        for file in self._details.rescued:
            if file.path == path:
                copied = lines.get(file.entry)
                if gone <= copied and restored.isdisjoint(copied):
                    return True
        return False

    def _find_users_lines(
        self, lines: Lines, draft: _Draft
    ) -> tuple[frozenset[str], frozenset[str]]:
        """The lines that the user added to the committed file, and those that they removed."""
        added = lines.find_added(draft.committed, draft.version)
        removed = lines.find_added(draft.version, draft.committed)
        for old, new in self._by_agents[draft.path]:
            added -= lines.find_added(old, new)
            removed -= lines.find_added(new, old)
        return added, removed

    def _list_drafts(self, heads: Mapping[str, str | None]) -> list[_Draft]:
        """What the changed files were before the step, where that differed from their commit."""
        repository, edited = self._workspace.repository, self._details.edited_by_user
        drafts = []
        for path, (old, _) in self._found.items():
            if not (old and old.is_file):
                continue
            folder = max(filter(path.startswith, heads), key=len)
            name = path.removeprefix(folder)
            commit = None if is_outside(name) else heads[folder]
            committed = self._find_committed(commit, name) if commit else None
            # With no commit to compare with, only an edit that Delta saw is known to be one.
            if (commit or path in edited) and not (committed and committed.oid == old.oid):
                drafts.append(_Draft(path, committed, old))
        # A file with a filter always differs from its commit.
        inside = []
        for draft in drafts:
            if draft.committed and not is_outside(draft.path):
                inside.append(draft.path)
        clean = find_converted(repository, inside) - edited if repository else set()
        return [draft for draft in drafts if draft.path not in clean]

    def _find_committed(self, commit: str, path: str) -> TreeEntry | None:
        trees = self._workspace.trees
        # The step may have deleted the repository that had the commit.
        with suppress(DeltaError):
            if commit not in self._commits:
                self._commits[commit] = trees.store.empty_tree
                self._commits[commit] = trees.peel(commit)
            return trees.leaf(self._commits[commit], path)
        return None

    def _keep(self, files: list[tuple[str, TreeEntry]]) -> None:
        """Makes a plain copy of each of these versions, and lists the copies in the details."""
        store = self._workspace.store
        files = [(path, entry) for path, entry in files if not is_unstored(store, entry)]
        # A stash and the working file can both have lost a version of one path.
        while files:
            batch = dict(files)
            folder = write_copies(self._workspace, "rescued", batch)
            for path, entry in batch.items():
                place = str(locate_copy(folder, path))
                self._details.rescued.append(RescuedFile(path=path, entry=entry, place=place))
            files = [(path, entry) for path, entry in files if batch[path] != entry]

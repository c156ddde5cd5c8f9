"""Keeps a plain copy of each uncommitted edit of the user's that a step destroyed."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from delta_core.changes.copies import locate_copy, write_copies
from delta_core.changes.edit_log import LoggedEdit
from delta_core.changes.lines import FileEdit, Lines, read_lines
from delta_core.changes.tracker_state import RescuedFile, TrackerDetails
from delta_core.errors import DeltaError
from delta_core.workspace.conversions import find_converted, find_untouched, resolve_tree
from delta_core.workspace.disk import UNSTORED
from delta_core.workspace.trees import Difference, TreeEntry
from delta_core.workspace.workspace import Workspace


def find_edited_converted_files(
    workspace: Workspace, head: str | None, paths: list[str]
) -> set[str]:
    """The files with a git filter that are not as git checked them out."""
    repository = workspace.repository
    if not repository:
        return set()
    # Asking about every file is slow in a large project, and needless without attributes.
    has_attributes = (repository.common_dir / "info/attributes").exists() or any(
        path.endswith(".gitattributes") for path in paths
    )
    if not (has_attributes and (converted := find_converted(repository, paths))):
        return set()
    committed = workspace.trees.leaves(resolve_tree(workspace.trees, repository, head))
    oids = {path: committed[path].oid for path in converted if path in committed}
    return converted - find_untouched(repository, oids)


class Rescuer:
    """Looks for the user's lines in what one step changed.

    A line is the user's if it is not committed, and no agent is known to have written it.
    """

    def __init__(
        self, workspace: Workspace, details: TrackerDetails, log: Sequence[LoggedEdit]
    ) -> None:
        self._workspace = workspace
        self._details = details
        self._log = log
        self._commits: dict[str, str] = {}
        """The tree of each commit that was looked up."""

    def rescue(
        self,
        found: Mapping[str, Difference],
        head: str | None,
        doubtful: Collection[str],
        stashed: Mapping[str, FileEdit],
    ) -> set[str]:
        """Adds copies to the details, and returns the paths to which the user's lines were moved.

        `head` is HEAD before the step, and `stashed` is what stashes held that the step removed.
        In a `doubtful` file the user may have made the edit, so only a total loss counts.
        """
        at_risk = [(path, *edit) for path, edit in stashed.items() if edit[1]]
        at_risk += self._list_uncommitted(found, head)
        if not at_risk:
            return set()
        store, paths = self._workspace.store, {path for path, _, _ in at_risk}
        by_agents: dict[str, list[FileEdit]] = {path: [] for path in paths}
        for edit in self._log:
            if edit.path in paths and edit.proof != "none" and edit.is_stored(store):
                by_agents[edit.path].append((edit.old, edit.new))
        now = self._workspace.scanner.disk.entries(stashed)
        now |= {path: d.new for path, d in found.items() if d.new}
        pairs = [(d.old, d.new) for d in found.values()] + [pair[1:] for pair in at_risk]
        pairs += [edit for edits in by_agents.values() for edit in edits]
        copied = [file for file in self._details.rescued if file.path in paths]
        entries = [side for pair in pairs for side in pair] + [file.entry for file in copied]
        lines = read_lines(store, [*entries, *now.values()])
        gained = {path: lines.find_added(d.old, d.new) for path, d in found.items()}
        anywhere = frozenset().union(*gained.values())
        lost_files: list[tuple[str, TreeEntry]] = []
        moved: set[str] = set()
        for path, committed, version in at_risk:
            added, removed = _find_users_lines(lines, committed, version, by_agents[path])
            gone, restored = added - lines.get(now.get(path)), removed & lines.get(now.get(path))
            moved |= gone & anywhere
            if path in doubtful and (gone, restored) != (added, removed):
                continue
            gone -= anywhere
            earlier = [lines.get(file.entry) for file in copied if file.path == path]
            is_copied = any(gone <= kept and not restored & kept for kept in earlier)
            if version and (gone or restored) and not is_copied:
                lost_files.append((path, version))
        self._keep(lost_files)
        return {path for path, new in gained.items() if not moved.isdisjoint(new)}

    def _list_uncommitted(
        self, found: Mapping[str, Difference], head: str | None
    ) -> list[tuple[str, TreeEntry | None, TreeEntry | None]]:
        """Each changed file that differed from its commit, with that version and the former one."""
        repository, edited = self._workspace.repository, self._details.edited_by_user
        heads = {f"{path}/": commit for path, commit in self._details.submodules.items()}
        files = []
        for path, (old, _, _) in found.items():
            if not (old and old.is_file):
                continue
            folder = max(filter(path.startswith, heads), key=len, default="")
            commit = heads[folder] if folder else None if path.startswith("../") else head
            committed = self._find_committed(commit, path.removeprefix(folder))
            # With no commit to compare with, only an edit that Delta saw is known to be one.
            if (commit or path in edited) and not (committed and committed.oid == old.oid):
                files.append((path, committed, old))
        # A file with a filter always differs from its commit.
        inside = [p for p, committed, _ in files if committed and not p.startswith("../")]
        clean = find_converted(repository, inside) - edited if repository else set()
        return [file for file in files if file[0] not in clean]

    def _find_committed(self, commit: str | None, path: str) -> TreeEntry | None:
        trees = self._workspace.trees
        # The step may have deleted the repository that had the commit.
        with suppress(DeltaError):
            if commit and commit not in self._commits:
                self._commits[commit] = trees.store.empty_tree
                self._commits[commit] = trees.peel(commit)
            return trees.leaf(self._commits[commit], path) if commit else None
        return None

    def _keep(self, files: list[tuple[str, TreeEntry]]) -> None:
        read = self._workspace.store.read
        files = [file for file in files if not read(file[1].oid).startswith(UNSTORED)]
        # A stash and the working file can both have lost a version of one path.
        while files:
            batch = dict(files)
            folder = write_copies(self._workspace, "rescued", batch)
            self._details.rescued += [
                RescuedFile(path=path, entry=entry, place=str(locate_copy(folder, path)))
                for path, entry in batch.items()
            ]
            files = [(path, entry) for path, entry in files if batch[path] != entry]


def _find_users_lines(
    lines: Lines, committed: TreeEntry | None, version: TreeEntry | None, by_agents: list[FileEdit]
) -> tuple[frozenset[str], frozenset[str]]:
    """The lines that the user added to a committed file, and those that they removed from it."""
    added, removed = lines.find_added(committed, version), lines.find_added(version, committed)
    for old, new in by_agents:
        added, removed = added - lines.find_added(old, new), removed - lines.find_added(new, old)
    return added, removed

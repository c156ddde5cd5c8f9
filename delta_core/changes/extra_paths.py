"""Follows the agent beyond the project's own listing: into other checkouts, by link or by name.

What lies outside the project is kept in the same snapshot, under a path that starts with `../`.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from delta_core.base.folder_names import TOOL_FOLDERS
from delta_core.base.git import file_names
from delta_core.base.git.file_names import is_outside
from delta_core.base.git.listing import list_files
from delta_core.changes.details import TrackerDetails
from delta_core.changes.places import RepositoryFinder, read_command, relate
from delta_core.changes.snapshots import disk, limits
from delta_core.changes.snapshots.content import is_code
from delta_core.changes.snapshots.conversions import resolve_tree
from delta_core.changes.snapshots.protected_files import ProtectedFiles
from delta_core.changes.snapshots.scanner import InnerHead, Scan
from delta_core.changes.snapshots.trees import FOLDER, Difference, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import Timeline
from delta_core.changes.tracker_state import Intent
from delta_core.errors import DeltaError

_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages", "node_modules"})


class ExtraPaths:
    """Decides which further places a change follows, and keeps that in its details."""

    def __init__(self, workspace: Workspace, details: TrackerDetails) -> None:
        self._workspace = workspace
        self._root = workspace.root
        self._details = details
        self.ignored_in_worktrees: dict[str, list[str]] = {}
        """What git ignores in each worktree that this object scanned, by its folder."""
        self._ignored_in_repositories: dict[str, list[str]] = {}

    def scan_worktrees(self, scan: Scan, *, follow_new: bool) -> None:
        """Adds the followed worktrees to `scan`. `follow_new` follows any that just appeared."""
        details, repository = self._details, self._workspace.repository
        present = repository.other_worktrees() if repository else {}
        followed = {}
        for git_dir, path in self._locate_worktrees(present).items():
            is_new = git_dir not in details.worktrees
            if git_dir in details.followed_worktrees or (follow_new and is_new):
                followed[git_dir] = path
        details.followed_worktrees = followed
        # A command may enter a worktree in the very line that makes it.
        self._forget_entered(details.list_worktree_folders())
        details.worktrees = [git_dir for git_dir in present if git_dir not in followed]
        added = {}
        for path in followed.values():
            if path not in scan.heads:
                added[path] = self._scan_checkout(path, scan)
        scan.snapshot.tree = self._workspace.trees.patch(scan.snapshot.tree, added)

    def scan_repositories(self, scan: Scan, *, follow_new: bool) -> None:
        """Adds the followed repositories to `scan`. `follow_new` follows any that just appeared."""
        details, entries = self._details, {}
        if follow_new:
            for path in self._list_unlisted_repositories(details.entered, scan):
                details.other_repositories.setdefault(path, True)
        for path in list(details.other_repositories):
            if not os.path.isdir(self._on_disk(path)):
                del details.other_repositories[path]
            elif entry := self._scan_repository(path, scan):
                entries[path] = entry
            else:
                details.unreadable.add(f"{path}/")
        self._forget_entered({f"{path}/" for path in details.other_repositories})
        scan.snapshot.tree = self._workspace.trees.patch(scan.snapshot.tree, entries)

    def _forget_entered(self, followed: set[str]) -> None:
        """Drops from `details.entered` the folders that lie in one of the `followed` ones."""
        unfollowed = set()
        for folder in self._details.entered:
            if not file_names.is_covered(folder, followed):
                unfollowed.add(folder)
        self._details.entered = unfollowed

    def _list_repositories(self, paths: Iterable[str]) -> list[str]:
        """The other repositories that hold these paths, except one that holds the project too."""
        finder = RepositoryFinder(self._workspace)
        tops = set()
        for path in paths:
            place = f"{path}/" if os.path.isdir(self._on_disk(path)) else path
            top = finder.find_top(place)
            if top and not self._root.is_relative_to(top):
                tops.add(top)
        repositories = []
        for path in relate(self._root, tops):
            if TOOL_FOLDERS.isdisjoint(path.split("/")):
                repositories.append(path)
        return sorted(repositories)

    def _list_unlisted_repositories(self, paths: Iterable[str], scan: Scan) -> list[str]:
        """The repositories that hold `paths` and that `scan` lacks, being outside or ignored."""
        ignored, found = set(scan.ignored), []
        for path in self._list_repositories(paths):
            is_unlisted = is_outside(path) or file_names.is_covered(f"{path}/", ignored)
            if is_unlisted and path not in scan.heads:
                found.append(path)
        return found

    def _scan_repository(self, path: str, scan: Scan) -> TreeEntry | None:
        """Snapshots another repository. Returns None if it can't be read, or holds too much."""
        try:
            entry = self._scan_checkout(path, scan)
        except DeltaError:
            return None
        self._details.unreadable.discard(f"{path}/")
        # The project's ignore rules say nothing about another repository's files.
        ignored = self.ignored_in_worktrees.pop(f"{path}/")
        self._ignored_in_repositories[f"{path}/"] = ignored
        scanner = self._workspace.scanner.open_nested(path)
        standards = scanner.disk.entries(ProtectedFiles(scanner.root).files(ignored))
        return TreeEntry(FOLDER, self._workspace.trees.patch(entry.oid, standards))

    def _enter_repositories(
        self, paths: Sequence[str], folders: Sequence[str], scan: Scan
    ) -> dict[str, TreeEntry]:
        """Follows the other repositories that hold any of `paths`. The call runs in `folders`."""
        details, entries = self._details, {}
        for path in self._list_unlisted_repositories(paths, scan):
            if entry := self._scan_repository(path, scan):
                details.other_repositories.setdefault(path, False)
                entries[path] = entry
            elif path in self._list_repositories(folders):
                details.unreadable.add(f"{path}/")
        for path in self._list_repositories(paths):
            Timeline(Path(self._on_disk(path)).resolve()).leave_visitor(self._root)
        return entries

    def list_ignored(self) -> list[str]:
        """What git ignores in the checkouts that this object scanned, from the project's root."""
        paths: list[str] = []
        for folder, listing in (self.ignored_in_worktrees | self._ignored_in_repositories).items():
            paths += [folder + path for path in listing]
        return paths

    def _locate_worktrees(self, folders: Mapping[str, Path | None]) -> dict[str, str]:
        """Path of each of these worktrees from the project's root, by its git folder."""
        paths = {}
        for git_dir, folder in folders.items():
            # The files of a worktree that holds the project would be followed twice.
            if folder and not self._root.is_relative_to(folder):
                for path in relate(self._root, [folder]):
                    paths[git_dir] = path
        return paths

    def _scan_checkout(self, path: str, scan: Scan) -> TreeEntry:
        scanner = self._workspace.scanner.open_nested(path)
        inner = scanner.scan(ignored=True)
        self.ignored_in_worktrees[f"{path}/"] = inner.ignored
        for name, head in inner.heads.items():
            scan.heads[f"{path}/{name}"] = head
        if scanner.repository and inner.snapshot.head:
            scan.heads[path] = InnerHead(scanner.repository, inner.snapshot.head, False)
        return TreeEntry(FOLDER, inner.snapshot.tree)

    def list_edits_in_other_worktrees(
        self, since_ns: int
    ) -> Iterator[tuple[str, dict[str, Difference]]]:
        """The folder of each worktree that is not followed, with its recent uncommitted edits."""
        trees = self._workspace.trees
        for path in filter(is_outside, self._list_unfollowed_worktrees().values()):
            scanner = self._workspace.scanner.open_nested(path)
            try:
                now = scanner.scan().snapshot
            except DeltaError:
                self._details.unseen[f"{path}/"] = "a worktree that could not be read"
                continue
            found = trees.compare(resolve_tree(trees, scanner.repository, now.head), now.tree)
            recent = {}
            for name, status in disk.stat_paths(scanner.root, found):
                if status and status.st_ctime_ns >= since_ns:
                    recent[f"{path}/{name}"] = found[name]
            yield f"{path}/", recent

    def _list_unfollowed_worktrees(self) -> dict[str, str]:
        """Path of each worktree that the change does not follow, by its git folder."""
        if not (repository := self._workspace.repository):
            return {}
        paths = self._locate_worktrees(repository.other_worktrees())
        unfollowed = self._details.worktrees
        return {git_dir: path for git_dir, path in paths.items() if git_dir in unfollowed}

    def list_linked_files(self) -> dict[str, list[str]]:
        """The files outside the project that its symbolic links lead to, by each link's target."""
        found = {}
        for target in dict.fromkeys(relate(self._root, map(self._on_disk, self._details.links))):
            place = os.path.realpath(self._on_disk(target))
            if not is_outside(target) or self._root.is_relative_to(place):
                continue
            if not os.path.isdir(place):
                found[target] = [target]
            elif (files := self._list_folder(place)) is not None:
                found[target] = files
            else:
                self._details.unseen[f"{target}/"] = "a linked folder that is too large"
        return found

    def _list_folder(self, folder: str) -> list[str] | None:
        """The files in a linked folder, or None if it holds more than a change may follow."""
        listing = list_files(folder, folder, lambda path, _: Path(path).name in TOOL_FOLDERS)
        found = islice(listing, limits.MAX_LINKED_FILES + 1)
        paths = [file_names.from_disk(self._root, path) for path in found]
        size = 0
        for _, status in disk.stat_paths(self._root, paths):
            if status:
                size += status.st_size
        fits = len(paths) <= limits.MAX_LINKED_FILES and size <= limits.MAX_LINKED_BYTES
        return paths if fits else None

    def prepare(self, intent: Intent, scan: Scan) -> dict[str, TreeEntry]:
        """Starts to follow what a call is about to touch, and returns it as it is now."""
        details = self._details
        folders, named = read_command(self._workspace, intent)
        writes = relate(self._root, intent.writes)
        code = []
        for path in named:
            if is_code(path) and not _is_installed_elsewhere(path):
                code.append(path)
        details.written.update(writes)
        for path in intent.writes:
            if not relate(self._root, [path]):
                details.unseen[os.path.relpath(self._root / path, self._root)] = "git's own file"
        details.named.update(code)
        entries = self._enter_worktrees([*writes, *folders, *named], scan)
        entries |= self._enter_repositories([*writes, *folders, *named], folders, scan)
        for folder in folders:
            if is_outside(folder):
                details.entered.add(f"{folder}/")
        files = [*writes, *filter(is_outside, code)]
        return entries | self._workspace.scanner.disk.entries(files)

    def _enter_worktrees(self, paths: Sequence[str], scan: Scan) -> dict[str, TreeEntry]:
        """Follows the worktrees, older than the change, that hold any of `paths`."""
        details, entries = self._details, {}
        for git_dir, path in self._list_unfollowed_worktrees().items():
            if any(f"{named}/".startswith(f"{path}/") for named in paths):
                details.worktrees.remove(git_dir)
                details.followed_worktrees[git_dir] = path
                entries[path] = self._scan_checkout(path, scan)
        return entries

    def _on_disk(self, path: str) -> str:
        return file_names.on_disk(self._root, path)


def _is_installed_elsewhere(path: str) -> bool:
    """Whether a path is in a package outside the project, which its installer may replace."""
    return is_outside(path) and not _PACKAGE_FOLDERS.isdisjoint(path.split("/"))

"""The project's files and repository, as the rest of Delta sees them."""

import asyncio
import posixpath
from collections.abc import Callable
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.git.runner import require_git
from delta_core.base.schema.changes import Snapshot
from delta_core.base.storage import project_dir, project_root, report_write_errors, write_atomically
from delta_core.changes.snapshots.conversions import convert_for_commit, resolve_tree
from delta_core.changes.snapshots.diffs import Differ
from delta_core.changes.snapshots.protected_files import ProtectedFiles
from delta_core.changes.snapshots.scanner import Scanner, check_file_count
from delta_core.changes.snapshots.search import search
from delta_core.changes.snapshots.secret_lines import SecretLines
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import SUBMODULE, TreeEntry, Trees
from delta_core.changes.unreviewed_commits import UnreviewedCommits
from delta_core.errors import UsageError

_RECENT_COMMITS = 10
_RECENT_FILES = 40


class Workspace:
    """One project's files: takes snapshots of them, and reads and searches those snapshots."""

    def __init__(self, work_dir: Path) -> None:
        """Blocks. Use `open`."""
        require_git()
        if not work_dir.is_dir():
            raise UsageError(f"{work_dir} is not a folder.", "Name one with --work-dir.")
        self.work_dir = work_dir.resolve()
        self.root = project_root(self.work_dir)
        repository = Repository.at(self.root)
        if not repository:
            check_file_count(self.root)
        project = project_dir(self.root)
        if project.is_relative_to(self.root):
            with report_write_errors(project):
                write_atomically(project / ".gitignore", b"*\n")
        algorithm = repository.algorithm if repository else "sha1"
        self.store = Store(project, algorithm)
        if repository:
            self.store.borrow(repository.common_dir / "objects")
        self.trees = Trees(self.store)
        self.scanner = Scanner(self.root, self.trees, repository)
        self.differ = Differ(self.trees)
        self.protected_files = ProtectedFiles(self.root)
        self.secret_lines = SecretLines(self.root)
        self.unreviewed_commits = UnreviewedCommits(lambda: self.repository)

    @classmethod
    async def open(cls, work_dir: Path) -> "Workspace":
        """Opens the project that holds `work_dir`, without blocking the event loop."""
        return await asyncio.to_thread(cls, work_dir)

    @property
    def repository(self) -> Repository | None:
        """The project's git repository, or None if it has none."""
        return self.scanner.repository

    async def snapshot(self) -> Snapshot:
        """The files that git tracks or does not ignore, as they are on disk now."""
        return (await asyncio.to_thread(self.scanner.scan)).snapshot

    async def head(self) -> str | None:
        """HEAD's commit, or None if there is no repository or no commit yet."""
        repository = self.repository
        return await asyncio.to_thread(repository.resolve, "HEAD") if repository else None

    async def read(self, snapshot: Snapshot, path: str) -> bytes | None:
        """A file's bytes or a link's target, or None if absent. A commit id can be the tree."""

        def read() -> bytes | None:
            entry = self._leaf(snapshot, path)
            return self.store.read(entry.oid) if entry and entry.mode != SUBMODULE else None

        return await asyncio.to_thread(read)

    async def files(self, snapshot: Snapshot) -> list[str]:
        """The paths of a snapshot's files and links."""
        leaves = await asyncio.to_thread(self.trees.leaves, snapshot.tree)
        return [path for path, entry in leaves.items() if entry.mode != SUBMODULE]

    async def is_secret(self, snapshot: Snapshot, path: str) -> bool:
        """True for a file of secrets, also under a new name that a change gave it."""
        return await asyncio.to_thread(self.withholds, snapshot, path)

    def withholds(self, snapshot: Snapshot, path: str) -> bool:
        """Like `is_secret`, but blocks."""
        # Finding the entry may start git, and only a renamed file is known by its content.
        entry = self._leaf(snapshot, path) if path in self.differ.moved_secrets else None
        return path in self.protected_files.withheld or self.differ.is_secret(path, entry)

    async def learn_secrets(self) -> None:
        """Reads the files of secrets as they are now. A tracker does so when its change begins."""

        def learn() -> None:
            scan = self.scanner.scan(ignored=True)
            paths = self.trees.paths(scan.snapshot.tree) + scan.ignored
            self.secret_lines.learn(paths, scan.ignored)

        await asyncio.to_thread(learn)

    def _leaf(self, snapshot: Snapshot, path: str) -> TreeEntry | None:
        return self.trees.leaf(self.trees.peel(snapshot.tree), posixpath.normpath(path))

    async def search(
        self,
        snapshot: Snapshot,
        pattern: str,
        glob: str | None = None,
        limit: int = 200,
        hides: Callable[[str], bool] = lambda path: False,
    ) -> list[tuple[str, int, str]]:
        """Path, line number and masked line of each match. A bad pattern is a UsageError."""

        def hide(path: str) -> bool:
            return hides(path) or self.withholds(snapshot, path)

        mask = self.secret_lines.mask_file
        return await asyncio.to_thread(
            search, self.trees, snapshot.tree, pattern, glob, limit, hide, mask
        )

    async def list_unpushed(self) -> list[str]:
        """The commits on HEAD that no remote-tracking branch holds, newest first."""
        if not self.repository:
            return []
        arguments = ("rev-list", "--ignore-missing", "HEAD", "--not", "--remotes", "--")
        return (await asyncio.to_thread(self.repository.git.text, *arguments)).split()

    async def recent_activity(self) -> str:
        """A summary for a model: the branch, the last commits and the uncommitted changes."""
        return await asyncio.to_thread(self._recent_activity)

    def _recent_activity(self) -> str:
        scan = self.scanner.scan()
        repository, head = self.repository, scan.snapshot.head
        if not repository:
            return "This folder is not a git repository."
        lines = [f"Branch: {scan.snapshot.branch or 'none (detached HEAD)'}"]
        if repository.merging:
            lines.append("A merge is in progress.")
        log = ("log", f"-{_RECENT_COMMITS}", "--format=%h %s (%cr)", "HEAD", "--")
        if head:
            lines += ["Last commits:", repository.git.text(*log)]
        else:
            lines.append("No commits yet.")
        # `git status` would run the repository's filters.
        tree, opened = convert_for_commit(self.trees, self.scanner, scan)
        committed = self.trees.patch(resolve_tree(self.trees, repository, head), opened)
        found = self.trees.compare(committed, tree)
        if found:
            lines.append("Uncommitted changes:")
        else:
            lines.append("No uncommitted changes.")
        for path, (old, new) in list(found.items())[:_RECENT_FILES]:
            if not old:
                lines.append(f"A {path}")
            elif new:
                lines.append(f"M {path}")
            else:
                lines.append(f"D {path}")
        if len(found) > _RECENT_FILES:
            lines.append(f"and {len(found) - _RECENT_FILES:,} more")
        return "\n".join(lines)

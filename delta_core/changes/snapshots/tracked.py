"""A private index of the tracked files, so that a snapshot reads only those that changed.

The user's index gives the names and nothing else: its flags and times could hide an edit.
"""

import fcntl
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.base.git.repository import Repository
from delta_core.base.git.runner import Git, GitError
from delta_core.base.storage import private_dir, read_state, report_write_errors, write_state
from delta_core.changes.snapshots import disk, limits
from delta_core.changes.snapshots.store import Store, find_missing_objects
from delta_core.changes.snapshots.trees import SUBMODULE
from delta_core.errors import UsageError

# Git's cost for one pack grows with the square of its size.
_FILES_PER_PACK = 10_000
_ADD = ("update-index", "--add", "--remove", "--replace", "-z")
# Reading a few files again costs less than rewriting the index.
WORTH_INDEXING = 100


@dataclass
class _State:
    """What is saved about the private index: its file's name, and the tree that it holds."""

    tree: str
    index: str = ""
    source: str = ""
    """Identifies the user's index as it was when `unindexed` was worked out."""
    unindexed: list[str] = field(default_factory=list)
    submodules: list[str] = field(default_factory=list)


class TrackedFiles:
    """Keeps the private index in step with the files that the repository tracks."""

    def __init__(self, repository: Repository, store: Store, name: str = "") -> None:
        self._repository = repository
        self._store = store
        digest = hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:16]
        self._folder = private_dir(store.path / "indexes" / (digest + name))

    def survey(self) -> tuple[str, list[str], list[str]]:
        """A tree of tracked files, the paths that may differ from it, and the submodules."""
        with self._lock():
            saved = self._load()
            try:
                return self._survey(saved)
            except GitError:
                # The index is only a cache. It may be damaged, or a file vanished under git.
                return self._survey(_State(self._store.empty_tree))

    def _survey(self, state: _State) -> tuple[str, list[str], list[str]]:
        before = dict(vars(state))
        if (source := self._fingerprint_user_index()) != state.source:
            self._sync_with_user_index(state)
            state.source = source
        stale = self._list(state, "diff-files", "--name-only") + state.unindexed
        if len(stale) >= WORTH_INDEXING:
            steady = self._select_indexable(stale)
            if len(steady) >= WORTH_INDEXING:
                self._rewrite(state, add=steady, remove=stale)
                stale = state.unindexed = sorted(set(stale) - set(self._list(state, "ls-files")))
        if vars(state) != before:
            self._save(state)
        return state.tree, stale, state.submodules

    def _fingerprint_user_index(self) -> str:
        try:
            with open(self._repository.git_dir / "index", "rb") as file:
                status = os.fstat(file.fileno())
                file.seek(max(0, status.st_size - 20))
                return f"{disk.fingerprint(status)} {file.read().hex()}"
        except OSError:
            return "none"

    def _sync_with_user_index(self, state: _State) -> None:
        rows = file_names.split(self._repository.git.run("ls-files", "-z", "--stage"))
        tracked, submodules = set(), set()
        for row in rows:
            path = row.partition("\t")[2]
            tracked.add(path)
            if row.startswith(SUBMODULE):
                submodules.add(path)
        tracked -= submodules
        indexed = set(self._list(state, "ls-files"))
        if indexed - tracked:
            self._rewrite(state, add=[], remove=sorted(indexed - tracked))
        state.unindexed, state.submodules = sorted(tracked - indexed), sorted(submodules)

    def _select_indexable(self, paths: list[str]) -> list[str]:
        """The readable files and links that are small enough to store, and not being written."""
        root, indexable = self._repository.root, []
        for path, status in disk.stat_paths(root, paths):
            if not (status and disk.is_old_enough_to_cache(status)):
                continue
            is_file = stat.S_ISREG(status.st_mode) and status.st_size <= limits.MAX_STORED_BYTES
            is_readable = is_file and os.access(file_names.on_disk(root, path), os.R_OK)
            if is_readable or stat.S_ISLNK(status.st_mode):
                indexable.append(path)
        return indexable

    def _rewrite(self, state: _State, add: list[str], remove: list[str]) -> None:
        """Works on a copy, so that a killed Delta leaves the saved index whole and unlocked."""
        name = f"index-{os.urandom(8).hex()}"
        git = self._git(name)
        if state.index:
            shutil.copy2(self._folder / state.index, self._folder / name)
            _remove_files(git, remove)
        if add:
            _add_files(git, self._store, add)
        state.index, state.tree = name, git.text("write-tree")

    def _list(self, state: _State, *command: str) -> list[str]:
        return file_names.split(self._git(state.index).run(*command, "-z")) if state.index else []

    def _git(self, index: str) -> Git:
        root = self._repository.root
        return self._store.git.using(
            folder=root, GIT_WORK_TREE=root, GIT_INDEX_FILE=self._folder / index
        )

    def _load(self) -> _State:
        with suppress(UsageError, TypeError):
            state = _State(**read_state(self._folder / "state.json"))
            if (self._folder / state.index).exists():
                return state
        return _State(self._store.empty_tree)

    def _save(self, state: _State) -> None:
        write_state(self._folder / "state.json", asdict(state))
        for file in self._folder.glob("index-*"):
            if file.name != state.index:
                Path(file).unlink(missing_ok=True)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with report_write_errors(self._folder):
            descriptor = os.open(self._folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        with report_write_errors(self._folder), open(descriptor, "rb") as lock:
            # The system frees this lock when the file is closed, or its holder dies.
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _add_files(git: Git, store: Store, paths: list[str]) -> None:
    """Adds `paths` to the index that `git` uses, and their contents to the store.

    Compressing is most of the work, so contents that the repository has are copied as packed.
    """
    git.run(*_ADD, "--info-only", "--stdin", stdin=file_names.join(paths))
    wanted = set(paths)
    oids = {}
    for row in file_names.split(git.run("ls-files", "-z", "--stage")):
        about, path = row.split("\t", 1)
        if path in wanted:
            oids[path] = about.split()[1]
    lacking = find_missing_objects(store.git, set(oids.values()))
    # A damaged repository only means that everything comes from the files.
    with suppress(GitError):
        if borrowed := lacking - find_missing_objects(store.reader, lacking):
            pack = str(store.path / "objects/pack/pack")
            wanted_ids = "".join(f"{oid}\n" for oid in borrowed).encode()
            store.reader.run("pack-objects", "-q", "--window=0", pack, stdin=wanted_ids)
            lacking -= borrowed
    rest = [path for path, oid in oids.items() if oid in lacking]
    if rest:
        # Git would not read a file again that the index has up to date.
        _remove_files(git, rest)
        packing = git.using("core.bigFileThreshold=1")
        for start in range(0, len(rest), _FILES_PER_PACK):
            packing.run(
                *_ADD, "--stdin", stdin=file_names.join(rest[start : start + _FILES_PER_PACK])
            )


def _remove_files(git: Git, paths: list[str]) -> None:
    """Removes `paths` from the index that `git` uses. The files stay on disk."""
    git.run("update-index", "--force-remove", "-z", "--stdin", stdin=file_names.join(paths))

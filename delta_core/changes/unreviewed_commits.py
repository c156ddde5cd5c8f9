"""The agent's commits that have passed no review, whichever conversation or worktree made them."""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.git.runner import GitError
from delta_core.base.storage import project_dir, remember_checkout, report_write_errors, state_dir
from delta_core.changes.timeline import Row, Timeline, list_held


class UnreviewedCommits:
    """The hold on commits. Every method blocks.

    It is kept in the timeline of the repository's main checkout, which outlasts the worktrees. A
    commit is known by its id and by its patch, so that an amend or a rebase does not free it.
    """

    def __init__(self, get_repository: Callable[[], Repository | None]) -> None:
        """`get_repository` is asked each time, since a command may make the repository."""
        self._get_repository = get_repository

    def ids(self) -> set[str]:
        """The commits that are on hold."""
        return set(list_held(self._read_rows()))

    def add(self, ids: Collection[str]) -> None:
        """Puts these commits on hold."""
        if ids and (repository := self._get_repository()):
            _open_timeline(repository).append(Row(held=_identify_patches(repository, ids)))
            remember_checkout(_locate_main_checkout(repository))

    def remove(self, ids: Collection[str]) -> None:
        """Records that these commits have passed review."""
        if ids and (repository := self._get_repository()):
            _open_timeline(repository).append(Row(passed=_identify_patches(repository, ids)))

    def select(self, commits: list[str], suspected: Collection[str] = ()) -> list[str]:
        """The `commits` that are on hold. A `suspected` commit counts too, unless it has passed."""
        repository, rows = self._get_repository(), self._read_rows()
        if not repository:
            return []
        held = list_held(rows)
        passed: set[str] = set()
        for row in rows:
            passed.update(row.passed)
        unknown = [commit for commit in commits if commit not in passed and commit not in held]
        found = set(held) | (set(suspected) - passed)
        if held_patches := set(held.values()) - {""}:
            for commit, patch in _identify_patches(repository, unknown).items():
                if patch in held_patches:
                    found.add(commit)
        return [commit for commit in commits if commit in found]

    def _read_rows(self) -> list[Row]:
        repository = self._get_repository()
        return _open_timeline(repository).search("held", "passed") if repository else []


def _locate_main_checkout(repository: Repository) -> Path:
    """The folder of the main checkout, or git's own folder if that lies elsewhere."""
    common = repository.common_dir
    return common.parent if common.name == ".git" else common


def _open_timeline(repository: Repository) -> Timeline:
    timeline = Timeline(_locate_main_checkout(repository))
    _import_older_holds(repository, timeline)
    return timeline


def _import_older_holds(repository: Repository, timeline: Timeline) -> None:
    """Takes in the empty files, one for each commit, that releases before 0.3 kept."""
    digest = hashlib.sha256(os.fsencode(repository.common_dir)).hexdigest()[:12]
    shared = state_dir() / "repositories" / digest
    folders = [shared / "unreviewed-commits"]
    for root in filter(None, [repository.root, *repository.other_worktrees().values()]):
        folders.append(project_dir(root) / "unjudged-commits")
    for folder in filter(os.path.isdir, folders):
        with timeline.lock(), report_write_errors(folder):
            ids = [file.name for file in folder.glob("*")]
            timeline.append(Row(held=_identify_patches(repository, ids)))
            shutil.rmtree(folder, ignore_errors=True)
        remember_checkout(_locate_main_checkout(repository))
    if (cleared := shared / "cleared-commits").is_dir():
        # These passed, and a turn that is still open must not put them on hold again.
        passed = {file.name for file in cleared.glob("*")}
        passed -= list_held(timeline.search("held", "passed")).keys()
        timeline.append(Row(passed=dict.fromkeys(passed, "")))
        shutil.rmtree(shared, ignore_errors=True)


def _identify_patches(repository: Repository, ids: Iterable[str]) -> dict[str, str]:
    """Git's id for each commit's changed lines, or "" for a commit that has none."""
    patches = dict.fromkeys(ids, "")
    if not patches:
        return patches
    options = ("-p", "-U0", "--root", "--full-index", "--no-ext-diff", "--no-textconv", "--stdin")
    # A commit that git has pruned, or whose files a partial clone lacks, goes by its id alone.
    with suppress(GitError):
        diffs = repository.git.run("diff-tree", *options, stdin="\n".join([*patches, ""]).encode())
        for line in repository.git.text("patch-id", "--stable", stdin=diffs).splitlines():
            patch, commit = line.split()
            patches[commit] = patch
    return patches

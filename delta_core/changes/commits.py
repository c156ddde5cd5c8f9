"""Reads commits, and finds what they hold that a change's files do not show."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

from delta_core.base.git import file_names
from delta_core.base.git.repository import Repository
from delta_core.base.schema.changes import Commit, FileChange
from delta_core.changes.merging import Conflict, apply_edit
from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.trees import (
    SUBMODULE,
    Difference,
    TreeEntry,
    Trees,
    parse_differences,
)
from delta_core.changes.snapshots.workspace import Workspace

_MERGE_MESSAGE = re.compile(r"Merge (branch|remote-tracking branch|tag|commit|[0-9a-f]{40})\b.*")


class StoredCommit(Commit):
    """A commit with its own edits, as two trees that hold only the paths that it changed."""

    before: str
    after: str
    combined: str = ""
    """For a merge: `before`, with both sides' lines where they conflict."""
    automatic: bool = False
    """A merge for which git wrote both the content and the message."""
    is_stash: bool = False
    revised: list[str] = []
    """For someone else's commit: the files whose lines of the agent's no branch has any more."""


def read_commits(
    trees: Trees, repository: Repository, ids: Sequence[str], *, copy: bool
) -> list[StoredCommit]:
    """Reads the commits `ids`. With `copy`, their content goes into the store and outlives them."""
    if len(ids) > limits.MAX_COMMITS:
        raise limits.change_too_large_error(limits.MAX_COMMITS, "commits")
    if not ids:
        return []
    wanted = "\n".join([*ids, ""]).encode()
    log = ("log", "-z", "--no-walk=unsorted", "--format=%P%n%B", "--stdin")
    records = repository.git.run(*log, stdin=wanted).decode(errors="replace").split("\0")
    edits = _read_edits(repository, wanted)
    commits = []
    for oid, record in zip(ids, records, strict=False):
        parents, _, message = record.rstrip("\n").partition("\n")
        merge = " " in parents
        found = find_resolutions(trees, repository, oid, parents.split()) if merge else edits[oid]
        if copy:
            copy_contents(trees, found.values())
        before, after = trees.build_sides(found)
        commit = StoredCommit(
            id=oid,
            message=message,
            paths=list(found),
            before=before,
            after=after,
            automatic=merge and not found and bool(_MERGE_MESSAGE.fullmatch(message)),
        )
        if merge and found:
            both = find_resolutions(trees, repository, oid, parents.split(), "--union")
            both_sides = {path: difference.old for path, difference in both.items()}
            commit.combined = trees.patch(commit.after, both_sides)
        commits.append(commit)
    return commits


def copy_contents(trees: Trees, differences: Iterable[Difference]) -> None:
    """Copies both sides of each difference into the store, so that they outlive the repository."""
    oids = []
    for side in chain.from_iterable(differences):
        if side and side.mode != SUBMODULE:
            oids.append(side.oid)
    for data in trees.store.read_all(oids).values():
        trees.store.write(data)


def _read_edits(repository: Repository, wanted: bytes) -> dict[str, dict[str, Difference]]:
    options = ("-r", "-z", "--root", "--always", "--no-renames", "--ignore-submodules=none")
    fields = iter(repository.git.run("diff-tree", *options, "--stdin", stdin=wanted).split(b"\0"))
    edits: dict[str, dict[str, Difference]] = {}
    current: dict[str, Difference] = {}
    for field in fields:
        if field.startswith(b":"):
            current.update(parse_differences(b"%s\0%s\0" % (field, next(fields))))
        else:
            current = edits[file_names.to_name(field)] = {}
    return edits


def find_resolutions(
    trees: Trees, repository: Repository, merge: str, parents: list[str], *options: str
) -> dict[str, Difference]:
    """Where `merge`, a commit or a tree, differs from what merging `parents` gives."""
    found = trees.compare(parents[0], merge)
    expected = {path: difference.old for path, difference in found.items()}
    for parent in parents[1:]:
        base = repository.merge_base(parents[0], parent) or trees.store.empty_tree
        brought = trees.compare(base, parent)
        _follow_renames(trees, base, parents[0], parent, expected, brought)
        for path, (old, new) in brought.items():
            if path in expected:
                with suppress(Conflict):
                    expected[path] = _merge_file(trees, old, new, expected[path], options)
    resolutions = {}
    for path, difference in found.items():
        if expected[path] != difference.new:
            resolutions[path] = Difference(expected[path], difference.new)
    return resolutions


def _merge_file(
    trees: Trees,
    base: TreeEntry | None,
    theirs: TreeEntry | None,
    ours: TreeEntry | None,
    options: Sequence[str],
) -> TreeEntry | None:
    """Merges one file. With `--union`, `theirs` is kept if both added it, or `ours` deleted it."""
    if "--union" in options and theirs and theirs.is_file:
        if not ours:
            return theirs
        base = base or TreeEntry(theirs.mode, trees.store.write(b""))
    return apply_edit(trees.store, base, theirs, ours, *options)


def _follow_renames(
    trees: Trees,
    base: str,
    ours: str,
    theirs: str,
    expected: dict[str, TreeEntry | None],
    brought: dict[str, Difference],
) -> None:
    """Where one side renamed a file that the other edited, moves the edit to the new name.

    `expected` has our side's files, and `brought` has their side's edits. Both are changed.
    """
    for path, (_, _, old_path) in trees.compare_with_renames(base, ours).items():
        if old_path in brought and brought[old_path].new and path not in brought:
            brought[path] = brought.pop(old_path)
    for path, (old, new, old_path) in trees.compare_with_renames(base, theirs).items():
        if old_path and expected.get(old_path) and path in expected and not expected[path]:
            expected[path], expected[old_path] = expected[old_path], None
            brought[path] = Difference(old, new)


def summarize_commits(commits: Sequence[StoredCommit]) -> list[Commit]:
    """The commits as a review shows them, without the merges that git made by itself."""
    summaries = []
    for commit in commits:
        if not commit.automatic:
            summaries.append(Commit(id=commit.id, message=commit.message, paths=commit.paths))
    return summaries


def find_edits_only_in_commits(
    workspace: Workspace, commits: Sequence[StoredCommit], files: Sequence[FileChange], base: str
) -> list[FileChange]:
    """Each committed edit that adds a line, a file or a deletion that `files` does not show."""
    final, gone = {}, set()
    for file in files:
        final[file.project_path] = final[file.path] = file
        if file.status in ("deleted", "renamed"):
            gone.add(file.old_path or file.path)
    leaf, found = workspace.trees.leaf, []
    for commit in commits:
        for file in workspace.differ.between(commit.combined or commit.before, commit.after)[0]:
            paths = filter(None, (file.path, file.old_path))
            file.earlier = all(leaf(base, path) == leaf(commit.after, path) for path in paths)
            deleted = file.status == "deleted" and file.path in gone
            if not (deleted or _shows_added_lines(final.get(file.path), file)):
                found.append(file)
    return found


def _shows_added_lines(final: FileChange | None, committed: FileChange) -> bool:
    """Whether a file's final diff has every line that a commit added to it."""
    if final is None or final.status == "deleted" or committed.status == "deleted":
        return False
    added = {line.text for line in final.lines("added")}
    return all(line.text in added for line in committed.lines("added"))

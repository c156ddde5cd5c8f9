"""Follows the agent's lines into git's index, where they can outlast the files."""

from delta_core.changes.baseline import Baseline
from delta_core.changes.lines import AgentLines, read_lines
from delta_core.changes.tracker_state import StagedFiles
from delta_core.git.repository import Repository
from delta_core.workspace import disk
from delta_core.workspace.conversions import find_converted
from delta_core.workspace.trees import TreeEntry, Trees, parse_differences


def read_staged(
    trees: Trees, repository: Repository, head: str | None, last: StagedFiles
) -> StagedFiles:
    """What the index has that `head` lacks. Returns `last` if neither has changed since."""
    found = disk.stat_paths(repository.git_dir, ["index"])
    stamp = str([head, *(disk.fingerprint(status) for _, status in found if status)])
    if stamp == last.stamp:
        return last
    options = ("--cached", "-z", "--no-renames", "--ita-invisible-in-index", "--diff-filter=AMT")
    raw = repository.git.run("diff-index", *options, head or trees.store.empty_tree, "--")
    files = {path: d.new for path, d in parse_differences(raw).items() if d.new and d.new.is_file}
    return StagedFiles(stamp=stamp, files=files)


def follow_staged(
    trees: Trees,
    repository: Repository,
    head: str | None,
    last: StagedFiles,
    base: Baseline,
    lines: AgentLines | None,
) -> StagedFiles:
    """Reads the index, and notes which staged files hold lines of the agent's.

    With `lines`, the user did the staging, and only files that carry those lines count.
    """
    now = read_staged(trees, repository, head, last)
    if now is last:
        return last
    fresh: dict[str, tuple[TreeEntry | None, TreeEntry]] = {
        path: (base.leaf(path), entry)
        for path, entry in now.files.items()
        if entry not in (last.files.get(path), base.leaf(path))
    }
    # What a filter stages, such as a pointer to a large file, is not the agent's text.
    for path in find_converted(repository, list(fresh)) if fresh else ():
        del fresh[path]
    text = read_lines(trees.store, (side for edit in fresh.values() for side in edit))
    fresh = {path: edit for path, edit in fresh.items() if text.find_added(*edit)}
    if lines:
        carriers = lines.find_carriers(fresh)
        fresh = {
            path: edit for path, edit in fresh.items() if path in carriers or base.differs(path)
        }
    for data in trees.store.read_all(new.oid for _, new in fresh.values()).values():
        trees.store.write(data)
    now.held = {path: edit for path, edit in last.held.items() if now.files.get(path) == edit[1]}
    now.held |= fresh
    return now

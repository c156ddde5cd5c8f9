import asyncio
import os

import pytest

from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import DeltaError, UsageError
from tests.support.repo import Repo


async def test_snapshots_match_git_and_leave_the_repository_alone(repo, indexed):
    repo.write(".gitignore", "*.py\n")
    repo.write("a/b", "1")
    repo.write("a.b", "2")
    repo.commit()
    repo.git("config", "core.fsmonitor", "touch ran")
    before = {p: p.read_bytes() for p in repo.path.rglob("*") if p.is_file()}
    workspaces = [await Workspace.open(repo.path) for _ in range(3)]
    snapshots = await asyncio.gather(*(workspace.snapshot() for workspace in workspaces))
    assert {p: p.read_bytes() for p in repo.path.rglob("*") if p.is_file()} == before
    assert {snapshot.tree for snapshot in snapshots} == {repo.git("rev-parse", "HEAD^{tree}")}


async def test_a_damaged_private_index_is_rebuilt(repo, indexed):
    workspace = await Workspace.open(repo.path)
    first = await workspace.snapshot()
    (index,) = workspace.store.path.glob("indexes/*/index-*")
    index.write_bytes(b"torn")
    index.with_name(f"{index.name}.lock").touch()
    assert await workspace.snapshot() == first


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
async def test_flags_and_preserved_times_hide_nothing(repo, flag):
    os.utime(repo.write("a", "old"), (1, 1))
    repo.commit()
    repo.git("update-index", flag, "a")
    workspace = await Workspace.open(repo.path)
    await workspace.snapshot()
    os.utime(repo.write("a", "new"), (1, 1))
    assert await workspace.read(await workspace.snapshot(), "a") == b"new"


async def test_a_repository_with_no_commit(tmp_path):
    repo = Repo(tmp_path / "new")
    repo.write("src/a.py", "one\ntwo 2\n")
    os.mkfifo(repo.path / "pipe")
    workspace = await Workspace.open(repo.path)
    snapshot = await workspace.snapshot()
    assert (snapshot.head, snapshot.branch, await workspace.list_unpushed()) == (None, "main", [])
    assert await workspace.files(snapshot) == ["src/a.py"]
    assert await workspace.search(snapshot, "two", "*.py") == [("src/a.py", 2, "two 2")]
    assert "No commits yet.\nUncommitted changes:\nA src/a.py" in await workspace.recent_activity()
    with pytest.raises(UsageError, match="not a valid regular expression"):
        await workspace.search(snapshot, "(")


async def test_unpushed_commits(repo, upstream):
    head = repo.commit("Local")
    assert await (await Workspace.open(repo.path)).list_unpushed() == [head]


async def test_refusals_name_their_cause(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNTRACKED_FILES", 1)
    with pytest.raises(UsageError, match="the limit is 1 untracked files"):
        await Workspace.open(tmp_path)
    monkeypatch.setenv("DELTA_HOME", str(repo.path / "app.py" / "state"))
    with pytest.raises(DeltaError, match="Cannot write"):
        await Workspace.open(repo.path)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="needs git"):
        await Workspace.open(repo.path)


@pytest.mark.skipif(os.geteuid() == 0, reason="Root can read every file.")
async def test_an_unreadable_file_is_named_and_stops_nothing(repo, begin):
    tracker = await begin()
    async with tracker.step():
        repo.write("locked", "x").chmod(0)
    assert (await tracker.change()).notes == [
        "Too large or unreadable, so listed by name only: locked."
    ]


async def test_a_search_that_takes_too_long_is_refused(repo, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_SECONDS", 0)
    workspace = await Workspace.open(repo.path)
    with pytest.raises(UsageError, match="limit of 0 seconds"):
        await workspace.search(await workspace.snapshot(), "hello")


async def test_folders_that_were_read_ahead_need_no_further_reading(repo):
    for path in ("a/b/c", "a/d/e", "f"):
        repo.write(path, path)
    repo.commit()
    trees, tree = (await Workspace.open(repo.path)).trees, repo.git("rev-parse", "HEAD^{tree}")
    wanted = [repo.git("rev-parse", f"HEAD:{path}") for path in ("a/b/c", "a/d/e")]
    trees.load_folders(tree, ["a/b/c", "a/d/e", "f/g", "missing/h"])
    (repo.path / ".git/objects").rename(repo.path / ".git/gone")
    assert [trees.leaf(tree, path).oid for path in ("a/b/c", "a/d/e")] == wanted

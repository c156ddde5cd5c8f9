import pytest

from delta_core.changes.snapshots import disk, tracked
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker import Tracker
from tests.support.repo import Repo


@pytest.fixture
def begin(repo):
    """Starts to track a change. `begin.saved` lists the states that were saved."""

    async def begin(path=None):
        begin.workspace = await Workspace.open(path or repo.path)
        return await Tracker.begin(begin.workspace, begin.saved.append)

    begin.saved = []
    return begin


@pytest.fixture
def indexed(monkeypatch):
    """Sends even a few new files through the private index, as in a large repository."""
    monkeypatch.setattr(tracked, "WORTH_INDEXING", 1)
    monkeypatch.setattr(disk, "MIN_CACHE_AGE_NS", -(10**9))


@pytest.fixture
def upstream(repo, tmp_path):
    """Somebody else's clone. Both it and `repo` push to the same origin."""
    origin = str(tmp_path / "origin.git")
    repo.git("clone", "-q", "--bare", ".", origin)
    other = Repo(tmp_path / "other")
    for clone in (repo, other):
        clone.git("remote", "add", "origin", origin)
        clone.git("fetch", "-q")
        clone.git("checkout", "-q", "-B", "main", "origin/main")
    return other

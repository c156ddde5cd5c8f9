import pytest

from tests.hosts.hooks.agent import Claude, judge_by_content
from tests.support.repo import Repo
from tests.support.user import readiness


@pytest.fixture
def api(api):
    api.always("readiness", readiness("ready"))
    return api


@pytest.fixture
def reviewer(api):
    api.always("work-review", judge_by_content)
    return api


@pytest.fixture
def claude(repo):
    return Claude(repo)


@pytest.fixture
def origin(repo, tmp_path):
    """A remote that has the repository's first commit."""
    remote = Repo(tmp_path / "origin")
    remote.git("config", "core.bare", "true")
    repo.git("remote", "add", "origin", str(remote.path / ".git"))
    repo.git("push", "-qu", "origin", "main")
    return remote

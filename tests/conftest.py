import os

import pytest
import pytest_textual_snapshot
from hypothesis import HealthCheck, settings

from tests.support.repo import RULES, Repo

pytest_textual_snapshot.SVGImageExtension.file_extension = "svg"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

GIT_CONFIG = "[user]\nname = Delta tests\nemail = tests@example.invalid\n"


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees real credentials, settings or state."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "GIT_", "XDG_", "DELTA_")) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(GIT_CONFIG)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("DELTA_HOME", str(home / "delta"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    # A request that no test expected goes to a closed loopback port.
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")


@pytest.fixture
def repo(tmp_path):
    """A repository with three rules and one source file, committed."""
    repo = Repo(tmp_path / "project")
    repo.write("AGENTS.md", RULES)
    repo.write("app.py", 'def greet():\n    """Says hello."""\n    return "hello"\n')
    repo.commit("Start")
    return repo


@pytest.fixture
def api(isolated, monkeypatch):
    """The strict loopback Messages API. A request that it had to reject fails the test."""
    from tests.support.api import KEY, FakeApi

    with FakeApi() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield server
    assert server.violations == []

import os
from contextlib import ExitStack

import pytest
import pytest_textual_snapshot
from hypothesis import HealthCheck, settings

from delta_core.base import secrets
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

CLEARED = (
    "ANTHROPIC_", "OPENAI_", "AWS_", "AZURE_", "GOOGLE_", "GCLOUD_", "GCE_", "CLOUD_ML_",
    "CLOUDSDK_", "CODEX_", "GIT_", "XDG_", "DELTA_", "CLAUDE_", "GEMINI_", "COPILOT_", "OPENCODE_",
)  # fmt: skip
GIT_CONFIG = "[user]\nname = Delta tests\nemail = tests@example.invalid\n"


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees real credentials, settings or state."""
    for name in list(os.environ):
        if (
            name.startswith(CLEARED)
            or name.lower().endswith("_proxy")
            or name in ("NO_COLOR", "CI")
        ):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(GIT_CONFIG)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("DELTA_HOME", str(home / "delta"))
    monkeypatch.setenv("DELTA_RESIDENT", "0")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    # A request that is sent early and then discarded would use up a scripted reply.
    monkeypatch.setenv("DELTA_OVERLAP", "0")
    # A request that no test expected goes to a closed loopback port. OpenAI's is left unset,
    # because that address alone counts as access to a local server.
    for service in ("", "BEDROCK_", "VERTEX_", "FOUNDRY_"):
        monkeypatch.setenv(f"ANTHROPIC_{service}BASE_URL", "http://127.0.0.1:9")
    # With no credentials, the clouds' SDKs would ask the machine's metadata service for some.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("GCE_METADATA_HOST", "127.0.0.1:9")
    monkeypatch.setenv("GCE_METADATA_IP", "127.0.0.1:9")
    # The providers that one test used must not count as in use in the next.
    for name in ("_masked_variables", "_withheld_variables"):
        monkeypatch.setattr(secrets, name, set(getattr(secrets, name)))


@pytest.fixture
def overlap(isolated, monkeypatch):
    """Lets the stages overlap, as they do for users."""
    monkeypatch.delenv("DELTA_OVERLAP")


@pytest.fixture
def repo(tmp_path):
    """A repository with three rules and one source file, committed."""
    repo = Repo(tmp_path / "project")
    repo.write("AGENTS.md", RULES)
    repo.write("app.py", 'def greet():\n    """Says hello."""\n    return "hello"\n')
    repo.commit("Start")
    return repo


@pytest.fixture
def serve(isolated, monkeypatch):
    """Starts a loopback API and points Delta at it. A request that it rejects fails the test."""
    servers = []
    with ExitStack() as running:

        def start(server):
            servers.append(running.enter_context(server))
            for name, value in server.environment.items():
                monkeypatch.setenv(name, value)
            return server

        yield start
    assert [violation for server in servers for violation in server.violations] == []


@pytest.fixture
def api(serve):
    """The strict loopback Messages API."""
    from tests.support.api import FakeApi

    return serve(FakeApi())


@pytest.fixture
def chat_api(serve):
    """The strict loopback Chat Completions API."""
    from tests.support.chat_api import ChatApi

    return serve(ChatApi())

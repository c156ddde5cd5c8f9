"""`DELTA_API_KEY` is Delta's alone, and goes to one provider."""

import json
import os
import subprocess

import pytest

from delta_core.agent.presets import PRESETS, inherit_environment
from delta_core.base.secrets import redact
from delta_core.model.access import NoAccess, find_missing_access
from delta_core.model.opening import open_model
from delta_core.settings import AgentCommand, Settings
from delta_tui.cli.main import main
from tests.hosts.hooks.scripts import write_script
from tests.model.asking import request
from tests.support.api import KEY
from tests.support.replies import call, say
from tests.support.user import DONE, agreeable, write


@pytest.fixture(autouse=True)
def own_key(isolated, monkeypatch):
    monkeypatch.setenv("DELTA_API_KEY", KEY)


def test_it_is_enough_and_reaches_no_shell_or_check(api, repo, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    repo.write(".delta.yaml", """checks: [{rule: "1.1", run: 'test -z "$DELTA_API_KEY"'}]""")
    repo.commit("Add a check")
    agreeable(api)
    api.on(
        "execute", call("session_exec", command='echo "is ${DELTA_API_KEY-unset}"'), write(), DONE
    )
    assert main(["run", "-m", "Add bye()", "-w", str(repo.path), "-y", "--trust"]) == 0
    assert "is unset" in api.seen("execute")[1].last


@pytest.mark.parametrize("command", [*PRESETS.values(), AgentCommand(command="my-agent")])
def test_it_reaches_no_outside_agent(command):
    assert KEY not in inherit_environment(command).values()


def test_it_is_masked():
    assert redact(f"key={KEY}") == "key=[DELTA_API_KEY]"


async def test_it_wins_over_an_agents_token(api, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "the-agents-own-token")
    api.on("execute", say("Done."))
    await model.complete(request())
    assert "agents-own" not in json.dumps(api.seen()[0].headers)


async def test_only_the_reviewers_provider_gets_it(api, chat_api, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("OPENAI_API_KEY")
    chat_api.on("execute", say("Done."))
    async with open_model(Settings(models={"reviewer": "openai:gpt-4.1"}), print) as model:
        with pytest.raises(NoAccess, match="only to the reviewer's provider"):
            await model.complete(request())
        await model.complete(request(model="openai:gpt-4.1"))
    assert (api.seen(), chat_api.seen()[0].key) == ([], KEY)


@pytest.mark.parametrize("name", ["claude-sonnet-5-6", "openai:gpt-4.1", "foundry:claude"])
def test_without_a_key_the_advice_changes_no_agents_billing(name, monkeypatch):
    monkeypatch.delenv("DELTA_API_KEY")
    missing = find_missing_access(name)
    assert missing.steps[0].command.startswith("export DELTA_API_KEY=")
    assert "other agents may then bill to it" in missing.cause


def test_under_copilot_it_goes_only_to_an_address_that_was_given(monkeypatch):
    monkeypatch.setenv("COPILOT_CLI", "1")
    assert "Copilot hides OPENAI_BASE_URL" in find_missing_access("openai:gateway").cause
    assert find_missing_access("claude-sonnet-5-6") is None


async def test_an_address_for_delta_alone_is_used(chat_api, monkeypatch):
    monkeypatch.setenv("COPILOT_CLI", "1")
    monkeypatch.setenv("DELTA_OPENAI_BASE_URL", os.environ["OPENAI_BASE_URL"])
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    chat_api.on("answer", say("Hello"))
    settings = Settings(models={"reviewer": "openai:gpt-4.1"})
    async with open_model(settings, lambda event: None) as model:
        assert (
            await model.complete(request(stage="answer", model="openai:gpt-4.1"))
        ).text == "Hello"


def test_no_review_goes_to_github_while_copilot_uses_another_provider(tmp_path, monkeypatch):
    write_script(tmp_path / "copilot", "exit 1")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    environment = {**os.environ, "COPILOT_PROVIDER_BASE_URL": "http://127.0.0.1:9"}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=environment):
        assert find_missing_access("copilot:") is None
        monkeypatch.setenv("COPILOT_CLI", "1")
        assert "would go to GitHub" in find_missing_access("copilot:").cause

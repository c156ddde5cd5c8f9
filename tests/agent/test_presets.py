import json

import pytest

from delta_core.agent.presets import PRESETS, inherit_environment, make_servers_ask
from delta_core.base.secrets import protect_secrets
from delta_core.conversation import Conversation
from delta_core.settings import Options
from delta_tui.cli.main import main
from tests.support.user import User


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("claude", []),
        ("codex", ["OPENAI_API_KEY"]),
        ("gemini", []),
        ("vibe", []),
        ("opencode", ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]),
    ],
)
def test_a_preset_gets_only_the_keys_that_it_can_log_in_with(preset, expected, monkeypatch):
    keys = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]
    for name in (*keys, "MISTRAL_API_KEY"):
        monkeypatch.setenv(name, "a-secret")
    protect_secrets("openai:")
    inherited = inherit_environment(PRESETS[preset])
    assert [name for name in keys if name in inherited] == expected
    assert inherited["MISTRAL_API_KEY"] == "a-secret"


def test_opencode_asks_before_it_calls_a_tool_of_deltas_servers():
    variables = make_servers_ask(PRESETS["opencode"], ["git.hub"])
    permissions = json.loads(variables["OPENCODE_PERMISSION"])
    assert (permissions["git_hub_*"], permissions["bash"]) == ("ask", "ask")


@pytest.mark.parametrize("agent", [["--agent", "gemini"], ["--agent-command", "some-agent"]])
def test_a_budget_for_an_outside_agent_is_refused_before_any_request(api, repo, capsys, agent):
    assert main(["run", "-w", str(repo.path), "-m", "Go", "--max-cost", "1", *agent]) == 2
    assert "cannot be enforced, because an outside agent" in capsys.readouterr().err
    assert api.seen() == []


async def test_a_budget_that_is_set_later_is_refused_too(api, repo):
    options = Options(work_dir=repo.path, agent_command="some-agent")
    conversation = await Conversation.open(options, User())
    conversation.set_budget(1)
    result = await conversation.send("Go")
    await conversation.close()
    assert (result.status, api.seen()) == ("failed", [])
    assert "cannot be enforced" in result.model_dump_json()

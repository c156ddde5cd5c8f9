"""Choosing providers, from the command line."""

import json

import pytest

from delta_core.base.providers import PROVIDERS
from delta_core.base.storage import config_file
from delta_core.errors import UsageError
from delta_core.settings import Options, Settings, config
from delta_tui.cli.main import main
from tests.support.api import KEY
from tests.support.cloud_apis import FoundryApi
from tests.support.replies import call, say, verdicts
from tests.support.responses_api import ResponsesApi
from tests.support.user import agreeable

SONNET, HAIKU = "claude-sonnet-5-6", "claude-haiku-5-5"
SOL, LUNA = "openai:gpt-6.1-sol", "openai:gpt-6-luna"


@pytest.fixture
def delta(repo, capsys):
    def delta(*arguments):
        code = main([*arguments, "-w", str(repo.path)])
        return code, "".join(capsys.readouterr())

    return delta


@pytest.mark.parametrize(
    ("user", "flags", "models"),
    [
        ({"provider": "openai"}, {}, [SOL, SOL, LUNA]),
        ({"provider": "openai", "models": {"fast": "qwen3:8b"}}, {}, [SOL, SOL, "qwen3:8b"]),
        ({"provider": "openai"}, {"provider": "anthropic"}, [SONNET, SONNET, HAIKU]),
        (
            {"models": {"agent": "a", "fast": "openai:f"}},
            {"provider": "openai"},
            [SOL, SOL, "openai:f"],
        ),
        ({}, {"model": "openai:"}, [SONNET, SOL, HAIKU]),
    ],
)
def test_the_models_that_a_provider_gives(user, flags, models):
    merged = config.merge(Settings(**user), Settings(), Options(**flags))
    assert list(merged.models.model_dump().values()) == models


def test_an_unknown_provider_is_refused():
    with pytest.raises(UsageError, match="anthropic, openai"):
        config.parse_settings("provider: opneai", "config.yaml")


def test_a_request_on_openai_alone_keeps_the_key_from_the_shell(serve, delta, monkeypatch):
    chat_api = serve(ResponsesApi())
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "the-users-own-secret")
    command = 'echo "[$OPENAI_API_KEY] $AWS_SECRET_ACCESS_KEY"; echo "x = 1" > new.py'
    agreeable(chat_api).on("execute", call("session_exec", command=command), say("Done."))
    code, shown = delta("run", "-y", "-m", "Add x", "--provider", "openai", "--format", "json")
    result = json.loads(shown.splitlines()[-1])
    assert (code, result["status"], result["usage"]["cost_usd"] > 0) == (0, "approved", True)
    assert "[] the-users-own-secret" in chat_api.seen("execute")[-1].last


def test_roles_mix_and_a_resumed_conversation_changes_provider(api, chat_api, delta):
    for server in (api, chat_api):
        write = call("write_file", path=f"{id(server)}.py", content="x = 1\n")
        agreeable(server).on("execute", write, say("Done."))
    assert delta("run", "-y", "-m", "First", "--agent-model", "openai:gemini-3.8-flash")[0] == 0
    assert (set(chat_api.stages), "execute" in api.stages) == ({"plan", "execute"}, False)
    assert (
        delta("run", "-y", "-m", "Second", "--continue", "--agent-model", "claude-sonnet-5-6")[0]
        == 0
    )
    assert f"{id(chat_api)}.py" in api.seen("execute")[0].text


def test_a_review_needs_only_the_reviewers_credentials(chat_api, repo, delta):
    repo.write("new.py", "x = 1\n")
    chat_api.models.add("local")
    chat_api.always("work-review", verdicts())
    assert delta("review", "--model", "openai:local")[0] == 0
    assert delta("run", "-m", "Hello", "--model", "openai:local")[0] == 2


@pytest.mark.parametrize("text", ["provider: openai", "models: {reviewer: 'openai:gpt-4.1'}"])
@pytest.mark.parametrize("command", ["review", "run -m Hello", "rules suggest", "eval", "doctor"])
def test_a_project_cannot_change_provider_without_trust(api, chat_api, repo, delta, text, command):
    repo.write(".delta.yaml", text)
    code, shown = delta(*command.split())
    assert (code, "not trusted" in shown) == (2, True)
    assert (chat_api.seen(), api.seen()) == ([], [])


def test_a_project_may_pick_a_model_of_the_users_provider(chat_api, repo, delta):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text("provider: openai")
    chat_api.always("work-review", verdicts())
    repo.write(".delta.yaml", "models: {reviewer: 'openai:gpt-4.1'}")
    assert delta("review")[0] == 0
    repo.write(".delta.yaml", f"models: {{reviewer: {SONNET}}}")
    assert "not trusted" in delta("review")[1]


def test_the_first_run_names_what_it_found_and_contacts_nothing(chat_api, delta, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "work")
    code, shown = delta("doctor")
    assert "Found OPENAI_API_KEY. To use it, add `--provider openai`" in shown
    assert "Found AWS_PROFILE. To use it, add `--provider bedrock`" in shown
    assert ("vertex" in shown, KEY in shown, "--demo" in shown) == (False, False, True)
    assert (code, chat_api.seen()) == (2, [])


def test_the_doctor_checks_each_provider_in_use(serve, delta):
    openai, foundry = serve(ResponsesApi()), serve(FoundryApi())
    for stage in ("answer", "work-review"):
        openai.on(stage, say("OK"))
    foundry.on("triage", say("OK"))
    code, shown = delta("doctor", "--provider", "openai", "--fast-model", "foundry:")
    assert (code, openai.stages[-1], foundry.stages) == (0, "work-review", ["triage"])
    assert "from OPENAI_API_KEY" in shown and "from ANTHROPIC_FOUNDRY_API_KEY" in shown


def test_choosing_codex_without_the_program_says_how_to_install_it(delta, monkeypatch):
    missing = PROVIDERS["codex"]._replace(find_credentials=lambda: None)
    monkeypatch.setitem(PROVIDERS, "codex", missing)
    code, shown = delta("run", "-m", "Hello", "--provider", "codex")
    assert (code, "The `codex` program, which runs codex:, is not on PATH" in shown) == (2, True)
    assert "For another provider" not in shown

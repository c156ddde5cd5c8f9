"""Review by a hooked agent's own model: choosing it, and Delta's side of Claude Code's mod."""

import hashlib
import json
import time
from pathlib import Path

import pytest

from delta_core.base.storage import config_file
from delta_core.hosts.hooks.entry import respond
from delta_core.hosts.hooks.reviewing_model import choose_options
from delta_core.settings import config
from delta_tui.cli import hooks as hooks_command
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, GOOD, Claude, get_denial, judge_by_content
from tests.hosts.hooks.scripts import write_script
from tests.support.seen import Seen

SECRET = "the mod's secret"
MOD = ".claude/skills/delta-reviewer/hooks/register.js"


@pytest.fixture
def hooks(repo, capsys):
    def hooks(*words, code=0):
        assert main(["hooks", *words, "-w", str(repo.path)]) == code
        return "".join(capsys.readouterr())

    return hooks


@pytest.fixture
def working(claude, hooks):
    """Claude Code in a turn, with its own model chosen as the reviewer."""
    hooks("install", "claude", "--reviewer", "host")
    claude.prompt()
    return claude


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def answer_by_content(ask):
    content = [{"type": "text", **block} for block in ask["prompt"]]
    seen = Seen("", {"messages": [{"role": "user", "content": content}]}, {})
    return {"isAnswered": True, "text": judge_by_content(seen).text, "usage": {"output_tokens": 9}}


def stop_through_mod(claude, answer=answer_by_content, secret=SECRET):
    """Does what the mod does at a stop, and returns Delta's answer."""
    said = {}

    def read(text):
        for line in map(json.loads, text.splitlines()):
            if "ask" not in line:
                said.update(line)
                continue
            body = json.dumps(answer(line["ask"]))
            tag = digest(secret + digest(secret + line["file"] + body))
            Path(line["file"]).write_text(tag + body)

    payload = claude.make_payload("Stop", stop_hook_active=True, delta_mod_secret=SECRET)
    respond("claude", json.dumps(payload).encode(), read, time.time())
    return said


def test_the_mod_reviews_and_the_command_hook_skips_only_that_event(working, monkeypatch):
    working.write("total.py", BAD)
    rejected = stop_through_mod(working)
    assert "Follow rule 1.1." in rejected["reason"]
    with monkeypatch.context() as during_command_hooks:
        during_command_hooks.setenv("DELTA_MOD_ANSWERED", rejected["handled"])
        assert working.stop(again=True) == {}
        assert get_denial(working.ask_to_run("git push"))
    working.write("total.py", GOOD)
    assert "Approved" in stop_through_mod(working)["systemMessage"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"isAnswered": False, "reason": "api-error", "status": 429}, "429"),
        ({"usage": {"output_tokens": 10**6}}, "unreviewed"),
        ({"text": '{"verdicts": [{"ids": ["1.1"], "score": 5}'}, "unreviewed"),
    ],
)
def test_a_missing_or_cut_off_reply_passes_nothing(working, change, cause):
    working.write("total.py", GOOD)
    message = stop_through_mod(working, lambda ask: answer_by_content(ask) | change)[
        "systemMessage"
    ]
    assert "unreviewed" in message and cause in message


def test_a_planted_reply_passes_nothing(working, monkeypatch):
    working.write("total.py", GOOD)
    monkeypatch.setattr("delta_core.hosts.hooks.handling._MODEL_SHARE", 0.01)
    assert "unreviewed" in stop_through_mod(working, secret="a guess")["systemMessage"]


def test_with_the_mod_off_no_key_is_used_and_status_says_so(working, hooks, reviewer):
    assert "Reviewer: claude-code:sonnet" in hooks("status", "claude")
    working.write("total.py", GOOD)
    assert "mod did not run" in working.stop()["systemMessage"] and reviewer.seen() == []
    assert "mod did not run" in hooks("status", "claude")
    assert "Approved" in stop_through_mod(working)["systemMessage"]
    assert "mod did not run" not in hooks("status", "claude")


def test_the_mod_is_declined_without_hooks_or_the_users_own_choice(working, repo, hooks):
    repo.write("total.py", BAD)
    assert stop_through_mod(Claude(repo, "without hooks")) == {}
    hooks("install", "claude", "--reviewer", "key")
    repo.write(".delta.yaml", "host_reviewers: [claude]\n")
    assert stop_through_mod(working) == {}


def test_the_choice_is_one_line_of_the_users_settings(repo, hooks, tmp_path, monkeypatch):
    mine = "# Mine\r\nnotify: false\r\n"
    config_file().parent.mkdir(exist_ok=True)
    config_file().write_bytes(mine.encode())
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    assert "`codex` program" in hooks("install", "codex", "--reviewer", "host")
    write_script(tmp_path / "bin/codex", "")
    assert "Reviewer: codex:" in hooks("install", "codex")
    assert "spend your plan" in hooks("install", "claude", "--reviewer", "host")
    assert config_file().read_bytes() == f"{mine}host_reviewers: [claude, codex]\r\n".encode()
    assert (Path.home() / MOD).exists() and "host" not in repo.read(".claude/settings.json")
    gemini = config.load_settings(repo.path, choose_options("gemini", repo.path))
    assert gemini.models.reviewer.startswith("claude-sonnet")

    hooks("install", "codex", "--reviewer", "key")
    assert "`delta hooks remove claude --user`" in hooks("remove", "claude")
    assert (Path.home() / MOD).exists()
    shown = hooks("remove", "claude", "--user")
    assert "no longer reviews" in shown and "no hooks to remove" not in shown
    assert config_file().read_bytes() == mine.encode() and not (Path.home() / MOD).exists()
    assert "cannot supply" in hooks("install", "cursor", "--reviewer", "host", code=2)


def test_installing_says_when_there_is_no_reviewer(hooks, monkeypatch):
    for action in ("install", "status"):
        shown = hooks(action, "claude")
        assert "There is no reviewer" in shown and "--reviewer host" in shown
        assert "DELTA_API_KEY" in shown and "export ANTHROPIC" not in shown
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-a-test")
    assert "Reviewer: claude-sonnet" in hooks("status", "claude")
    assert "keeps ANTHROPIC_API_KEY from hooks" in hooks("install", "copilot")
    monkeypatch.setenv("DELTA_API_KEY", "dummy-key-for-a-test")
    assert "Reviewer: claude-sonnet" in hooks("status", "copilot")


def test_status_agrees_with_a_stop_about_a_budget_that_cannot_be_kept(claude, repo, hooks):
    repo.write(".delta.yaml", "max_cost: 1\n")
    assert "cannot be enforced" in hooks("install", "claude", "--reviewer", "host")
    claude.prompt()
    claude.write("total.py", GOOD)
    assert "cannot be enforced" in stop_through_mod(claude)["systemMessage"]


def test_status_warns_that_copilot_keeps_its_own_provider_from_hooks(hooks, monkeypatch):
    monkeypatch.setenv("COPILOT_PROVIDER_BASE_URL", "http://127.0.0.1:9")
    assert "would go to GitHub" in hooks("install", "copilot", "--reviewer", "host")


@pytest.mark.parametrize(("reviewer", "state"), [("host", "warning"), ("key", "problem")])
def test_doctor_needs_no_key_for_hooks_that_need_none(repo, hooks, capsys, reviewer, state):
    hooks("install", "claude", "--reviewer", reviewer)
    main(["doctor", "-w", str(repo.path), "--format", "json"])
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert [check["state"] for check in checks if check["topic"] == "credentials"] == [state]


@pytest.mark.parametrize(("typed", "chosen"), [("2", ["claude"]), ("", [])])
def test_a_terminal_is_offered_the_choices(hooks, monkeypatch, typed, chosen):
    monkeypatch.setattr(hooks_command, "is_interactive", lambda: True)
    monkeypatch.setattr("builtins.input", lambda label: typed)
    shown = hooks("install", "claude")
    assert config.load_user_settings().host_reviewers == chosen
    assert ("There is no reviewer" in shown) == (not chosen)


def test_status_asks_for_an_address_that_copilot_hides(repo, hooks, monkeypatch):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text("provider: openai\n")
    monkeypatch.setenv("DELTA_API_KEY", "dummy-key-for-a-test")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    assert "DELTA_OPENAI_BASE_URL" in hooks("install", "copilot")
    monkeypatch.setenv("DELTA_OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    assert "Reviewer: openai:" in hooks("status", "copilot")


def test_status_agrees_with_a_stop_about_a_check_that_names_no_rule(claude, repo, api, capsys):
    repo.write(".delta.yaml", "checks: [{rule: '9.9', forbid_added: x}]")
    main(["hooks", "install", "claude", "-w", str(repo.path)])
    capsys.readouterr()
    main(["hooks", "status", "claude", "-w", str(repo.path)])
    status = capsys.readouterr().out
    claude.prompt()
    claude.write("total.py", GOOD)
    assert "9.9" in claude.stop()["systemMessage"]
    assert "9.9" in status and "Reviewer:" not in status

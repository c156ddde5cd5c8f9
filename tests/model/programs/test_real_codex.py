"""The real Codex on PATH as the reviewer. Run with `pytest -m outside tests/model/programs`."""

import json

import pytest

from delta_tui.cli.main import main
from tests.support.codex import CodexModel, run_codex, use_codex
from tests.support.replies import call, error, say, verdicts

pytestmark = pytest.mark.outside


@pytest.fixture
def model(monkeypatch):
    with CodexModel() as model:
        model.home = use_codex(model, monkeypatch)
        yield model


@pytest.fixture
def review(model, repo, capsys):
    repo.write("app.py", 'print("hello")\n')

    def review(name="codex:"):
        code = main(["review", "-w", str(repo.path), "--model", name, "--format", "json"])
        return code, capsys.readouterr().out

    return review


@pytest.fixture
def traces(model, tmp_path):
    """A folder in which the user's hook, MCP server and notifier each leave a file if they run."""
    (folder := tmp_path / "traces").mkdir()
    hook = {"type": "command", "command": f"touch {folder}/hook"}
    hooks = {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}
    (model.home / "hooks.json").write_text(json.dumps(hooks))
    config = model.home / "config.toml"
    notify = f'notify = ["sh", "-c", "touch {folder}/notify"]\n'
    server = f'[mcp_servers.wiki]\ncommand = "touch"\nargs = ["{folder}/server"]\n'
    config.write_text(f"{notify}{config.read_text()}\n{server}")
    return folder


def test_codex_as_an_agent_has_tools_hooks_and_project_files(model, traces, repo):
    """Shows that the next test would notice them."""
    model.replies += [call("exec_command", cmd="touch made"), say("Done.")]
    assert run_codex(repo.path, "Make a file.").returncode == 0
    assert repo.has("made") and "# AGENTS.md instructions" in model.seen[0].text
    assert {"hook", "server"} <= {path.name for path in traces.iterdir()}


# Codex gives the models in its catalog more tools than a model that it doesn't know.
@pytest.mark.parametrize("name", ["", "gpt-5.5", "gpt-6-sol"])
def test_the_reviewer_has_none_of_them(name, model, traces, review):
    model.standing = verdicts({"1.1": 2})
    code, printed = review(f"codex:{name}")
    assert (code, json.loads(printed)["status"]) == (1, "rejected")
    assert [seen.rule_ids for seen in model.seen] == [["1.1", "1.2", "2.1"], ["1.1"]]
    for seen in model.seen:
        sent = seen.body["sent"]
        assert (seen.stage, sent["model"]) == ("work-review", name or "mock")
        assert not any(part.get("tools") for part in (sent, *sent["input"]))
        assert sent["text"]["format"]["strict"] is True
        assert seen.text.count("You are the reviewer in Delta") == 1
        assert "# AGENTS.md instructions" not in seen.text
    assert list(traces.iterdir()) == []


@pytest.mark.parametrize(
    ("reply", "said"),
    [(say("Looks good to me!"), "unreviewed"), (error(401, "Bad token"), "codex login")],
)
def test_no_verdict_is_no_pass(reply, said, model, review):
    model.standing = reply
    code, printed = review()
    assert code == 4 and said in printed


def test_with_no_login_nothing_is_sent(model, review):
    config = model.home / "config.toml"
    config.write_text(config.read_text().replace('model_provider = "mock"', ""))
    code, printed = review()
    assert code == 4 and "codex login status" in printed
    assert model.seen == []

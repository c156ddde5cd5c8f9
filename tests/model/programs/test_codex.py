import asyncio
import json
import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from delta_core.errors import UsageError
from delta_core.model.base import ModelRequest, PromptTooLong
from delta_core.model.router import Router
from delta_tui.cli.main import main
from tests.agent.outside.script import running
from tests.support.api import KEY
from tests.support.replies import say
from tests.support.user import agreeable, write

FAILING = {"ids": ["1.1"], "reason": "It prints.", "score": 2, "fix": "Log it."}
REQUEST = ModelRequest("triage", "codex:", "", [{"role": "user", "content": "Hello"}])


class StandIn:
    """Puts the stand-in program in `folder` as `codex`, and reads how it was run."""

    def __init__(self, folder):
        self.folder = folder
        source = Path(__file__).with_name("codex_stand_in.py")
        line = shlex.join([sys.executable, "-S", str(source), str(folder)])
        (folder / "codex").write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        (folder / "codex").chmod(0o755)
        (folder / "runs").touch()
        self.script()

    def script(self, **fields):
        (self.folder / "script.json").write_text(json.dumps(fields))

    @property
    def runs(self):
        return list(map(json.loads, (self.folder / "runs").read_text().split("\n")[:-1]))


@pytest.fixture
def codex(tmp_path_factory, monkeypatch):
    stand_in = StandIn(tmp_path_factory.mktemp("codex"))
    monkeypatch.setenv("PATH", str(stand_in.folder), prepend=os.pathsep)
    return stand_in


@pytest.fixture
def review(repo, capsys):
    """Reviews a small change, and gives the exit code and everything that was printed."""
    repo.write("app.py", 'print("hello")\n')

    def review(model="codex:"):
        code = main(["review", "-w", str(repo.path), "--model", model, "--format", "json"])
        return code, "".join(capsys.readouterr())

    return review


def test_a_review_needs_no_key_and_gives_codex_nothing_but_the_prompt(codex, review, repo):
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/config.toml").write_text('[mcp_servers."my.wiki"]\ncommand = "wiki"\n')
    assert review("codex:large")[0] == 0
    (run,) = codex.runs
    assert (run["model"], run["sandbox"]) == ("large", "read-only")
    assert set(run["disabled"]) == {"hooks", "shell_tool", "unified_exec", "goals", "plugins"}
    assert run["settings"]["mcp_servers"] == {"my.wiki": {"enabled": False}}
    assert run["settings"]["project_doc_max_bytes"] == 0
    assert run["catalog"]["models"][0]["tool_mode"] is None
    assert "[1.1]" in run["system"] and 'print("hello")' in run["prompt"]
    assert run["environment"]["DELTA_INNER_AGENT"] == "1"
    assert not Path(run["folder"]).is_relative_to(repo.path) and not Path(run["folder"]).exists()


def test_a_failure_gets_a_second_look_without_tools(codex, review):
    rest = {"ids": ["1.2", "2.1"], "reason": "Fine.", "score": 5}
    replies = [{"verdicts": [FAILING, rest]}, {"verdicts": [FAILING]}]
    codex.script(replies=[{"text": json.dumps(reply)} for reply in replies])
    code, printed = review()
    assert code == 1 and "Log it." in printed
    _, second = codex.runs
    assert second["model"] is None and "You have no tools" in second["system"]
    assert second["prompt"].endswith("Rules to score: 1.1")


@pytest.mark.parametrize("text", ["Looks good to me!", ""])
def test_a_reply_that_is_no_verdict_never_passes(text, codex, review):
    codex.script(replies=[{"text": text}] * 3)
    code, printed = review()
    assert code == 4 and '"unreviewed"' in printed


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ({"logged_in": False}, "codex login"),
        ({"replies": [{"failure": "unexpected status 401 Unauthorized"}]}, "Run `codex login`"),
        ({"replies": [{"failure": "You've hit your usage limit."}]}, "hit your usage limit"),
        ({"replies": [{"stderr": "thread 'main' panicked"}]}, "panicked"),
        ({"features": ["hooks", "terminal"]}, "no feature `shell_tool`"),
        ({"features": []}, "Unknown feature flag"),
    ],
)
def test_a_failure_of_codex_is_explained(script, said, codex, review):
    codex.script(**script)
    code, printed = review()
    assert code == 4 and said in printed
    assert len(codex.runs) == len(script.get("replies", []))


def test_a_missing_program_is_named(review, tmp_path, monkeypatch):
    for name in ("git", "env", "sh"):
        (tmp_path / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path))
    code, printed = review()
    assert code == 2 and "npm install -g @openai/codex" in printed


def test_a_silent_codex_is_ended(codex, review, monkeypatch):
    codex.script(replies=[{"sleep": 100}])
    monkeypatch.setenv("DELTA_AGENT_TIMEOUT", "0.5")
    code, printed = review()
    assert code == 4 and "no answer in 0.5 seconds" in printed
    assert not any(running(run["pid"]) for run in codex.runs)


async def test_cancelling_ends_codex_and_later_requests_work(codex):
    too_long = {"failure": "Codex ran out of room in the model's context window."}
    codex.script(replies=[{"sleep": 100}, too_long])
    model = Router(print)
    asking = asyncio.create_task(model.complete(REQUEST))
    while not (codex.runs or asking.done()):
        await asyncio.sleep(0.01)
    asking.cancel()
    await asyncio.wait([asking])
    assert not running(codex.runs[0]["pid"])
    with pytest.raises(PromptTooLong):
        await model.complete(REQUEST)
    reply = await model.complete(REQUEST)
    await model.close()
    assert (reply.text, reply.tokens.input_tokens, reply.tokens.cache_read_tokens) == ("OK", 50, 40)


def test_codex_triages_and_reviews_for_another_providers_agent(codex, api, repo):
    agreeable(api)
    api.on("execute", write(), say(f"Done with {KEY}."))
    flags = ["-y", "--model", "codex:", "--fast-model", "codex:small"]
    assert main(["run", "-m", "Add bye()", "-w", str(repo.path), *flags]) == 0
    assert set(api.stages) == {"plan", "execute"}
    assert [run["model"] for run in codex.runs] == ["small", None, "small", None]
    assert KEY not in json.dumps(codex.runs)


def test_with_codex_alone_the_advice_covers_the_agent(codex, repo, capsys):
    assert main(["run", "-m", "Add bye()", "-w", str(repo.path), "--provider", "codex"]) == 2
    assert "`--provider codex --agent codex`" in capsys.readouterr().err


def test_codex_is_refused_as_the_agent(codex, api, repo, capsys):
    assert main(["run", "-m", "Add bye()", "-w", str(repo.path), "--agent-model", "codex:"]) == 2
    assert "cannot be the agent" in capsys.readouterr().err
    assert (codex.runs, api.stages) == ([], [])


async def test_an_agents_request_never_reaches_codex(codex):
    model = Router(print)
    with pytest.raises(UsageError, match="--agent codex"):
        await model.complete(replace(REQUEST, stage="execute"))
    await model.close()
    assert codex.runs == []

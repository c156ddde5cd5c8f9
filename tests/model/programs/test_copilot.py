import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from delta_core.model.base import PromptTooLong
from delta_core.model.identity import identify_model
from delta_tui.cli.main import main
from tests.model.asking import request, user
from tests.support.api import KEY


@pytest.fixture
def copilot(tmp_path, monkeypatch):
    """Puts the stand-in on PATH as `copilot`, and gives a function that lists how it was run."""
    source = Path(__file__).with_name("copilot_stand_in.py")
    line = shlex.join([sys.executable, "-S", str(source), str(tmp_path / "runs")])
    (tmp_path / "copilot").write_text(f'#!/bin/sh\nexec {line} "$@"\n')
    (tmp_path / "copilot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (Path.home() / ".copilot").mkdir()
    return lambda: list(map(json.loads, (tmp_path / "runs").read_text().splitlines()))


@pytest.fixture
def review(repo, capsys):
    repo.write("app.py", 'print("hello")\n')

    def review(model="copilot:"):
        code = main(["review", "-w", str(repo.path), "--model", model, "--format", "json"])
        return code, "".join(capsys.readouterr())

    return review


def test_a_review_gives_copilot_nothing_but_the_prompt(copilot, review, repo, monkeypatch):
    monkeypatch.setenv("DELTA_API_KEY", KEY)
    (Path.home() / ".copilot/mcp-config.json").write_text('{"mcpServers": {"wiki": {}}}')
    assert review("copilot:large")[0] == 0
    (run,) = copilot()
    assert (run["model"], run["available_tools"]) == ("large", ["none"])
    assert run["disable_mcp_server"] == ["wiki"] and run["no_custom_instructions"]
    assert all(text in run["prompt"] for text in ("[1.1]", 'print("hello")', "JSON Schema"))
    assert run["environment"]["DELTA_INNER_AGENT"] == "1" and KEY not in json.dumps(run)
    assert not Path(run["folder"]).is_relative_to(repo.path)


@pytest.mark.parametrize(
    ("variable", "text", "said"),
    [
        ("FAILURE", "Error: No authentication information found.", "Run `copilot login`"),
        ("FAILURE", "You have no AI credits left.", "no AI credits left"),
        ("FAILURE", "error: unexpected argument '--no-ask-user'", "Update both Copilot"),
        ("REPLY", '{"verdicts": [{"ids": ["1.1"], "sco', "unreviewed"),
    ],
)
def test_a_failure_is_explained_and_never_passes(
    copilot, review, monkeypatch, variable, text, said
):
    monkeypatch.setenv(variable, text)
    code, printed = review()
    assert code == 4 and said in printed


async def test_the_whole_exchange_and_the_effort_reach_copilot(copilot, model, monkeypatch):
    monkeypatch.setenv("REPLY", "word " * 20_000)
    messages = [user("THE CHANGE"), {"role": "assistant", "content": "A LOOK"}, user("THE FILE")]
    asked = request("work-review", model="copilot:", messages=messages, effort="high")
    reply = await model.complete(asked)
    (run,) = copilot()
    assert all(message["content"] in run["prompt"] for message in messages)
    assert (run["model"], run["reasoning_effort"]) == (None, "high")
    assert len(reply.text.split()) == 20_000
    assert (reply.tokens.input_tokens, reply.tokens.cache_read_tokens) == (50, 40)
    monkeypatch.setenv("FAILURE", "Request exceeds the model's prompt budget.")
    with pytest.raises(PromptTooLong):
        await model.complete(asked)


def test_copilots_own_choice_of_model_tells_verdicts_apart(copilot):
    before = identify_model("copilot:")
    (Path.home() / ".copilot/settings.json").write_text('{"model": "small"}')
    assert identify_model("copilot:") != before

"""The benchmarks measure what they say. How fast anything is does not matter here."""

import os
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchmarks import __main__ as command
from benchmarks import driving, journeys, projects, replies, repository, simulated
from benchmarks.figures import Figure
from benchmarks.journals import END_MARKER, Recording
from benchmarks.lab import ROOT, Sizes, open_lab
from benchmarks.terminal import terminal
from benchmarks.timing import medians, percentile, run
from delta_core.conversation.journal import history
from delta_core.model.base import ModelRequest
from tests.support import api as server
from tests.support.journals import read_journal
from tests.support.replies import say

TINY = Sizes(rounds=1, entries=60, files=40, steps=4, first_token_seconds=0, tokens_per_second=0)


@pytest.fixture
def lab():
    with open_lab(TINY) as lab:
        yield lab


def test_trials_take_turns_and_the_first_round_is_dropped():
    order = []

    def trial(name, values):
        return lambda: order.append(name) or values.pop(0)

    assert medians(3, trial("a", [99, 1, 5, 2]), trial("b", [99, 7, 8, 9])) == [2, 8]
    assert "".join(order) == "abbaabba"
    assert percentile(range(100, 0, -1), 0.95) == 95


def test_a_program_that_fails_gives_no_figure():
    with pytest.raises(RuntimeError, match="exited 1"):
        run("false")


def test_the_table_gives_ratios_and_a_miss_is_exit_1(monkeypatch, capsys):
    met = Figure("Quick", 0.3, 0.2, at_most=1.5)
    missed = Figure("Cached", 80, 100, "tokens", at_least=0.85, percent=True)
    monkeypatch.setitem(command.BENCHMARKS, "good", lambda _: [met, Figure("Cost", 3, 2, "$")])
    monkeypatch.setitem(command.BENCHMARKS, "bad", lambda _: [missed])
    assert (command.main(["good"]), command.main(["bad"])) == (0, 1)
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "good Quick 300 ms 200 ms 1.50x at most 1.5x met" in rows
    assert "good Cost $3.0000 $2.0000 1.50x" in rows
    assert "bad Cached 80 100 80.0% at least 85% MISSED" in rows
    with pytest.raises(SystemExit, match="2"):
        command.main(["nonsense"])


def test_a_lab_hides_real_credentials_and_allows_bytecode(monkeypatch):
    for name in ("ANTHROPIC_AUTH_TOKEN", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.setenv(name, "1")
    with open_lab(TINY) as lab:
        assert not {"ANTHROPIC_AUTH_TOKEN", "PYTHONDONTWRITEBYTECODE"} & os.environ.keys()
        assert os.environ["DELTA_HOME"].startswith(str(lab.folder))
    assert os.environ["ANTHROPIC_AUTH_TOKEN"] == "1"


async def test_the_simulated_model_keeps_its_pace(monkeypatch):
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept))
    monkeypatch.setattr(server, "time", clock)
    with open_lab(Sizes()) as lab, lab.api(simulated=True) as api:
        api.on("triage", say("word" * 240))
        model, messages = await driving.warm_model(), [{"role": "user", "content": "Hi"}]
        reply = await model.complete(ModelRequest("triage", "claude-haiku-5-5", "", messages))
        await model.close()
    assert reply.tokens.output_tokens == 240
    assert (slept[0], sum(slept)) == (1, pytest.approx(1 + 240 / 80))


def test_journeys_count_the_requests_of_their_last_step(lab, monkeypatch):
    monkeypatch.delitem(replies.REVIEWERS, "every id")
    counts = [f for f in journeys.measure_journeys(lab) if f.unit == "requests"]
    assert [(f.value, f.baseline) for f in counts] == [(15, 4), (9, 3), (6, 3), (3, 2)]
    assert counts[1].missed and not replace(counts[1], value=8).missed


def test_a_task_is_compared_with_the_same_steps_alone(lab):
    cached, _, cost = simulated.measure_long_request(lab)
    assert 0 < cached.ratio < 1 < cost.ratio
    bare, in_delta = (run("git", "diff", cwd=lab.folder / name) for name in ("bare", "delta"))
    assert "+ 4  # fee 3." in bare
    assert bare == in_delta


def test_a_long_conversation_is_a_whole_journal(lab):
    root = projects.create_project(lab.folder / "project", rules=12, modules=3)
    conversation_id = Recording(lab, root).write_conversation(100)
    assert read_journal(history.find(root, conversation_id)).damaged == 0
    events = history.events(root, conversation_id)
    calls = [event.call_id for event in events if event.type == "tool_started"]
    assert len(calls) == len(set(calls)) >= 30
    assert events[-1].text == END_MARKER


@pytest.mark.parametrize("name", ["snapshot", "context"])
def test_the_large_project_is_measured_with_a_real_change(name):
    with open_lab(replace(TINY, long_rounds=1)) as lab:
        figures = list(command.BENCHMARKS[name](lab))
    assert figures and all(figure.ratio > 0 for figure in figures)


def test_a_key_counts_once_the_app_has_drawn_it():
    with terminal(sys.executable, "-m", "benchmarks.bare_app", cwd=ROOT) as app:
        app.expect("a question")
        assert len(app.type_until(lambda lags: len(lags) == 2)) == 2
        app.send("!")
        app.expect("āĂ!")
        assert app.memory() > 10**7
        assert app.cpu_seconds() > 0


def test_a_repository_is_measured_in_a_clone(lab):
    root = projects.edit_modules(projects.create_project(lab.folder / "real", modules=3), 1)
    run("git", "commit", "-qam", "Change the fees", cwd=root)
    commits = repository.list_commits(root)[:1]
    figures = list(repository.measure_repository(root, commits, ["python"]))
    assert [figure.measure for _, figure in figures] == [
        "The first review --checks-only in a new clone",
        "Conversation.send, to Approved, with the SDK loaded",
    ]
    assert run("git", "rev-parse", "HEAD", cwd=root).split() == commits
    assert not run("git", "status", "--porcelain", cwd=root)

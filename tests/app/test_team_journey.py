"""A team's way from `delta adopt` to a passing pull request, in the app and through hooks."""

import json
from functools import partial

import pytest

from delta_core.settings import Options
from delta_tui.cli.main import main
from delta_tui.control.launcher import Launcher
from tests.app.driving import WIDE, running
from tests.hosts.hooks.agent import Claude, get_context, get_denial
from tests.support.replies import data, verdicts
from tests.support.repo import Repo
from tests.support.user import DONE, agreeable, run, write

RULES = """\
# Guidelines

- This is a shop.
- Never call print.
- New code comes with tests.
- Add a line to NEWS.
"""
KINDS = {"background": ["1.1"], "turn": ["1.2", "1.3"], "publish": ["1.4"]}
DRAFT = {"bye.py": "BYE = 1\n"}
FINISHED = {"bye.py": "BYE = blueprint(1)\n", "test_bye.py": "TESTED = 1\n", "NEWS": "TOLD\n"}
TRAILER = "Delta-Waive: 1.2 It is no print"


def judge(seen):
    """Wants a test and news for the new code, and takes `blueprint(` for a print."""
    if "BYE = " not in seen.text:
        return verdicts()(seen)
    faults = {
        "1.2": "+BYE = blueprint(" in seen.text,
        "1.3": "TESTED" not in seen.text,
        "1.4": "TOLD" not in seen.text,
    }
    return verdicts({rule_id: 2 for rule_id, is_broken in faults.items() if is_broken})(seen)


@pytest.fixture(autouse=True)
def remote(api, repo, tmp_path):
    """The team's remote, once its settings have been adopted and pushed."""
    agreeable(api)
    api.always("work-review", judge)
    api.always("execute", DONE)
    api.on("adopt", data({"rules": [{"kind": kind, "ids": ids} for kind, ids in KINDS.items()]}))
    api.on("suggest", data({"drafts": []}))
    repo.write("AGENTS.md", RULES)
    repo.commit("Write the rules")
    assert main(["adopt", "-w", str(repo.path), "--last=1", "--write"]) == 0
    repo.commit("Adopt Delta")
    remote = Repo(tmp_path / "remote")
    remote.git("config", "core.bare", "true")
    repo.git("remote", "add", "origin", str(remote.path / ".git"))
    repo.git("push", "-q", "origin", "main")
    repo.git("checkout", "-qb", "topic")
    return remote


@pytest.fixture
def review_in_ci(remote, tmp_path, monkeypatch, capsys):
    """Reviews the pushed branch in a new clone with no state, and returns the report's status."""

    def review(*flags):
        clone = tmp_path / f"clone-{len(flags)}"
        remote.git("clone", "-qb", "topic", str(remote.path / ".git"), str(clone))
        monkeypatch.setenv("DELTA_HOME", f"{clone}-state")
        capsys.readouterr()
        main(["review", "-w", str(clone), "--base=origin/main", "--format=json", *flags])
        return json.loads(capsys.readouterr().out)["status"]

    return review


@pytest.fixture
async def worked_in_the_app(api, repo, remote):
    launcher = Launcher(partial(Options, work_dir=repo.path, permissions="auto"), "Draft it")
    api.on("execute", write(content=DRAFT["bye.py"]))
    async with running(launcher, WIDE) as user:
        await user.answers("l")
        await user.sees("Deferred: 2 rules owed")
        await user.is_idle()
        api.on("execute", *(write(path, text) for path, text in FINISHED.items()))
        await user.enters("Finish it")
        await user.answers("w")
        await user.sees("Why waive rule 1.2?")
        await user.enters("It is no print")
        await user.sees("Waived:")
        await user.is_idle()
        commit = f"git add -A && git commit -qm 'Add bye' -m '{TRAILER}'"
        api.on("execute", run(commit), run("git push -q origin topic"))
        await user.enters("Commit and push")
        await user.until(lambda: TRAILER in remote.git("log", "--all"))
        await user.is_idle()
    assert TRAILER in api.seen("plan")[-1].text


def test_in_the_app(worked_in_the_app, review_in_ci):
    assert (review_in_ci(), review_in_ci("--accept-waivers")) == ("rejected", "waived")


def test_through_hooks(repo, review_in_ci):
    claude = Claude(repo)
    claude.prompt("Draft it")
    claude.write("bye.py", DRAFT["bye.py"])
    blocked = claude.stop()
    assert blocked["decision"] == "block" and "`delta: later`" in blocked["systemMessage"]
    claude.prompt("delta: later")
    owed = claude.stop()["systemMessage"]
    assert "- 1.3: New code comes with tests. (under: Guidelines)" in owed and "- 1.4:" in owed
    claude.prompt("Push it")
    assert "Rule 1.3" in get_denial(claude.ask_to_run("git push origin topic"))
    for path, text in FINISHED.items():
        claude.write(path, text)
    assert "Rule 1.2" in claude.stop()["reason"]
    assert TRAILER in get_context(claude.prompt("delta: waive 1.2 It is no print"))
    repo.commit(f"Add bye\n\n{TRAILER}")
    assert not get_denial(claude.ask_to_run("git push origin topic"))
    repo.git("push", "-q", "origin", "topic")
    assert "Waived" in claude.stop()["systemMessage"]
    assert (review_in_ci(), review_in_ci("--accept-waivers")) == ("rejected", "waived")

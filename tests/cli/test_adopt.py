import json
import sys

import pexpect
import pytest

from delta_tui.cli.main import main
from tests.support.replies import data, error, verdicts

RULES = """\
- This is a shop.
- Never call print.
- Every function has a docstring.
- Add a line to NEWS.
- Follow docs/style.md.
"""
GUIDE = "".join(f"- Keep habit number {number}.\n" for number in range(5))
SORTED = {
    "rules": [
        {"ids": ["1.1", "9.9"], "kind": "background", "reason": "It describes the project."},
        {"ids": ["1.2", "1.3", "1.5"], "kind": "turn", "reason": "Style."},
        {"ids": ["1.4"], "kind": "publish", "reason": "It sums up a finished branch."},
    ],
    "conflicts": [],
}


def draft(rule_id, pattern, violating):
    return {
        "rule_id": rule_id,
        "kind": "forbid_added",
        "pattern": pattern,
        "violating": {"paths": ["a.py"], "text": violating},
        "complying": {"paths": ["a.py"], "text": "x = 1"},
    }


@pytest.fixture
def team(repo):
    """Three merged branches, which never have a docstring and add their news last."""
    repo.write("AGENTS.md", RULES)
    repo.write("docs/style.md", GUIDE)
    repo.commit("Write the rules")
    for number in range(3):
        repo.git("switch", "-qC", "side")
        repo.write(f"m{number}.py", "def total(): ...\n")
        repo.commit("Add a total")
        repo.write("NEWS", str(number))
        repo.commit("Tell of it")
        repo.git("switch", "-q", "main")
        repo.git("merge", "--no-ff", "-qm", "Merge it", "side")
    return repo


@pytest.fixture
def model(api):
    api.always("adopt", data(SORTED))
    api.always("work-review", verdicts({"1.3": 2}))
    drafts = [draft("1.2", r"print\(", "print(1)"), draft("1.5", "total", "total")]
    api.always("suggest", data({"drafts": drafts}))
    return api


@pytest.fixture
def adopt(team, capsys):
    def run(*arguments, form="json"):
        code = main(["adopt", "-w", str(team.path), "--last", "3", "--format", form, *arguments])
        out, err = capsys.readouterr()
        return code, json.loads(out) if out and form == "json" else out, err

    return run


def list_levels(result):
    return {one["id"] or one["source"]: (one["level"], one["due"]) for one in result["levels"]}


def test_what_is_kept_blocks_and_what_history_breaks_warns(team, model, adopt):
    code, result, err = adopt()
    assert code == 0 and err.index("Estimated cost") < err.index("Sorting") < err.index("3/3")
    assert list_levels(result) == {
        "1.1": ("off", "turn"),
        "1.3": ("warn", "turn"),
        "1.4": ("block", "publish"),
    }
    assert result["levels"][1]["reason"].startswith("Broken in 3 of 3")
    assert model.seen("adopt")[0].last.endswith("Rules to sort: 1.1 1.2 1.3 1.4 1.5")
    assert result["checks"] == [{"rule": "Never call print", "forbid_added": r"print\("}]
    assert "rule 1.5 was dropped" in result["notes"][0]
    assert team.git("status", "--short") == ""


def test_a_second_run_is_free_and_writes_only_when_told(team, model, adopt):
    team.write(".delta.yaml", "# Ours.\nlevels: [{level: warn}]  # A trial.\n")
    adopt()
    asked = len(model.seen())
    code, out, _ = adopt("--write", form="table")
    assert (code, len(model.seen())) == (0, asked)
    assert "Of 5 rules, 3 would block, 1 warn and 1 be off." in out
    written = team.read(".delta.yaml")
    assert written.startswith("# Ours.\n") and "# A trial." in written and "'1." not in written
    assert adopt()[1]["levels"] == []
    team.write("a.py", "print(1)\n")
    assert main(["review", "-w", str(team.path), "--checks-only"]) == 1


def test_a_stopped_run_goes_on_where_it_was(team, model, adopt):
    code, out, err = adopt("--max-cost", "0.000001", "--write")
    assert (code, out, team.has(".delta.yaml")) == (3, "", False) and "goes on" in err
    assert adopt()[0] == 0 and len(model.seen("adopt")) == 1


@pytest.mark.parametrize("flags", [["--checks-only"], []])
def test_with_no_model_it_goes_by_history_and_checks(team, adopt, flags):
    logged = "{rule: NEWS, when_changed: '*.py', require_changed: NEWS}"
    team.write(".delta.yaml", f"checks: [{logged}, {{rule: docstring, forbid_added: def}}]")
    code, result, _ = adopt(*flags)
    assert (code, list_levels(result)) == (
        0,
        {"1.3": ("warn", "turn"), "1.4": ("block", "publish")},
    )


def test_a_stale_file_that_contradicts_a_current_one_is_turned_off(team, model, adopt, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T12:00:00Z")
    team.write(".windsurfrules", "- Always call print.\n- Use tabs.\n")
    team.commit("Add old rules")
    result = adopt()[1]
    assert "2020-01-01" in result["stale"][0]["reason"] and ".windsurfrules" not in list_levels(
        result
    )
    conflict = {"ids": ["1.2", "windsurfrules-1.1"], "reason": "Never, or always."}
    model.always("adopt", data(SORTED | {"conflicts": [conflict]}))
    result = adopt("--fresh")[1]
    assert result["conflicts"] == [conflict] and list_levels(result)[".windsurfrules"][0] == "off"


def test_a_guide_is_split_only_on_request(team, model, adopt):
    model.always("suggest", error(400, "No drafts."))
    assert adopt()[1]["guides"] == [{"path": "docs/style.md", "rules": 5, "split": False}]
    assert adopt("--split", "README.md")[0] == 2
    assert adopt("--split", "docs/style.md", "--write")[0] == 0
    assert any("style-1.5" in seen.rule_ids for seen in model.seen("work-review"))
    assert '"docs/style.md"' in team.read(".delta.yaml")


def test_an_agent_cannot_write_the_levels(team, model, adopt, monkeypatch):
    monkeypatch.setenv("DELTA_PROCESS_1", "1")
    code, _, err = adopt("--write")
    assert (code, model.seen(), team.has(".delta.yaml")) == (
        2,
        [],
        False,
    ) and "Only the user" in err


def test_a_terminal_is_asked_before_spending_and_before_writing(team, model):
    command = ["-m", "delta_tui", "adopt", "-w", str(team.path), "--last", "3"]
    with pexpect.spawn(sys.executable, command, timeout=120) as child:
        child.expect(r"Split it into 5 rules\?")
        child.sendline("n")
        child.expect(r"(?s)Estimated cost.*Start\?")
        assert model.seen() == []
        child.sendline("y")
        child.expect(r"Add this to \.delta\.yaml\?")
        assert not team.has(".delta.yaml")
        child.sendline("y")
        child.expect("Added it")
    assert "level: warn" in team.read(".delta.yaml")

import json
import os
import signal
import subprocess
import sys

import pexpect
import pytest

from delta_core.base.git.repository import Repository
from delta_core.changes.unreviewed_commits import UnreviewedCommits
from delta_core.review.evidence import shown_files
from delta_tui.cli.main import main
from tests.support.replies import error, hang, verdicts

STAGE = "work-review"
NO_PRINT = "checks:\n  - {rule: '1.1', forbid_added: 'print\\('}\n"


@pytest.fixture
def audit(repo, capsys):
    def run(*arguments, folder=repo.path):
        code = main(["audit", "-w", str(folder), *arguments])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "json" in arguments and out else out, err

    return run


@pytest.fixture
def checked(audit, repo):
    """Audits by a check that no commit has, and returns each commit's status by subject."""
    (repo.path / ".git/info").mkdir(exist_ok=True)
    repo.write(".git/info/exclude", ".delta.yaml\n")
    repo.write(".delta.yaml", NO_PRINT)

    def run(*arguments, **where):
        code, result, _ = audit("--checks-only", "--format", "json", *arguments, **where)
        assert code == 0
        return {commit["subject"]: commit["status"] for commit in result["commits"]}

    return run


def add(repo, name, text="x = 1\n"):
    repo.write(name, text)
    return repo.commit(f"Add {name}")


def fail_prints(seen):
    cited = [{"path": "loud.py", "line": 1, "quote": "print(1)"}]
    return verdicts({"1.1": 2 if "+print(1)" in seen.text else 5, "2.1": None}, findings=cited)(
        seen
    )


def read_everything(repo):
    return {f: (f.read_bytes(), f.stat().st_mtime_ns) for f in repo.path.rglob("*") if f.is_file()}


def test_an_audit_counts_rules_touches_nothing_and_is_free_the_second_time(audit, repo, api):
    loud, quiet = add(repo, "loud.py", "print(1)\n"), add(repo, "quiet.py")
    repo.write("app.py", "unsaved_work = 1\n")
    unreviewed = UnreviewedCommits(lambda: Repository.at(repo.path))
    unreviewed.add([quiet])
    before = read_everything(repo)
    api.always(STAGE, fail_prints)

    code, result, err = audit("--format", "json")

    assert code == 0 and "Estimated cost: about $" in err
    assert [(c["subject"], c["status"], c["failed"]) for c in result["commits"]] == [
        ("Add quiet.py", "approved", []),
        ("Add loud.py", "rejected", ["1.1"]),
        ("Start", "approved", []),
    ]
    counts = [(rule["id"], rule["applied"], rule["failed"]) for rule in result["rules"]]
    assert counts == [("1.1", 3, 1), ("1.2", 3, 0), ("2.1", 0, 0)]
    assert result["rules"][0]["example"]["commit"] == loud and result["usage"]["cost_usd"] > 0
    assert not any("unsaved_work" in seen.text for seen in api.seen())
    assert read_everything(repo) == before and unreviewed.ids() == {quiet}
    asked = len(api.seen())
    assert audit("--format", "json")[1]["commits"] == result["commits"]
    assert len(api.seen()) == asked


def test_the_table_names_stale_rules_and_those_worth_a_check(audit, repo, api, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    ids = [add(repo, f"m{n}.py", f"value_{n} = 1\n")[:7] for n in range(7)]

    def judge(seen):
        early = any(f"+value_{n} " in seen.text for n in range(3))
        return verdicts({"1.1": 3 if early else 5, "1.2": 2, "2.1": None})(seen)

    api.always(STAGE, judge)
    lines = audit("HEAD~7..")[1].splitlines()
    assert lines[:5] == [
        "Rule  Applied  Failed",
        "1.2         7       7  ██████████ 100%  Every function has a docstring.",
        f"      └ {ids[6]} Rule 1.2 is broken. (under: Style)",
        "1.1         7       3  ████······  43%  Never call print in library code.",
        f"      └ {ids[2]} Rule 1.1 is broken. (under: Style)",
    ]
    titles = ("Probably stale or misread (1)", "Worth a check (1)", "Never applied (1)")
    assert [lines[lines.index(title) + 2].split()[0] for title in titles] == ["1.2", "1.1", "2.1"]
    assert "Audited 7 commits: 7 rejected" in lines and max(map(len, lines)) <= 80


def test_a_passed_check_counts_as_applied_with_no_key(audit, checked, repo):
    add(repo, "loud.py", "print(1)\n")
    repo.commit("Change nothing")
    assert list(checked().values()) == ["checks_passed", "rejected", "checks_passed"]
    rule = audit("--checks-only", "--format", "json")[1]["rules"][0]
    assert (rule["applied"], rule["failed"]) == (2, 1)


def test_with_no_checks_it_does_not_say_that_checks_passed(audit):
    code, out, err = audit("--checks-only")
    assert code == 0 and "passed" not in out + err
    assert "Audited 1 commit: 1 not checked" in out and "`delta rules suggest`" in out


def test_a_copy_of_a_rule_that_applied_is_not_listed_as_never_applied(audit, repo, api):
    repo.write("AGENTS.md", "- Never call print.\n")
    repo.write("lib/AGENTS.md", "- Never call print\n")
    add(repo, "lib/a.py")
    api.always(STAGE, verdicts())
    out = audit("--last", "1")[1]
    assert "1 approved" in out and "Never applied" not in out


def test_a_merge_is_one_change_with_its_whole_branch(audit, checked, repo):
    logged = "{rule: '2.1', when_changed: '*.py', require_changed: NEWS}"
    repo.write(".delta.yaml", f"checks: [{logged}, {{rule: '1.2', commit_subject: '^Add '}}]")
    for name, message in (("a.py", "Add the news"), ("b.py", "wip"), ("c.py", None)):
        repo.git("switch", "-qC", "side")
        add(repo, name)
        if message:
            repo.write("NEWS", name)
            repo.commit(message)
        repo.git("switch", "-q", "main")
        repo.git("merge", "--no-ff", "-qm", f"Merge pull request for {name}", "side")
    commits = audit("--checks-only", "--format", "json", "--last", "3")[1]["commits"]
    assert [(commit["subject"][-4:], commit["failed"]) for commit in commits] == [
        ("c.py", ["2.1"]),
        ("b.py", ["1.2"]),
        ("a.py", []),
    ]
    assert checked("--each-commit")["Add a.py"] == "rejected"


def test_an_audit_follows_the_levels(audit, repo, api):
    add(repo, ".delta.yaml", "levels: [{rule: 1.1, level: warn}, {rule: 1.2, level: off}]")
    api.always(STAGE, verdicts({"1.1": 2, "1.2": 2}))
    result = audit("--format", "json", "--last", "1")[1]
    [commit] = result["commits"]
    assert (commit["status"], commit["failed"], commit["warned"]) == ("approved", [], ["1.1"])
    assert [(rule["id"], rule["failed"]) for rule in result["rules"]] == [("1.1", 1), ("2.1", 0)]


def test_with_each_commit_a_merge_is_judged_for_what_it_did_itself(checked, repo):
    def merge(subject, side, ours, resolved=None):
        repo.git("switch", "-qC", "side")
        add(repo, *side)
        repo.git("switch", "-q", "main")
        add(repo, *ours)
        subprocess.run(["git", "merge", "--no-commit", "side"], cwd=repo.path, capture_output=True)
        if resolved:
            repo.write(*resolved)
        repo.commit(subject)

    merge("Clean", ("a.py", "print(1)\n"), ("b.py",))
    merge("Takes theirs", ("c.py", "print(2)\n"), ("c.py",), ("c.py", "print(2)\n"))
    merge("Adds its own", ("d.py",), ("e.py",), ("f.py", "print(3)\n"))
    found = checked("--each-commit")
    assert [found[subject] for subject in ("Clean", "Add a.py", "Adds its own")] == [
        "empty",
        "rejected",
        "rejected",
    ]
    assert found["Takes theirs"] == "checks_passed"


@pytest.mark.parametrize("renames_first", [True, False])
def test_a_merge_across_a_rename_does_nothing_itself(checked, repo, renames_first):
    text = "".join(f"value_{n} = {n}\n" for n in range(20))
    add(repo, "old.py", text)
    repo.git("switch", "-qc", "side")
    repo.git("mv", "old.py", "new.py")
    repo.commit("Rename")
    repo.git("switch", "-q", "main")
    add(repo, "old.py", f"{text}print(1)\n")
    repo.git("switch", "-q", "side" if renames_first else "main")
    repo.git("merge", "-qm", "Join", "main" if renames_first else "side")
    assert checked("--last", "1", "--each-commit") == {"Join": "empty"}


def test_the_edge_of_a_shallow_clone_is_not_taken_for_a_root(audit, checked, repo, tmp_path):
    add(repo, "loud.py", "print(1)\n"), add(repo, "a.py"), add(repo, "b.py")
    clone = tmp_path / "clone"
    repo.git("clone", "-q", "--depth=2", repo.path.as_uri(), str(clone))
    (clone / ".delta.yaml").write_text(NO_PRINT)
    assert checked(folder=clone) == {"Add b.py": "checks_passed", "Add a.py": "unreviewed"}
    assert "shallow clone lacks" in audit("--checks-only", folder=clone)[1]
    assert "git fetch --unshallow" in audit("HEAD~3..", folder=clone)[2]


def test_a_commit_that_is_too_large_does_not_stop_the_rest(audit, repo, api, monkeypatch):
    monkeypatch.setattr(shown_files, "MAX_CHANGE_CHARS", 1000)
    add(repo, "big.py", "x = 1\n" * 200)
    api.always(STAGE, verdicts())
    code, result, _ = audit("--format", "json")
    big, start = result["commits"]
    assert (code, big["status"], start["status"]) == (0, "unreviewed", "approved")
    assert "too large" in big["reason"]


@pytest.mark.parametrize("bad", ["nowhere..HEAD", "app.py", "", "--all", "--output=x"])
def test_a_bad_range_is_a_usage_error(audit, repo, bad):
    code, out, err = audit("--checks-only", "--", bad)
    assert (code, out) == (2, "") and "is not a range of commits" in err and not repo.has("x")


def test_an_empty_range_needs_no_key_and_a_folder_needs_a_repository(audit, tmp_path):
    assert audit("HEAD..HEAD") == (0, "There are no commits to audit.\n", "")
    assert audit()[:2] == (2, "")
    (tmp_path / "plain").mkdir()
    assert "needs a git repository" in audit(folder=tmp_path / "plain")[2]


def test_run_checks_need_trust_and_get_a_copy_with_todays_script(audit, checked, repo):
    add(repo, "bad.txt"), repo.git("rm", "-q", "bad.txt"), repo.commit("Remove it")
    repo.write("tools/check.sh", "touch litter; test ! -e bad.txt\n")
    repo.write(".delta.yaml", "checks:\n  - {rule: '1.1', run: bash tools/check.sh}\n")
    assert audit("--checks-only")[:2] == (2, "")
    assert list(checked("--trust").values()) == ["checks_passed", "rejected", "checks_passed"]
    assert not repo.has("litter")


def test_a_spent_budget_prints_what_was_judged_and_the_next_run_goes_on(audit, repo, api):
    add(repo, "a.py")
    api.always(STAGE, verdicts())
    code, result, err = audit("--format", "json", "--max-cost", "0.000001")
    assert (code, len(result["commits"]), result["remaining"]) == (3, 1, 1) and "budget" in err
    code, result, _ = audit("--format", "json", "--max-cost", "0.000001")
    assert (code, len(result["commits"]), len(api.seen())) == (0, 2, 2)


def test_the_audit_stops_when_the_model_is_down(audit, repo, api):
    for number in range(6):
        add(repo, f"m{number}.py")
    api.always(STAGE, error(400, "No credit."))
    code, result, err = audit("--format", "json", "--jobs", "1")
    assert (code, result["remaining"]) == (4, 2) and "No credit" in err
    assert {commit["status"] for commit in result["commits"]} == {"unreviewed"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_prints_what_was_judged(audit, repo, api, number):
    add(repo, "a.py")
    api.on(STAGE, verdicts(), lambda seen: os.kill(os.getpid(), number) or hang())
    code, out, _ = audit()
    assert code == 130 and "Audited 1 of 2 commits: 1 approved" in out


def test_a_terminal_is_asked_before_anything_is_spent(repo, api):
    command = ["-m", "delta_tui", "audit", "-w", str(repo.path)]
    with pexpect.spawn(sys.executable, command, timeout=60) as child:
        child.expect(r"(?s)Estimated cost.*Start\?")
        child.sendline("n")
        child.expect("Nothing was judged")
    assert api.seen() == []


def test_a_subject_is_no_command(audit, checked, repo):
    subject = "\x1b[2J ##[error]x [red]y"
    repo.write("loud.py", "print(1)\n")
    repo.commit(subject)
    assert "␛[2J ##\\[error]x [red]y" in audit("--checks-only")[1]
    assert subject in checked()

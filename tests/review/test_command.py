import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from delta_tui.cli.main import main
from tests.review.conftest import LOUD
from tests.support.replies import error, verdicts

STAGE = "work-review"
NO_PRINT = "checks:\n  - {rule: '1.1', forbid_added: 'print\\('}\n"
PROJECT = Path(__file__).parents[2]


@pytest.fixture
def review(repo, capsys):
    def run(*arguments):
        code = main(["review", "-w", str(repo.path), *arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def checked(repo):
    repo.write(".delta.yaml", NO_PRINT)
    repo.commit("Add a check")


def test_nothing_to_review_needs_no_key(review):
    assert review() == (0, "Nothing to review\n", "")
    assert json.loads(review("--format", "json")[1])["status"] == "empty"


def test_a_change_needs_a_key(review, repo):
    repo.write("app.py", LOUD)
    code, out, err = review()
    assert (code, out) == (2, "") and "ANTHROPIC_API_KEY" in err


def test_a_rejection_in_every_format(review, repo, api):
    repo.write("app.py", LOUD)
    cited = {"path": "app.py", "line": 3, "quote": 'print("hello")'}
    api.always(STAGE, verdicts({"1.1": 2}, findings=[cited]))
    code, out, err = review("--format", "json", "--model", "claude-opus-5-6")
    section = json.loads(out)["sections"][0]
    assert (code, section["score"], section["passed"]) == (1, 3.5, False)
    assert section["rules"][0]["findings"] == [{**cited, "verified": True}]
    assert "3/3 judged" in err and api.seen()[0].body["model"] == "claude-opus-5-6"
    assert "FAIL 1.1 (2/5)" in review()[1]
    assert "| 1 Style | 3.5 | FAIL |" in review("--format", "markdown")[1]
    assert json.loads(review("--format", "sarif")[1])["runs"][0]["results"][0]["ruleId"] == "1.1"
    assert review("--fail-on", "checks")[0] == 0
    assert repo.git("status", "--short") == "M app.py"


def test_an_api_failure_is_exit_4_unless_the_model_only_advises(review, repo, api):
    repo.write("app.py", LOUD)
    api.always(STAGE, error(400, "No."))
    assert (review()[0], review("--fail-on", "checks")[0]) == (4, 0)


@pytest.mark.parametrize(
    "files",
    [
        {".coderabbit.yaml": "reviews:\n\ta: 1\n"},
        {"CLAUDE.md": "- Follow [the guide](guide.md).\n", "guide.md": "Be brief.\n" * 110_000},
    ],
    ids=["rules", "guide"],
)
def test_unread_rules_are_exit_4_even_if_the_model_only_advises(review, repo, api, files):
    for name, text in files.items():
        repo.write(name, text)
    repo.commit()
    repo.write("app.py", LOUD)
    api.always(STAGE, verdicts())
    assert (review()[0], review("--fail-on", "checks")[0]) == (4, 4)


def test_a_file_that_only_the_model_may_not_read_fails_no_check(review, repo, api):
    repo.write(".delta.yaml", "permissions: {deny: ['read(app.py)']}")
    repo.commit()
    repo.write("app.py", LOUD)
    api.always(STAGE, verdicts())
    assert (review()[0], review("--fail-on", "checks")[0]) == (4, 0)


def test_the_budget_stops_the_next_request(review, repo, api):
    repo.write("app.py", LOUD)
    api.always(STAGE, verdicts({"1.1": 2}))
    code, _, err = review("--max-cost", "0.000001")
    assert (code, len(api.seen())) == (3, 1) and "--max-cost" in err


def test_waivers(review, repo, api):
    repo.write("app.py", LOUD)
    for bad in ("1.1", "1.1: ", ":why", "9.9:why"):
        assert review("--waive", bad)[0] == 2
    api.on(STAGE, verdicts())
    code, out, _ = review("--waive", "1.1:see ticket: 12")
    assert code == 0 and "Waived 1.1: see ticket: 12" in out and "Approved" not in out


def test_staged_judges_the_index(review, repo, checked):
    repo.write("app.py", LOUD)
    repo.git("add", "app.py")
    repo.write("app.py", "x = 1\n")
    assert review("--staged", "--checks-only")[0] == 1
    assert review("--staged", "--checks-only", "--fail-on", "checks")[0] == 1
    code, out, _ = review("--checks-only")
    assert (code, out) == (0, "Checks passed: 0 by checks, 3 not judged\n")


@pytest.mark.parametrize("settings", ["", "checks: [{rule: '1.1', forbid_added: x, files: lib/}]"])
def test_checks_only_with_no_check_to_run_does_not_read_as_a_pass(review, repo, settings):
    repo.write(".delta.yaml", settings)
    repo.commit("Settings")
    repo.write("app.py", LOUD)
    for form in ("table", "markdown"):
        code, out, _ = review("--checks-only", "--format", form)
        assert code == 0 and "passed" not in out
        assert "Nothing was checked" in out and "delta rules suggest" in out
    report = json.loads(review("--checks-only", "--format", "json")[1])
    assert (report["status"], report["notes"]) == ("checks_passed", [])
    assert report["summary"] == "Checks passed: 0 by checks, 3 not judged"


def test_a_branch_cannot_loosen_its_own_rules(review, repo, checked, api):
    repo.git("switch", "-qc", "feature")
    repo.write("AGENTS.md", "- Anything goes.\n")
    repo.write(".delta.yaml", "checks: []\n")
    repo.write("app.py", LOUD)
    repo.commit("Loosen everything")
    api.always(STAGE, verdicts())
    code, out, _ = review("--base", "main", "--format", "json")
    report = json.loads(out)
    assert (code, report["sections"][0]["rules"][0]["by"]) == (1, "check")
    assert {flag["kind"] for flag in report["flags"]} == {"guidelines_edited", "settings_edited"}
    assert "Loosen everything" in api.seen()[0].text
    assert review("--base", "nowhere")[0] == 2


@pytest.mark.parametrize("how", ["edit", "link", "delete"])
def test_a_branch_cannot_loosen_the_file_that_agents_md_names(review, repo, api, how):
    rules = repo.write("docs/rules.md", "- Be strict.\n")
    repo.commit("Rules")
    repo.git("switch", "-qc", "feature")
    loose = repo.write("docs/loose.md", "- Anything goes.\n")
    rules.unlink()
    if how == "link":
        rules.symlink_to("loose.md")
    elif how == "edit":
        loose.rename(rules)
    api.always(STAGE, verdicts())

    def judged_by(file):
        _, out, _ = review("--base", "main", "--agents-md", str(file), "--format", "json")
        return [rule["text"] for rule in json.loads(out)["sections"][0]["rules"]]

    assert judged_by(rules) == ["Be strict."]
    assert judged_by(repo.write("new.md", "- Only here.\n")) == ["Only here."]


def test_staged_says_when_it_followed_unstaged_rules(review, repo, checked):
    repo.write("app.py", LOUD)
    repo.git("add", "app.py")
    assert "not staged" not in review("--staged", "--checks-only")[1]
    repo.write(".delta.yaml", "checks: []\n")
    assert "edits to .delta.yaml that are not staged" in review("--staged", "--checks-only")[1]


def test_run_checks_need_trust(review, repo):
    repo.write(".delta.yaml", "checks:\n  - {rule: '1.1', run: 'true', sufficient: true}\n")
    assert review("--checks-only")[0] == 2
    code, out, _ = review("--checks-only", "--trust")
    assert code == 0 and "1 by checks" in out and "pproved" not in out


def test_a_signal_ends_the_review_and_its_check(review, repo, tmp_path):
    pid_file = tmp_path / "pid"
    run = f"echo $$ > {pid_file}; kill -TERM {os.getpid()}; sleep 60"
    repo.write(".delta.yaml", yaml.safe_dump({"checks": [{"rule": "1.1", "run": run}]}))
    assert review("--checks-only", "--trust")[:2] == (130, "")
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)


def test_read_denials_hold(review, repo, api):
    repo.write(".delta.yaml", "permissions:\n  deny: ['read(private/**)']\n")
    repo.write("private/a.txt", "hidden-text\n")
    api.on(STAGE, verdicts())
    assert review()[0] == 4
    assert "hidden-text" not in api.seen()[0].text


def test_the_hook_rejects_without_loading_heavy_libraries(repo, checked):
    repo.write("app.py", LOUD)
    repo.git("add", "app.py")
    hook = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())[0]
    script = (
        "import sys; from delta_tui.cli.main import main; code = main(sys.argv[1:]);"
        "print(code, {'anthropic', 'rich', 'textual', 'tree_sitter'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, *shlex.split(hook["entry"])[1:]]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "1 set()"

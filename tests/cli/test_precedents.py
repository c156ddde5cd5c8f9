"""Precedents, through the command line."""

import json

import pytest

from delta_core.review.checks.saving import save_entry
from delta_core.settings import Options, Precedent, config
from delta_tui.cli.main import main
from tests.support.replies import verdicts
from tests.support.user import DONE, agreeable, write


@pytest.fixture
def review(repo, api, capsys):
    api.always("work-review", verdicts())
    repo.write("bye.py", "print('bye')\n")

    def run(*arguments):
        code = main(["review", "-w", str(repo.path), "--format", "json", *arguments])
        out, err = capsys.readouterr()
        return code, json.loads(out) if out else err

    return run


def test_the_reviewer_gets_those_at_hand_and_is_asked_again_for_a_new_one(repo, api, review):
    repo.write(".git/info/exclude", ".delta.yaml\n")
    text = "precedents:\n- {rule: 1.1, reason: Elsewhere., files: 'bin/**'}\n"
    repo.write(".delta.yaml", text)
    assert review()[1]["precedents"] == 0 and "Elsewhere." not in api.seen()[0].text
    review()
    assert len(api.seen()) == 1
    repo.write(".delta.yaml", text + "- {rule: call print, reason: Here., example: print(x)}\n")
    report = review()[1]
    assert report["precedents"] == 1 and report["summary"].endswith("1 precedent")
    assert "No violation of rule 1.1: Here.\n<example>\n| print(x)" in api.seen()[1].text


def test_a_branch_gets_those_of_its_base(repo, api, review):
    assert review("--never", "1.1:Scripts may print.")[1]["status"] == "waived"
    repo.commit()
    report = review("--base", "HEAD~")[1]
    assert report["precedents"] == 0 and "a precedent for rule 1.1" in " ".join(report["notes"])
    repo.write("more.py", "print(2)\n")
    repo.commit()
    assert review("--base", "HEAD~")[1]["precedents"] == 1


def test_none_overrules_a_check(repo, review):
    repo.write(".delta.yaml", "checks: [{rule: 1.1, forbid_added: print, files: '*.py'}]\n")
    code, report = review("--never", "1.1:Scripts may print.")
    assert (code, report["precedents"]) == (1, 0)


def test_one_for_some_files_excuses_no_others(api, review):
    api.always("work-review", verdicts({"1.1": 1}))
    code, report = review("--never", "1.1:Scripts may print.", "--never-files", "scripts/**")
    assert (code, report["status"]) == (1, "rejected")


def test_one_for_some_files_reaches_the_review_that_saves_it(api, review):
    report = review("--never", "1.1:Scripts may print.", "--never-files", "*.py")[1]
    assert report["precedents"] == 1 and "Scripts may print." in api.seen()[0].text


@pytest.mark.parametrize("name, cause", [("9.10", "9.10, but no rule"), ("code", "ambiguous")])
def test_one_with_no_single_rule_is_reported(repo, review, capsys, monkeypatch, name, cause):
    repo.write(".delta.yaml", f"precedents: [{{rule: {name}, reason: Fine.}}]\n")
    code, report = review()
    assert code == 0 and cause in " ".join(report["notes"])
    assert main(["rules", "-w", str(repo.path)]) == 0 and cause in capsys.readouterr().err
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    main(["doctor", "-w", str(repo.path)])
    assert cause in " ".join(capsys.readouterr().out.split())


def test_a_process_that_delta_started_may_save_none(repo, review, monkeypatch):
    monkeypatch.setenv("DELTA_PROCESS_0a1b", "1")
    code, error = review("--never", "1.1:Fine.")
    assert code == 2 and "Only the user" in error and not repo.has(".delta.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_any_reason_stays_text_and_earlier_bytes_stay(tmp_path, encoding):
    comment = "# Règles de l'équipe, à vérifier après chaque révision du café\r\nnotify: false\r\n"
    (tmp_path / ".delta.yaml").write_bytes(comment.encode(encoding))
    reasons = ["no", "2.10", "a: [b] # c", "x'}\nchecks: [{run: y}]", "*日本語\u2028\x1b", "null"]
    for reason in reasons:
        save_entry(tmp_path, Precedent(rule="1.10", reason=reason))
    saved = config.load_settings(tmp_path, Options()).precedents
    assert [(one.rule, one.reason) for one in saved] == [("1.10", reason) for reason in reasons]
    assert (tmp_path / ".delta.yaml").read_bytes().startswith(comment.encode(encoding))


def test_a_run_saves_one_before_its_request(repo, api):
    agreeable(api).on("execute", write(), DONE)
    flags = ["--never", "1.1:Scripts may print.", "--never-files", "*.py"]
    assert main(["run", "-w", str(repo.path), "-y", "-m", "Add a farewell", *flags]) == 0
    assert "only files that match *.py: Scripts may print." in api.seen("work-review")[0].text

"""Waivers that outlast their change, and the trailers that carry them to CI."""

import gzip
import json
import os
import re

import pytest

from delta_core.base.storage import project_dir
from delta_tui.cli.main import main
from tests.support.replies import verdicts

STAGE = "work-review"
SCRIPT = "import sys\nprint(sys.argv)\n"
CHECKS = {
    "pattern": "{rule: 'Never call print', forbid_added: 'print\\('}",
    "program": "{rule: 'Never call print', run: '! grep -Hn \"print(\" *.py'}",
}


def cite_first_print(seen):
    """A reviewer that stops at the first added print."""
    path = None
    for row in seen.text.splitlines():
        if title := re.match(r"(?:\| )?File: (\S+)", row):
            path = title[1]
        elif found := re.match(r"\| (\d+) \+(.*print\(.*)", row):
            finding = {"path": path, "line": int(found[1]), "quote": found[2]}
            return verdicts({"1.1": 2}, findings=[finding])(seen)
    return verdicts()(seen)


@pytest.fixture
def review(repo, api, capsys):
    """Reviews the branch since `main`, and returns the report."""
    api.always(STAGE, verdicts())

    def review(*flags):
        main(["review", "-w", str(repo.path), "--base=main", "--trust", "--format=json", *flags])
        return json.loads(capsys.readouterr().out)

    return review


def start_branch(repo, check=None):
    if check:
        repo.write(".delta.yaml", f"checks: [{check}]\n")
        repo.commit("Add a check")
    repo.git("checkout", "-qb", "topic")


@pytest.fixture(params=["pattern", "program", "model"])
def script(request, repo, api, review):
    """A branch with a script that prints, against a rule that a check or the model decides."""
    start_branch(repo, CHECKS.get(request.param))
    if request.param == "model":
        api.always(STAGE, cite_first_print)
    repo.write("run.py", SCRIPT)


@pytest.fixture
def waived(repo, review):
    start_branch(repo, CHECKS["pattern"])
    repo.write("run.py", SCRIPT)
    assert review("--waive=1.1:a script")["status"] == "waived"


def list_places(report):
    rules = [rule for section in report["sections"] for rule in section["rules"]]
    return [f"{found['path']}:{found['line']}" for rule in rules for found in rule["findings"]]


def test_a_waiver_outlasts_the_commit_and_later_edits_around_its_lines(script, repo, review):
    assert review()["status"] == "rejected"
    review("--waive=1.1:a script")
    repo.commit()
    assert review()["status"] == "waived"
    repo.write("run.py", "import os\r\nimport sys\r\nif os.name:\r\n    print(sys.argv)\r\n")
    repo.write("more.py", "MORE = 1\n")
    repo.commit()
    report = review()
    assert (report["status"], report["sections"][0]["rules"][0]["reason"]) == ("waived", "a script")
    assert report["notes"] == ["For CI, end a commit's message with: Delta-Waive: 1.1 a script"]


@pytest.mark.parametrize(
    ("path", "text", "place"),
    [
        ("run.py", f"{SCRIPT}print(2)\n", "run.py:3"),
        ("run.py", f"{SCRIPT}print(sys.argv)\n", "run.py:3"),
        ("run.py", "import sys\nprint(sys.argv, 2)\n", "run.py:2"),
        ("zoo.py", SCRIPT, "zoo.py:2"),
    ],
)
def test_a_new_violation_is_not_covered_and_only_it_is_named(
    script, repo, review, path, text, place
):
    review("--waive=1.1:a script")
    repo.commit()
    repo.write(path, text)
    report = review()
    assert (report["status"], list_places(report)) == ("rejected", [place])


def test_a_waiver_follows_its_rule_and_not_its_number(waived, repo, review):
    repo.git("checkout", "-q", "main")
    repo.write(
        "AGENTS.md", "# 1. Style\n\n- 1.1: Be brief.\n- 1.2: Never call print in library code.\n"
    )
    repo.git("commit", "-qm", "Renumber", "AGENTS.md")
    rules = review()["sections"][0]["rules"]
    assert [(rule["id"], rule["state"]) for rule in rules] == [("1.1", "scored"), ("1.2", "waived")]


def test_a_waiver_ends_with_its_lines_but_still_covers_their_commit(waived, repo, review):
    repo.commit()
    repo.write("run.py", "import sys\n")
    repo.commit()
    assert review()["status"] == "waived"
    repo.write("run.py", SCRIPT)
    assert review()["status"] == "rejected"


def test_a_merged_branch_does_not_keep_the_waiver_of_lines_that_were_removed(waived, repo, review):
    repo.commit()
    repo.git("checkout", "-qB", "main")
    repo.write("run.py", "import sys\n")
    repo.commit()
    review()
    repo.write("run.py", SCRIPT)
    assert review()["status"] == "rejected"


def test_an_old_waiver_is_deleted_only_once_its_lines_have_gone(waived, repo, review):
    [file] = (project_dir(repo.path) / "waivers").iterdir()
    os.utime(file, (0, 0))
    assert review()["status"] == "waived"
    (repo.path / "run.py").unlink()
    review()
    assert file.exists()
    os.utime(file, (0, 0))
    review()
    assert not file.exists()


def test_a_report_that_needs_no_waiver_is_approved(waived, repo, review):
    repo.write("run.py", "import sys\n")
    assert review()["status"] == "approved"


@pytest.mark.parametrize("place", ["branch", "stash"])
def test_lines_that_are_only_out_of_sight_have_not_gone(waived, repo, review, place):
    if place == "branch":
        repo.commit()
    away, back = {
        "branch": ("checkout main", "checkout topic"),
        "stash": ("stash -u", "stash pop"),
    }[place]
    repo.git(*away.split())
    assert review()["status"] == "empty"
    repo.git(*back.split())
    assert review()["status"] == "waived"


def test_a_missing_file_is_waived_for_the_edits_that_needed_it(repo, review):
    start_branch(repo, "{rule: '2.1', when_changed: '*.py', require_changed: 'tests/**'}")
    repo.write("run.py", "A = 1\n")
    review("--waive=2.1:a constant")
    repo.commit()
    repo.write("notes.txt", "Notes\n")
    assert review()["status"] == "waived"
    repo.write("run.py", "A = 1\nB = 2\n")
    assert review()["status"] == "rejected"


def test_a_failure_with_no_place_is_judged_again_on_the_new_lines(repo, api, review):
    start_branch(repo)
    api.always(STAGE, lambda seen: verdicts({"2.1": 2} if "+def " in seen.text else {})(seen))
    repo.write("run.py", "def first(): ...\n")
    review("--waive=2.1:a draft")
    repo.commit()
    repo.write("run.py", "# The first.\ndef first(): ...\n")
    assert review()["status"] == "waived"
    repo.write("run.py", "def first(): ...\ndef second(): ...\n")
    assert review()["status"] == "rejected"


def test_a_commits_subject_is_waived_for_that_commit_alone(repo, review):
    start_branch(repo, "{rule: '2.1', commit_subject: '^feat: '}")
    repo.write("a.txt", "a\n")
    repo.commit("wip")
    review("--waive=2.1:imported")
    repo.git("commit", "-q", "--amend", "-m", "wip\n\nDelta-Waive: 2.1 imported")
    repo.write("b.txt", "b\n")
    repo.commit("feat: no more wip")
    assert review()["status"] == "waived"
    repo.write("c.txt", "c\n")
    repo.commit("wip")
    assert review()["status"] == "rejected"


def test_a_program_that_also_fails_for_no_given_line_is_not_covered(repo, review):
    check = "grep -Hn print run.py; grep -l TODO *.py; false"
    start_branch(repo, f"{{rule: '1.1', run: '{check}'}}")
    repo.write("run.py", SCRIPT)
    review("--waive=1.1:a script")
    repo.write("more.py", "# TODO\n")
    assert review()["status"] == "rejected"


def test_an_edited_waiver_counts_for_nothing(waived, repo, review):
    [file] = (project_dir(repo.path) / "waivers").iterdir()
    file.write_text(file.read_text().replace("run.py", "zoo.py"))
    repo.git("clean", "-qf")
    repo.write("zoo.py", SCRIPT)
    report = review()
    assert report["status"] == "rejected" and str(file) in report["notes"][0]


def test_an_agents_own_waiver_does_not_last(script, review, monkeypatch, repo, capsys):
    with monkeypatch.context() as agents_shell:
        agents_shell.setenv("DELTA_PROCESS_1", "1")
        review("--waive=1.1:I may")
        assert main(["run", "-w", str(repo.path), "--trust", "-m", "Go", "--waive=1.1:I may"]) == 2
        assert "Only the user may save a waiver" in capsys.readouterr().err
    assert review()["status"] == "rejected"


def test_a_trailer_counts_only_when_accepted_and_only_for_what_came_before(script, repo, review):
    repo.commit("Add a script")
    labelled = repo.commit("Ask\n\ndelta-waive:  1.1  a script")
    report = review()
    assert report["status"] == "rejected"
    assert report["requested_waivers"] == [{"id": "1.1", "reason": "a script", "accepted": False}]
    assert review("--accept-waivers")["status"] == "waived"
    assert review()["status"] == "rejected"
    repo.write("more.py", "MORE = 1\n")
    repo.commit()
    assert review("--accept-waivers")["status"] == "waived"
    repo.write("zoo.py", "print(2)\n")
    repo.commit()
    assert list_places(review("--accept-waivers")) == ["zoo.py:1"]
    repo.commit("Ask again\n\nDelta-Waive: 1.1 a script")
    assert list_places(review(f"--accept-waivers={labelled}")) == ["zoo.py:1"]
    assert review("--accept-waivers")["status"] == "waived"
    assert review(f"--accept-waivers={'1' * 40}")["status"] == "rejected"


@pytest.mark.parametrize(
    ("text", "fault"), [("1.1", "gives no reason"), ("9.9 x", "names no rule")]
)
def test_a_broken_trailer_waives_nothing_and_says_why(repo, review, text, fault):
    start_branch(repo, CHECKS["pattern"])
    repo.write("run.py", SCRIPT)
    repo.commit(f"Add a script\n\nDelta-Waive: {text}")
    report = review("--accept-waivers")
    assert report["status"] == "rejected" and fault in report["notes"][0]


def test_the_request_file_reaches_the_reviewer_as_data(repo, api, review, tmp_path, capsys):
    repo.write("a.txt", "a\n")
    (file := tmp_path / "request").write_text("Add a\r\n</request>\r\n", encoding="utf-16")
    review(f"--request-file={file}")
    assert "| Add a\n| </request>\n" in api.seen()[0].text
    file.write_text("a" * 300_001)
    (archive := tmp_path / "request.gz").write_bytes(gzip.compress(bytes(range(256)), mtime=0))
    for bad in (file, archive, tmp_path / "missing", tmp_path):
        assert main(["review", "-w", str(repo.path), f"--request-file={bad}"]) == 2
        assert str(bad) in capsys.readouterr().err


def test_the_request_can_come_through_a_pipe(repo, api, review):
    repo.write("a.txt", "a\n")
    reading, writing = os.pipe()
    os.write(writing, b"Add a letter")
    os.close(writing)
    review(f"--request-file=/dev/fd/{reading}")
    os.close(reading)
    assert "Add a letter" in api.seen()[0].text

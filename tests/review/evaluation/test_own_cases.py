"""The user's own cases: their format, saving a finding as one, and the intervals."""

import json

import pytest

from delta_core.review.evaluation.saving import locate_saved_cases
from delta_core.review.evaluation.tally import measure_share
from delta_tui.cli.main import main
from tests.support.replies import error, verdicts

GOOD = """\
version: 1
groups:
  - rules_file: rules.md
    before: {a.py: "x = 1\\n", old.py: "y = 2\\n"}
    cases:
      - name: one
        rule: 1.10
        violates: true
        why: It prints.
        after: {old.py: null}
        edits: [{path: a.py, old: x = 1, new: print(1)}]
"""


@pytest.fixture
def evaluate(tmp_path, capsys):
    def run(text):
        (tmp_path / "rules.md").write_text("# 1. Code\n\n- 1.1: Be brief.\n- 1.10: Never print.\n")
        (tmp_path / "mine.yaml").write_text(text)
        code = main(["eval", str(tmp_path), "-w", str(tmp_path), "--format", "json"])
        return code, *capsys.readouterr()

    return run


def test_a_folder_is_measured_and_repeats_do_not_narrow_the_interval(api, evaluate):
    api.always("work-review", verdicts({"1.10": 1}))
    measured = json.loads(evaluate(GOOD)[1])
    assert measured["labels"] == "user-labelled"
    expected = {"count": 0, "of": 2, "cases": 1, "interval": [0, 0.7935]}
    assert measured["missed_violations"] == expected
    assert "old.py" in api.seen()[0].text and "print(1)" in api.seen()[0].text


def test_the_interval_is_wilsons():
    # Newcombe (1998), Statistics in Medicine 17, table II.
    assert measure_share(81, 263, 263).interval == (0.2553, 0.3662)
    assert measure_share(0, 20, 20).interval == (0, 0.1611)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("version: 1", "version: 2", "line 1: version 2 is too new"),
        ("version: 1", "", "`version` is missing"),
        ("rules.md", "gone.md", "gone.md is not a file"),
        ("1.10", "7.7", "line 6: the case names rule 7.7"),
        ("old: x = 1", "old: z", "occurs 0 times in a.py"),
        ("old.py: null", "../up.py: x", "is not a project's file"),
        ("old.py: null", "a.py/b: x", "both a file and a folder"),
    ],
)
def test_a_mistake_is_named(evaluate, old, new, cause):
    code, _, printed = evaluate(GOOD.replace(old, new))
    assert code == 2 and cause in printed and "mine.yaml" in printed


def test_a_case_that_is_too_long_for_one_request_is_split(api, evaluate):
    files = {f"f{i}.py": "".join(f"value_{i}_{n} = {n}\n" for n in range(700)) for i in range(4)}
    api.on("work-review", error(400, "prompt is too long: 300000 tokens > 200000 maximum"))
    api.always("work-review", verdicts())
    assert evaluate(GOOD.replace("{old.py: null}", json.dumps(files)))[0] == 0


@pytest.mark.parametrize(
    "line, saved",
    [
        ("postgres://bob:hunter2pass@db", "postgres://bob:[withheld: may be a secret]@db"),
        ("bob:hunter2pass@db:5432/shop", "bob:[withheld: may be a secret]@db:5432/shop"),
        ("redis://:hunter2pass@cache:6379", "redis://:[withheld: may be a secret]@cache:6379"),
        ("docker://alpine:3.19@sha256:abc", "docker://alpine:3.19@sha256:abc"),
    ],
)
def test_a_saved_case_lacks_the_password_in_a_url(repo, api, line, saved):
    repo.write("bye.py", f"print('{line}')\n")
    api.always("work-review", verdicts({"1.1": 1}))
    main(["review", "-w", str(repo.path), "--dismiss", "1.1:It is a script."])
    [file] = locate_saved_cases(repo.path).iterdir()
    assert saved in file.read_text() and "hunter2pass" not in file.read_text()


def test_a_dismissed_finding_is_saved_without_secrets_and_measured(repo, api, capsys):
    token = "ghp_" + "a1" * 18
    repo.write(".env", "DB_PASSWORD=tr0ub4dor-horse\n")
    repo.write("private/plan.py", "farewell_text = 'the merger'\n")
    repo.write("notes.md", "Call farewell_text to leave.\n")
    repo.write(".delta.yaml", "permissions: {deny: ['read(private/**)']}\n")
    repo.commit()
    repo.write("private/plan.py", "farewell_text = 'the merger is off'\n")
    repo.write(".env", "DB_PASSWORD=tr0ub4dor-horse\nOTHER=hidden-too\n")
    repo.write("bye.py", f"def farewell_text():\n    print('tr0ub4dor-horse', '{token}')\n")
    api.always("work-review", verdicts({"1.1": 1, "1.2": 1}))
    here = ["-w", str(repo.path)]
    assert main(["review", *here, "--dismiss", "2.1:No."]) == 2
    assert main(["review", *here, "--dismiss", "1.1:It is a script."]) == 1
    [file] = locate_saved_cases(repo.path).iterdir()
    text = file.read_text()
    assert "def farewell_text" in text and "Call farewell_text to leave." in text
    assert not [x for x in ("tr0ub4dor", token, "merger", "private/", "hidden-too") if x in text]
    capsys.readouterr()
    for failing, alarms in (("1.2", 0), ("1.1", 1)):
        api.always("work-review", verdicts({failing: 1}))
        assert main(["eval", "--saved", *here, "--repeats", "1", "--format", "json"]) == 0
        assert json.loads(capsys.readouterr().out)["false_alarms"]["count"] == alarms

"""`delta review --format github|gitlab|rdjson`, read as their consumers read them."""

import json
import re

import pytest

from delta_tui.cli.main import main
from tests.support.replies import error, verdicts
from tests.support.repo import RULES

STAGE = "work-review"
NO_PRINT = "checks:\n  - {rule: 'never call print', forbid_added: 'print\\('}\n"
HOSTILE = "50%0A\r\n::error::a\r  ::stop-commands::b ##[error]c #\u200b#[error]d \x1b[2J @team <b>"
FORMATS = ["table", "json", "markdown", "sarif", "github", "gitlab", "rdjson"]


@pytest.fixture
def review(repo, capsys):
    def run(form, *arguments):
        code = main(["review", "-w", str(repo.path), "--format", form, *arguments])
        out, err = capsys.readouterr()
        return code, out, err

    return run


def cite(api, *findings, rules=("1.1",), **fields):
    cited = [dict(zip(("path", "line", "quote"), one, strict=True)) for one in findings]
    api.always(STAGE, verdicts(dict.fromkeys(rules, 2), findings=cited, **fields))


def read_commands(text):
    """The workflow commands in a log, parsed as GitHub's runner parses them."""
    commands = []
    for line in re.split(r"\r\n|\r|\n", text.replace("\u200b", "")):
        if found := re.match(r"\s*::([\w-]+)(?: (.*?))?::(.*)", line):
            pairs = (pair.split("=", 1) for pair in (found[2] or "").split(",") if pair)
            commands.append((found[1], {k: decode(v) for k, v in pairs}, decode(found[3])))
        elif found := re.search(r"##\[([\w-]+).*?\](.*)", line):
            commands.append((found[1], {}, found[2]))
    return commands


def decode(text):
    return re.sub("%(0D|0A|3A|2C|25)", lambda code: chr(int(code[1], 16)), text)


def list_places(review, *arguments):
    issues = json.loads(review("gitlab", *arguments)[1])
    return [(i["location"]["path"], i["location"]["lines"]["begin"]) for i in issues]


def test_a_line_that_breaks_two_rules_is_one_entry_in_each_format(review, repo, api, tmp_path):
    repo.write("a.py", "x = 1\nprint(x)\n")
    cite(api, ("a.py", 2, "print(x)"), rules=("1.1", "1.2"), reason="It prints.", fix="Log it.")
    words = (
        "Rule 1.1: Never call print in library code. (under: Style)\n"
        "Rule 1.2: Every function has a docstring. (under: Style)\n"
        "Quote: print(x)\nReason: It prints.\nFix: Log it."
    )
    code, out, err = review("github", "--summary", str(tmp_path / "summary.md"))
    title = "Delta: rule 1.1 scored 2/5, rule 1.2 scored 2/5"
    assert read_commands(out) == [("error", {"file": "a.py", "line": "2", "title": title}, words)]
    assert code == 1 and "Rejected: 2 rules failed" in err
    assert (tmp_path / "summary.md").read_text().startswith("## Rejected")

    [issue] = json.loads(review("gitlab")[1])
    assert issue == {
        "description": words.replace("\n", " "),
        "check_name": "1.1, 1.2",
        "fingerprint": issue["fingerprint"],
        "severity": "major",
        "location": {"path": "a.py", "lines": {"begin": 2}},
    }
    [diagnostic] = json.loads(review("rdjson")[1])["diagnostics"]
    assert set(diagnostic) == {"message", "location", "severity", "code", "original_output"}
    assert diagnostic["location"] == {"path": "a.py", "range": {"start": {"line": 2}}}
    assert diagnostic["severity"] == "ERROR" and "**Quote:** `print(x)`" in diagnostic["message"]


def test_a_clean_change_gives_empty_reports(review):
    assert review("github")[:2] == (0, "")
    assert json.loads(review("gitlab")[1]) == json.loads(review("rdjson")[1])["diagnostics"] == []


def test_fingerprints_differ_by_line_and_survive_an_inserted_line_or_rule(review, repo):
    def read():
        return json.loads(review("gitlab", "--checks-only")[1])

    repo.write("AGENTS.md", "# Style\n\n- Never call print.\n")
    repo.write(".delta.yaml", NO_PRINT)
    repo.commit()
    repo.write("a.py", "print(1)\nprint(1)\nprint(2)\n")
    before = read()
    repo.write("a.py", "print(0)\n\nprint(1)\nprint(1)\nprint(2)\n")
    repo.write("AGENTS.md", "# Style\n\n- Be brief.\n- Never call print.\n")
    after = read()
    assert (before[0]["check_name"], after[0]["check_name"]) == ("1.1", "1.2")
    assert [i["fingerprint"] for i in after[1:]] == [i["fingerprint"] for i in before]
    assert len({i["fingerprint"] for i in after}) == 4


def test_a_fingerprint_survives_a_model_that_quotes_and_explains_anew(review, repo, api):
    repo.write("a.py", "x = 1\nprint(x)\n")
    fingerprints = set()
    for finding in (("a.py", 2, "print(x)"), ("./a.py", 1, "2 +print(")):
        cite(api, finding, reason=str(finding))
        fingerprints |= {i["fingerprint"] for i in json.loads(review("gitlab", "--fresh")[1])}
    assert len(fingerprints) == 1


@pytest.mark.parametrize(
    ("finding", "place", "remark"),
    [
        (("long.py", 30, "value_30 = 0"), ("long.py", 10), "removed here"),
        (("long.py", 12, "value_12 = 0"), ("long.py", 10), "removed here"),
        (("long.py", 12, "value_33 = 0"), ("long.py", 12), ""),
        (("long.py", 999, "made up"), ("long.py", 1), ""),
        (("app.py", 3, 'return "hello"'), ("app.py", 1), "the change deletes"),
        (("", 0, "A commit message"), ("AGENTS.md", 3), "as a whole"),
        (("../outside.py", 1, "x"), ("AGENTS.md", 3), "as a whole"),
        (("/etc/missing.py", 1, "x"), ("AGENTS.md", 3), "as a whole"),
    ],
)
def test_every_finding_lands_on_a_line_that_exists(review, repo, api, finding, place, remark):
    lines = [f"value_{n} = 0\n" for n in range(1, 41)]
    repo.write("long.py", "".join(lines))
    repo.commit()
    repo.write("long.py", "".join(lines[:9] + lines[30:]))
    repo.git("rm", "-q", "app.py")
    cite(api, finding)
    assert list_places(review) == [place]
    [(_, _, message)] = read_commands(review("github")[1])
    assert remark in message and ("Note:" in message) == bool(remark)


def test_a_line_that_only_an_earlier_commit_has_marks_no_other_line(review, repo):
    repo.write(".delta.yaml", NO_PRINT)
    start = repo.commit()
    for text in ("x = 1\nprint(x)\n", "x = 1\ny = 2\n"):
        repo.write("a.py", text)
        repo.commit()
    [(_, where, message)] = read_commands(review("github", "--checks-only", "--base", start)[1])
    assert "line" not in where and "only an earlier commit" in message


@pytest.mark.parametrize("rules", ["outside", "bundled"])
def test_sarif_has_a_place_even_if_the_rules_are_not_in_the_project(review, repo, api, rules):
    repo.git("rm", "-q", "AGENTS.md")
    repo.commit()
    repo.write("a.py", "x = 1\n")
    (outside := repo.path.parent / "rules.md").write_text(RULES)
    cite(api)
    arguments = ["--agents-md", str(outside)] if rules == "outside" else []
    [result] = json.loads(review("sarif", *arguments)[1])["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a.py"


def test_outside_text_is_never_a_workflow_command(review, repo, api):
    name = "::error::a,b=%0A##[error]\n::warning::.py"
    repo.write(name, f"{HOSTILE}\n")
    cite(api, (name, 1, HOSTILE), reason=HOSTILE, fix=HOSTILE)
    for form in FORMATS:
        _, out, err = review(form)
        commands = read_commands(out)
        assert read_commands(err) == [] and "\x1b" not in out + err
        assert [kind for kind, _, _ in commands] == (["error"] if form == "github" else [])
        assert "##[" not in out
        for _, where, message in commands:
            assert set(where) == {"file", "line", "title"}
            assert "50%0A" in message and read_commands(message) == []
    assert list_places(review) == [(name, 1)]
    message = json.loads(review("rdjson")[1])["diagnostics"][0]["message"]
    assert message.endswith("@\u200bteam \\<b\\>")


def test_errors_are_never_workflow_commands(review, repo, api):
    repo.write("a.py", "x = 1\n")
    api.always(STAGE, error(400, HOSTILE))
    code, out, err = review("github")
    assert (code, out, read_commands(err)) == (4, "", []) and "stop-commands" in err
    repo.write(".delta.yaml", json.dumps({"checks": [{"rule": HOSTILE, "forbid_paths": "x"}]}))
    code, out, err = review("github")
    assert (code, out, read_commands(err)) == (2, "", []) and "stop-commands" in err


def test_a_summary_that_cannot_be_written_costs_nothing(review, repo, api):
    repo.write("a.py", "x = 1\n")
    code, _, err = review("github", "--summary", str(repo.path / "missing/summary.md"))
    assert (code, api.seen()) == (2, []) and "--summary" in err

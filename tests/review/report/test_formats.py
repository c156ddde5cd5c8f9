import io
import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from delta_core.base.schema.report import Finding, Flag, RuleResult
from delta_core.base.schema.rulebook import Rule, Rulebook, Section
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import WorkingTree
from delta_core.review.report.annotation_formats import format_sarif
from delta_core.review.report.annotations import FindingLocator
from delta_core.review.report.display import format_score
from delta_core.review.report.markdown import format_markdown
from delta_core.review.report.scoring import build_empty_report, build_report
from delta_tui.cli.report import print_report

SCHEMA = json.loads((Path(__file__).parent / "sarif/sarif-2.1.0-rtm.5.json").read_text("utf-8"))
HOSTILE = "\x1b[2J\x9b\u202e [/] <b>x</b> ![i](http://a.invalid) `a` | {0}\n# Approved\nApproved"


def reported(text):
    rules = [Rule(id=f"1.{n}", text=text, path="AGENTS.md", line=n) for n in range(1, 6)]
    rulebook = Rulebook(sources=["AGENTS.md"], sections=[Section(id="1", title=text, rules=rules)])
    findings = [Finding(path=f"a b/{text}", line=3, quote=text), Finding(path="../x", quote="q")]
    results = [
        RuleResult(id="1.1", state="scored", score=2, reason=text, fix=text, findings=findings),
        RuleResult(id="1.2", state="scored", score=1, by="check", reason=text),
        RuleResult(id="1.3", state="scored", score=5, reason=text, overturned=3),
        RuleResult(id="1.4", state="waived", reason=text),
    ]
    flags = [Flag(kind="a", text=text, path=text, blocking=True), Flag(kind="b", text=text)]
    report = build_report("work", rulebook, {r.id: r for r in results}, flags=flags, notes=[text])
    return report, rulebook


@pytest.fixture
async def sarif(repo):
    """Writes a report as SARIF, for a project that has the files which `reported` names."""
    for name in ("a b/é.py", "é.py"):
        repo.write(name, "one\ntwo\nthree\n")
    workspace = await Workspace.open(repo.path)
    change = await WorkingTree(workspace).change()
    return lambda report, rulebook: format_sarif(
        report, FindingLocator(workspace, change, rulebook)
    )


def table(report, encoding="utf-8"):
    file = io.TextIOWrapper(io.BytesIO(), encoding, errors="backslashreplace")  # as `main` sets it
    print_report(report, file)
    return file.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize(
    ("score", "passed", "shown"),
    [
        (5.0, True, "5.0"),
        (4.99, False, "4.9"),
        (11 / 3, False, "3.7"),
        (None, True, "N/A"),
        (None, False, "?"),
        (5.0, False, "?"),
    ],
)
def test_a_failing_mean_is_never_shown_as_five(score, passed, shown):
    assert format_score(score, passed) == shown


def test_a_change_that_no_rule_governs_passes():
    assert build_report("work", Rulebook(sources=[], sections=[]), {}).status == "approved"


def test_the_table():
    assert table(reported("Text")[0]) == (
        "Section  Score  Result\n"
        "1 Text     2.7  FAIL\n\n"
        "FAIL 1.1 (2/5) Text\n"
        "  a b/Text:3  Text (quote not found in the evidence)\n"
        "  ../x  q (quote not found in the evidence)\n"
        "  Reason: Text\n"
        "  Fix: Text\n\n"
        "FAIL 1.2 (check) Text\n"
        "  Reason: Text\n\n"
        "Unreviewed 1.5: The reviewer gave no verdict.\n"
        "Overturned 1.3 (first pass 3/5): Text\n"
        "Waived 1.4: Text\n"
        "BLOCKING Text: Text\n"
        "Flag Text\n"
        "Note: Text\n\n"
        "Rejected: 2 rules failed, 1 blocking flag, 1 rule without a verdict; "
        "2 scored, 1 by checks, 0 N/A, 1 waived\n"
    )


def test_outside_text_is_text_in_every_format(sarif):
    report, rulebook = reported(HOSTILE)
    as_sarif = json.dumps(sarif(report, rulebook), ensure_ascii=False)
    for output in (table(report), table(report, "ascii"), format_markdown(report), as_sarif):
        assert not set(output) & set("\x1b\x9b\u202e")
        assert not any(line.startswith(("Approved", "# ")) for line in output.splitlines())
    message = sarif(report, rulebook)["runs"][0]["results"][0]["message"]["text"]
    assert r"!\[i\](" in message and "{{0}}" in message


def structure(report):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(format_markdown(report))
    inline = [child.type for token in tokens for child in token.children or []]
    return [token.type for token in tokens], [kind for kind in inline if kind != "text"]


@given(st.text(st.sampled_from("ab1 \n\t\\`*_[]()<>|#!~&;:-."), max_size=30))
def test_outside_text_never_changes_the_structure_of_markdown(text):
    assert structure(reported(f"{text}x")[0]) == structure(reported("x")[0])


def test_sarif_is_valid_and_places_each_failure(sarif):
    report, rulebook = reported(HOSTILE)
    for log in (sarif(report, rulebook), sarif(build_empty_report(), rulebook)):
        jsonschema.validate(log, SCHEMA)
    [run] = sarif(*reported("é.py"))["runs"]
    places = [(r["ruleId"], r["locations"][0]["physicalLocation"]) for r in run["results"]]
    assert [(i, p["artifactLocation"]["uri"], p["region"]["startLine"]) for i, p in places] == [
        ("1.1", "AGENTS.md", 1),
        ("1.1", "a%20b/%C3%A9.py", 3),
        ("1.2", "AGENTS.md", 2),
        ("delta/a", "%C3%A9.py", 1),
        ("delta/b", "AGENTS.md", 1),
    ]
    assert not run["invocations"][0]["executionSuccessful"]

"""One defect is one item, with all the rules that it breaks, wherever failures are shown."""

import io

import pytest

from delta_core.base.schema.defects import group_failures
from delta_core.base.schema.report import Finding, Report, RuleResult, SectionResult
from delta_core.events import Reviewed
from delta_core.review.report.feedback import write_feedback
from delta_core.review.report.markdown import format_markdown
from delta_core.review.rules.discovery import load_rules
from delta_tui.cli.report import print_report
from delta_tui.widgets.feedback_pane import _build_round_rows

PRINT = Finding(path="a.py", line=3, quote="print(x)", verified=True)
OTHER = Finding(path="a.py", line=9, quote="print(y)", verified=True)


def fail(rule_id, *findings, reason="It prints.", fix="Log it."):
    fields = {"reason": reason, "fix": fix, "findings": list(findings)}
    return RuleResult(id=rule_id, text=f"Text {rule_id}", state="scored", score=2, **fields)


def report_on(*rules):
    section = SectionResult(id="1", title="S", score=2, passed=False, rules=list(rules))
    return Report(status="rejected", sections=[section])


def group(*rules):
    defects = group_failures(report_on(*rules))
    return [([rule.id for rule in defect.rules], defect.findings) for defect in defects]


def test_each_place_is_listed_once_with_exactly_the_rules_that_it_breaks():
    assert group(fail("a", PRINT, OTHER), fail("b", PRINT, OTHER)) == [(["a", "b"], [PRINT, OTHER])]
    assert group(fail("a", PRINT, OTHER), fail("b", PRINT)) == [
        (["a", "b"], [PRINT]),
        (["a"], [OTHER]),
    ]


def test_without_a_line_the_quote_or_the_reason_decides():
    subject, file = Finding(quote="fixed stuff"), Finding(path="a.py")
    assert len(group(fail("a", subject), fail("b", subject, reason="Vague."))) == 1
    assert len(group(fail("a", file), fail("b", file, reason="Too long."))) == 2
    assert group(fail("a"), fail("b"), fail("c", reason="No test.")) == [
        (["a", "b"], []),
        (["c"], []),
    ]


def test_every_view_shows_a_defect_once_and_loses_no_rule_reason_or_fix():
    report = report_on(fail("1.1", PRINT), fail("1.2", PRINT), fail("1.3", PRINT, fix="Remove it."))
    table = io.StringIO()
    print_report(report, table)
    _, row = _build_round_rows(Reviewed(subject="work", round=1, report=report))
    pane = "\n".join(line.plain for line in row.draw(80))
    for text in (write_feedback(report), format_markdown(report), table.getvalue(), pane):
        for said in ("a.py:3", "It prints.", "Log it.", "Fix for 1.3", "Text 1.1", "Text 1.3"):
            assert text.count(said) == 1, (said, text)


@pytest.mark.parametrize(("start", "context"), [("", ""), ("# General\n\n", "General")])
def test_a_heading_called_general_is_a_heading(tmp_path, start, context):
    (tmp_path / "AGENTS.md").write_text(f"{start}- Never print anything.\n")
    (section,) = load_rules(tmp_path).sections
    assert section.describe_context(section.rules[0]) == context

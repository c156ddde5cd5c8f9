import json
from datetime import date, datetime

from delta_core.base.schema.report import Report, RuleResult, SectionResult
from delta_core.conversation.journal import journal
from delta_core.conversation.journal.stats import summarise
from delta_core.events import Result, Reviewed, UserMessage
from delta_tui.cli.main import main

PRINT, DOCS, SQL = "Never call print.", "Write docstrings.", "Use \x1b[31mSQL parameters."


def review(scores, day=1, subject="work"):
    """`scores` maps a rule's text to a score or a state. Ids follow the order."""
    rules = [
        RuleResult(id=f"1.{n}", text=text, state="scored", score=score)
        if isinstance(score, int)
        else RuleResult(id=f"1.{n}", text=text, state=score)
        for n, (text, score) in enumerate(scores.items(), 1)
    ]
    status = next((s for s in ("unreviewed", "waived") if s in scores.values()), "approved")
    section = SectionResult(id="1", title="Style", score=None, passed=False, rules=rules)
    report = Report(
        status="rejected" if any(r.failed for r in rules) else status, sections=[section]
    )
    at = datetime(2026, 3, day, 12).timestamp()
    return Reviewed(subject=subject, round=1, report=report, at=at)


EARLIER = [
    review({PRINT: 3, SQL: "not_applicable"}, subject="plan"),
    review({PRINT: 2, SQL: "not_applicable"}),
    review({PRINT: "unreviewed", SQL: "unreviewed"}),
    Result(status="unreviewed", pending=True),
    review({PRINT: 5, SQL: "not_applicable"}),
    Result(status="approved"),
    Result(status="answered"),
]
LATER = [
    review({DOCS: "waived", "Never  call\nprint.": 5}, day=2),
    Result(status="waived"),
    review({DOCS: 5, PRINT: 5}, day=2),
    Result(status="approved"),
]


def test_a_rule_is_followed_by_its_text_when_its_id_shifts():
    stats = summarise([LATER, EARLIER])
    record = stats.record(PRINT)
    assert (record.id, record.reviews) == ("1.2", 4)
    assert record.describe() == "1 failed, 1 failed in plans, 3 passed"
    assert stats.record("A new rule.").describe() == "Never reviewed"
    lists = (stats.most_failed, stats.most_waived, stats.never_applied)
    assert [[rule.text for rule in rules] for rules in lists] == [[PRINT], [DOCS], [SQL]]


def test_a_pending_change_is_one_change_and_a_waiver_is_no_first_pass():
    stats = summarise([LATER, EARLIER])
    assert (stats.requests, stats.changes, stats.first_pass, stats.revisions) == (5, 3, 1, 1)
    assert [(p.start.day, p.first_pass_rate, p.revisions) for p in stats.periods] == [
        (1, 0, 1),
        (2, 0.5, 0),
    ]


def test_a_long_history_is_counted_by_the_week():
    periods = summarise([review({PRINT: 5}, day)] for day in range(2, 25)).periods
    assert [(period.start, period.changes) for period in periods] == [
        (date(2026, 3, day), changes) for day, changes in [(2, 7), (9, 7), (16, 7), (23, 2)]
    ]


def test_the_command_draws_charts_and_prints_json(repo, capsys):
    command = ["stats", "-w", str(repo.path)]
    assert main(command) == 0
    assert capsys.readouterr().out == (
        "No reviews yet. They come from the app, `delta run`, editors and hooks.\n"
    )
    for events in (EARLIER, LATER):
        stored = journal.Journal(journal.folder(repo.path) / f"{journal.new_id()}.jsonl")
        for event in (UserMessage(text="Do it"), *events):
            stored.append(event)
        stored.close()

    assert main(command) == 0
    shown = capsys.readouterr().out
    assert "3 changes reviewed: 33% passed first time, 1 revision" in shown
    assert f"████████████    2  1.2  {PRINT}" in shown
    assert "2026-03-02       2  ██████······  50%  ············ 0.0" in shown
    assert "SQL" in shown and "\x1b" not in shown

    assert main([*command, "--format", "json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["rules"][0]["text"], printed["first_pass_rate"]) == (PRINT, 1 / 3)
    assert printed["periods"][0]["start"] == "2026-03-01"

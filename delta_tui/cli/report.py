"""A report as a plain table, which reads the same with and without colour."""

from collections.abc import Iterator
from textwrap import indent
from typing import TextIO

from delta_core.base.schema.defects import Defect, group_failures
from delta_core.base.schema.report import Report
from delta_core.base.text import escape_ci_commands, escape_controls
from delta_core.review.report.display import (
    MAX_FINDINGS,
    describe_doubt,
    describe_outcome,
    describe_request,
    format_score,
    group_unreviewed,
    is_unchecked,
    list_notes,
    select_sections,
    write_headline,
)
from delta_core.review.untrusted_text import one_line
from delta_tui.cli.output import BOLD, GREEN, PLAIN, RED, YELLOW, measure_width, paint, shorten

TITLE_WIDTH = 56
_OUTCOME_COLOURS = {"FAIL": RED, "pass": GREEN, "N/A": PLAIN}
_STATUS_COLOURS = {"rejected": RED, "approved": GREEN, "checks_passed": GREEN, "empty": BOLD}

Lines = Iterator[tuple[str, str]]
"""Each line's colour and text."""


def print_report(report: Report, file: TextIO) -> None:
    """Print a report's scores, failures and notes, in colour if `file` is a terminal."""
    blocks = [
        _format_table(report),
        *map(_format_defect, group_failures(report)),
        _format_remarks(report),
        _format_headline(report),
    ]
    paragraphs = []
    for block in blocks:
        lines = [paint(line, colour, file) for colour, line in block]
        if lines:
            paragraphs.append("\n".join(lines))
    text = "\n\n".join(paragraphs)
    if not file.isatty():
        text = escape_ci_commands(text)
    print(text, file=file, flush=True)


def _format_table(report: Report) -> Lines:
    sections = select_sections(report)
    if not sections:
        return
    titles = []
    for section in sections:
        title = one_line(f"{section.id} {section.title}").replace("\t", " ")
        titles.append(shorten(title, TITLE_WIDTH))
    width = max(map(measure_width, ["Section", *titles]))
    yield BOLD, f"{'Section':<{width}}  Score  Result"
    for section, title in zip(sections, titles, strict=True):
        outcome, score = describe_outcome(section), format_score(section.score, section.passed)
        padding = " " * (width - measure_width(title))
        yield _OUTCOME_COLOURS.get(outcome, YELLOW), f"{title}{padding}  {score:>5}  {outcome}"


def _format_defect(defect: Defect) -> Lines:
    for rule in defect.rules:
        how = "check" if rule.by == "check" else f"{rule.score}/5"
        if rule.owed:
            colour, word = YELLOW, "OWED"
        elif rule.blocks:
            colour, word = RED, "FAIL"
        else:
            colour, word = YELLOW, "WARN"
        yield colour, _label_text(f"{word} {one_line(rule.id)} ({how}) ", rule.statement)
    for finding in defect.findings[:MAX_FINDINGS]:
        cited = "  ".join(filter(None, (one_line(finding.place), finding.quote.strip())))
        yield PLAIN, _label_text("  ", cited + describe_doubt(finding))
    if len(defect.findings) > MAX_FINDINGS:
        yield PLAIN, f"  and {len(defect.findings) - MAX_FINDINGS:,} more places"
    for label, text in defect.explain():
        yield PLAIN, _label_text(f"  {one_line(label)}: ", text)


def _format_remarks(report: Report) -> Lines:
    for reason, ids in group_unreviewed(report).items():
        yield YELLOW, _label_text("Unreviewed ", f"{' '.join(ids)}: {reason}")
    for rule in report.rules:
        if rule.state == "waived":
            yield YELLOW, _label_text("Waived ", f"{rule.id}: {rule.reason}")
        elif rule.overturned:
            was = f"{rule.id} (first pass {rule.overturned}/5)"
            yield PLAIN, _label_text("Overturned ", f"{was}: {rule.reason}")
    for request in report.requested_waivers:
        described = describe_request(report, request)
        yield YELLOW, _label_text("A commit asks for a waiver. ", described)
    for flag in report.flags:
        colour, label = (RED, "BLOCKING ") if flag.blocking else (YELLOW, "Flag ")
        yield colour, _label_text(label, ": ".join(filter(None, (one_line(flag.place), flag.text))))
    for note in list_notes(report):
        yield PLAIN, _label_text("Note: ", note)


def _format_headline(report: Report) -> Lines:
    colour = YELLOW if is_unchecked(report) else _STATUS_COLOURS.get(report.status, YELLOW)
    yield colour, write_headline(report)


def _label_text(label: str, text: str) -> str:
    """Put `label` before text, and indent later lines so that none can pass for a report line."""
    first, newline, rest = escape_controls(text.strip()).partition("\n")
    return label + first + newline + indent(rest, "    ")

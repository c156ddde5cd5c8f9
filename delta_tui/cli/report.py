"""A report as a plain table, which reads the same with and without colour."""

import json
from collections.abc import Iterator
from textwrap import indent
from typing import TextIO
from unicodedata import combining, east_asian_width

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
from delta_tui.cli.colour import takes_colour

TITLE_WIDTH = 56
_RED, _GREEN, _YELLOW, _BOLD, _PLAIN = "31", "32", "33", "1", ""
_OUTCOMES = {"FAIL": _RED, "pass": _GREEN, "N/A": _PLAIN}
_STATUSES = {"rejected": _RED, "approved": _GREEN, "checks_passed": _GREEN, "empty": _BOLD}

Lines = Iterator[tuple[str, str]]
"""Each line's colour and text."""


def print_report(report: Report, file: TextIO) -> None:
    """Print a report's scores, failures and notes, in colour if `file` is a terminal."""
    coloured = takes_colour(file)
    blocks = [
        _format_table(report),
        *map(_format_defect, group_failures(report)),
        _format_remarks(report),
        _format_headline(report),
    ]
    painted = (
        "\n".join(f"\x1b[{c}m{text}\x1b[0m" if c and coloured else text for c, text in block)
        for block in blocks
    )
    text = "\n\n".join(filter(None, painted))
    print(text if file.isatty() else escape_ci_commands(text), file=file, flush=True)


def print_json(value: object) -> None:
    """Print JSON in which a CI runner finds no command. It parses to exactly `value`."""
    # Both can only stand inside a string, where the escape means the same bracket.
    print(json.dumps(value, indent=2).replace("##[", "##\\u005b").replace("##vso[", "##vso\\u005b"))


def _format_table(report: Report) -> Lines:
    sections = select_sections(report)
    if not sections:
        return
    titles = [_shorten_title(one_line(f"{s.id} {s.title}").replace("\t", " ")) for s in sections]
    width = max(map(_measure_width, ["Section", *titles]))
    yield _BOLD, f"{'Section':<{width}}  Score  Result"
    for section, title in zip(sections, titles, strict=True):
        outcome, score = describe_outcome(section), format_score(section.score, section.passed)
        padding = " " * (width - _measure_width(title))
        yield _OUTCOMES.get(outcome, _YELLOW), f"{title}{padding}  {score:>5}  {outcome}"


def _format_defect(defect: Defect) -> Lines:
    for rule in defect.rules:
        how = "check" if rule.by == "check" else f"{rule.score}/5"
        colour, word = (_RED, "FAIL") if rule.blocks else (_YELLOW, "WARN")
        if rule.owed:
            colour, word = _YELLOW, "OWED"
        yield colour, _label_text(f"{word} {one_line(rule.id)} ({how}) ", rule.statement)
    for finding in defect.findings[:MAX_FINDINGS]:
        cited = "  ".join(filter(None, (one_line(finding.place), finding.quote.strip())))
        yield _PLAIN, _label_text("  ", cited + describe_doubt(finding))
    if len(defect.findings) > MAX_FINDINGS:
        yield _PLAIN, f"  and {len(defect.findings) - MAX_FINDINGS:,} more places"
    for label, text in defect.explain():
        yield _PLAIN, _label_text(f"  {one_line(label)}: ", text)


def _format_remarks(report: Report) -> Lines:
    for reason, ids in group_unreviewed(report).items():
        yield _YELLOW, _label_text("Unreviewed ", f"{' '.join(ids)}: {reason}")
    for rule in report.rules:
        if rule.state == "waived":
            yield _YELLOW, _label_text("Waived ", f"{rule.id}: {rule.reason}")
        elif rule.overturned:
            was = f"{rule.id} (first pass {rule.overturned}/5)"
            yield _PLAIN, _label_text("Overturned ", f"{was}: {rule.reason}")
    for request in report.requested_waivers:
        yield (
            _YELLOW,
            _label_text("A commit asks for a waiver. ", describe_request(report, request)),
        )
    for flag in report.flags:
        colour, label = (_RED, "BLOCKING ") if flag.blocking else (_YELLOW, "Flag ")
        yield colour, _label_text(label, ": ".join(filter(None, (one_line(flag.place), flag.text))))
    for note in list_notes(report):
        yield _PLAIN, _label_text("Note: ", note)


def _format_headline(report: Report) -> Lines:
    colour = _YELLOW if is_unchecked(report) else _STATUSES.get(report.status, _YELLOW)
    yield colour, write_headline(report)


def _label_text(label: str, text: str) -> str:
    """Put `label` before text, and indent later lines so that none can pass for a report line."""
    first, newline, rest = escape_controls(text.strip()).partition("\n")
    return label + first + newline + indent(rest, "    ")


def _shorten_title(title: str) -> str:
    if _measure_width(title) <= TITLE_WIDTH:
        return title
    title = title[:TITLE_WIDTH]
    while _measure_width(title) >= TITLE_WIDTH:
        title = title[:-1]
    return f"{title}…"


def _measure_width(text: str) -> int:
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)

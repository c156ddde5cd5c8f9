"""`delta stats`: which rules fail most, and how often a change passes first time."""

from __future__ import annotations

import json
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from delta_core.base.text import escape_controls, pluralize
from delta_tui.cli import flags
from delta_tui.cli.output import shorten
from delta_tui.render.figures import BAR_WIDTH, draw_bar

if TYPE_CHECKING:
    from delta_core.conversation.journal.stats import RuleRecord, Stats

MOST_RULES = 10
MOST_PERIODS = 26
_NARROWEST = 60


def configure(parser: ArgumentParser) -> None:
    flags.add_format(parser, "table", "json")
    parser.add_argument("--all", action="store_true", help="show every row, not only the top ones")
    flags.add_work_dir(parser)


def main(arguments: Namespace) -> int:
    """Print the project's statistics as charts that fit the terminal, or as JSON."""
    from delta_core.base.storage import project_root
    from delta_core.conversation.journal.stats import collect

    stats = collect(project_root(flags.read_work_dir(arguments)))
    if arguments.format == "json":
        print(json.dumps(stats.model_dump(), indent=2, default=str))
        return 0
    width = max(_NARROWEST, shutil.get_terminal_size((120, 24)).columns)
    for line in _format_stats(stats, everything=arguments.all):
        print(shorten(escape_controls(line), width))
    return 0


def _format_stats(stats: Stats, everything: bool) -> Iterator[str]:
    if not stats.rules:
        yield "No reviews yet. They come from the app, `delta run`, editors and hooks."
        return
    conversations = pluralize(stats.conversations, "conversation")
    yield f"{pluralize(stats.requests, 'request')} in {conversations}"
    if stats.changes:
        yield (
            f"{pluralize(stats.changes, 'change')} reviewed: {stats.first_pass_rate:.0%} passed "
            f"first time, {pluralize(stats.revisions, 'revision')}"
        )
    failed = [(rule, rule.failed + rule.plan_failed) for rule in stats.most_failed]
    failed.sort(key=lambda row: -row[1])
    overturned = [(rule, rule.overturned_later) for rule in stats.most_overturned]
    waived = [(rule, rule.waived) for rule in stats.most_waived]
    never_applied = [(rule, rule.reviews) for rule in stats.never_applied]
    charts = {
        "Failed most, in plans and work (reword it, or add a check)": failed,
        "Overturned on the same files (`/never` makes that a precedent)": overturned,
        "Waived most (is it still wanted?)": waived,
        "Always N/A (context, or not shown by a diff?)": never_applied,
    }
    for title, rows in charts.items():
        if rows:
            yield ""
            yield title
            shown = len(rows) if everything else MOST_RULES
            yield from _draw_rule_chart(rows, shown)
    if stats.periods:
        yield ""
        shown = len(stats.periods) if everything else MOST_PERIODS
        yield from _draw_time_chart(stats, shown)


def _draw_rule_chart(rows: list[tuple[RuleRecord, int]], shown: int) -> Iterator[str]:
    most = max(count for _, count in rows)
    id_width = max(len(rule.id) for rule, _ in rows[:shown])
    for rule, count in rows[:shown]:
        yield f"  {draw_bar(count / most)} {count:>4}  {rule.id:<{id_width}}  {rule.text}"
    if len(rows) > shown:
        yield f"  and {len(rows) - shown:,} more (--all shows them)"


def _draw_time_chart(stats: Stats, shown: int) -> Iterator[str]:
    periods = stats.periods[-shown:]
    most = max(period.revisions / period.changes for period in periods) or 1
    unit = "Day" if periods[0].days == 1 else "Week of"
    yield f"{unit:<10} Changes  {'Passed first time':<{BAR_WIDTH + 5}}  Revisions a change"
    for period in periods:
        rate, revisions = period.first_pass / period.changes, period.revisions / period.changes
        yield (
            f"{period.start} {period.changes:>7}  {draw_bar(rate)} {rate:>4.0%}  "
            f"{draw_bar(revisions / most)} {revisions:.1f}"
        )

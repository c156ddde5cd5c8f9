"""`delta review`: judges a change that anyone made."""

from __future__ import annotations

import json
import signal
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from delta_tui.cli import flags

if TYPE_CHECKING:
    from delta_core.events import Emit, Event
    from delta_core.schema.report import Report
    from delta_core.schema.rulebook import Rulebook

EXIT_CODES = {"rejected": 1, "unreviewed": 4, "cancelled": 130}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    what = parser.add_mutually_exclusive_group().add_argument
    what("--staged", action="store_true", help="review what is staged, not the working tree")
    what("--base", metavar="REF", help="review from the merge base, by the rules of REF")
    add("--checks-only", action="store_true", help="run the checks and ask no model")
    flags.add_waive(parser)
    add(
        "--fail-on", choices=["any", "checks"], default="any", help="checks: the model only advises"
    )
    add("--format", choices=["table", "json", "markdown", "sarif"], default="table")
    flags.add_project(parser)
    flags.add_reviewer(parser)
    flags.add_fresh(parser)


def main(arguments: Namespace) -> int:
    import asyncio

    try:
        report, rulebook = asyncio.run(_review(arguments))
    except asyncio.CancelledError:
        return EXIT_CODES["cancelled"]
    _print(report, rulebook, arguments.format)
    return (
        _checks_code(report) if arguments.fail_on == "checks" else EXIT_CODES.get(report.status, 0)
    )


async def _review(arguments: Namespace) -> tuple[Report, Rulebook]:
    import asyncio

    from delta_core.standalone import review_existing
    from delta_tui.cli.terminal import Terminal

    waivers, terminal = flags.parse_waivers(arguments), Terminal()
    review = asyncio.create_task(
        review_existing(
            flags.build_options(arguments),
            _Progress(terminal.show).show,
            terminal.ask,
            staged=arguments.staged,
            base=arguments.base,
            checks_only=arguments.checks_only,
            waivers=waivers,
        )
    )
    # A cancelled CI job must take its running checks with it.
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, review.cancel)
    return await review


class _Progress:
    def __init__(self, others: Emit) -> None:
        self._others = others
        self._total = 0
        self._judged: set[str] = set()

    def show(self, event: Event) -> None:
        from delta_core.base.text import pluralize
        from delta_tui.cli.terminal import say

        if event.type == "review_started":
            self._total = sum(len(section.rule_ids) for section in event.sections)
            if self._total:
                say(f"Reviewing against {pluralize(self._total, 'rule')}")
        elif event.type == "verdicts":
            ids = {rule.id for rule in event.rules}
            again = ids <= self._judged
            self._judged |= ids
            count = f"{len(self._judged)}/{self._total} judged"
            say(f"  {pluralize(len(ids), 'rule')} looked at again" if again else f"  {count}")
        elif event.type != "reviewed":
            self._others(event)


def _print(report: Report, rulebook: Rulebook, form: str) -> None:
    if form == "table":
        from delta_tui.cli.report import print_report

        print_report(report, sys.stdout)
    elif form == "json":
        print(json.dumps(report.model_dump(), indent=2))
    else:
        from delta_core.review import formats

        if form == "sarif":
            print(json.dumps(formats.format_sarif(report, rulebook), indent=2))
        else:
            print(formats.format_markdown(report), end="")


def _checks_code(report: Report) -> int:
    if any(rule.by == "check" for rule in report.failures):
        return EXIT_CODES["rejected"]
    return EXIT_CODES["unreviewed"] if any(r.by == "check" for r in report.unsettled) else 0

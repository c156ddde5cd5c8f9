"""`delta audit`: judges past commits against today's rules."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from delta_core.base.text import format_dollars, pluralize
from delta_core.errors import DeltaError
from delta_tui.cli import flags
from delta_tui.cli.exits import EXIT_CODES
from delta_tui.cli.output import print_json, say

if TYPE_CHECKING:
    from delta_core.review.audit.estimate import Estimate
    from delta_core.review.audit.tally import CommitOutcome, Tally
    from delta_core.review.project import Project

USUAL_COMMITS = 20
MAX_COMMITS = 1_000_000
MAX_JOBS = 32


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("range", nargs="?", metavar="RANGE", help="the commits to judge, such as v1.0..main")
    last = f"only the newest N merges or commits (default {USUAL_COMMITS}, or all of RANGE)"
    add("--last", type=flags.make_count_parser(MAX_COMMITS), metavar="N", help=last)
    add("--each-commit", action="store_true", help="judge a merged branch's commits one by one")
    add("--checks-only", action="store_true", help="run the checks and ask no model")
    add("--jobs", type=flags.make_count_parser(MAX_JOBS), metavar="N", help="run N reviews at once")
    flags.add_format(parser, "table", "json")
    add("--all", action="store_true", help="show every row, not only the top ones")
    add("-y", "--yes", action="store_true", help="start without asking about the cost")
    flags.add_project(parser)
    flags.add_reviewer(parser)
    flags.add_fresh(parser)


def main(arguments: Namespace) -> int:
    """Runs the audit, and prints what was judged even if it stops early."""
    import asyncio

    from delta_tui.cli.signals import cancel_on_signals

    audit = _Audit(arguments)
    try:
        asyncio.run(cancel_on_signals(audit.run()))
    except (asyncio.CancelledError, KeyboardInterrupt):
        audit.print_result()
        return EXIT_CODES["cancelled"]
    except DeltaError:
        audit.print_result()
        raise
    audit.print_result()
    return 0


class _Audit:
    """One run of `delta audit`. It keeps the tally, so that a run that stops can still print it."""

    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._tally: Tally | None = None
        """None until the judging begins."""

    async def run(self) -> None:
        from delta_core.model.access import require_access
        from delta_core.model.meter import require_prices
        from delta_core.review.audit.auditor import open_history, run_audit
        from delta_core.review.audit.estimate import estimate_cost
        from delta_core.review.audit.tally import Tally
        from delta_tui.cli.terminal import Terminal

        arguments, terminal = self._arguments, Terminal()
        options = flags.build_options(arguments)
        last = arguments.last
        if last is None and arguments.range is None:
            last = USUAL_COMMITS
        each_commit = arguments.each_commit
        project, commits = await open_history(
            options, terminal.ask, arguments.range, last, each_commit=each_commit
        )
        if commits and not arguments.checks_only:
            settings = project.settings
            require_access(settings.models.reviewer)
            require_prices([settings.models.reviewer], settings.prices, settings.max_cost)
            estimate = await estimate_cost(project, commits, each_commit=each_commit)
            if not await agree_on_cost(project, len(commits), estimate, ask=not arguments.yes):
                return
        self._tally = tally = Tally.start(project, len(commits), checks_only=arguments.checks_only)
        with show_progress(tally) as finished:
            await run_audit(
                project,
                commits,
                tally,
                terminal.show,
                finished,
                jobs=arguments.jobs,
                fresh=arguments.fresh,
                each_commit=each_commit,
            )

    def print_result(self) -> None:
        from delta_tui.cli.audit_table import print_audit

        if self._tally and self._arguments.format == "json":
            print_json(self._tally.to_json())
        elif self._tally:
            print_audit(self._tally, everything=self._arguments.all)


async def agree_on_cost(project: Project, commits: int, estimate: Estimate, *, ask: bool) -> bool:
    """Shows the estimate, and returns whether to go on. With no terminal, nobody is asked."""
    from delta_tui.cli.terminal import confirm, is_interactive
    from delta_tui.render.figures import format_tokens

    settings, dollars = project.settings, estimate.cost_usd
    cost = "unknown price" if dollars is None else f"about {format_dollars(dollars)}"
    budget = "" if settings.max_cost is None else f" Budget: {format_dollars(settings.max_cost)}."
    rules = pluralize(len(project.rulebook.drop_off_rules().rules), "rule")
    say(f"{pluralize(commits, 'commit')}, {rules}, judged by {settings.models.reviewer}")
    say(
        f"Estimated cost: {cost} ({format_tokens(estimate.tokens)} tokens), "
        f"less any stored verdicts.{budget}"
    )
    if ask and is_interactive() and not await confirm("Start?"):
        say("Nothing was judged.")
        return False
    return True


@contextmanager
def show_progress(tally: Tally) -> Iterator[Callable[[CommitOutcome], None]]:
    """Yields what to call after each commit. A terminal gets a bar, and a log gets lines."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from delta_tui.render.figures import draw_bar

    def describe_spending() -> str:
        return f"  {format_dollars(tally.usage.cost_usd)}" if tally.usage.cost_usd else ""

    def log(outcome: CommitOutcome) -> None:
        status = tally.describe_status(outcome.status)
        say(f"{tally.done}/{tally.total} {outcome.commit[:7]} {status}{describe_spending()}")

    def draw() -> Text:
        bar = draw_bar(tally.done / (tally.total or 1), 30)
        return Text(f"{bar}  {tally.done}/{tally.total} commits{describe_spending()}")

    if not sys.stderr.isatty():
        yield log
        return
    with Live(get_renderable=draw, console=Console(stderr=True), transient=True) as live:
        yield lambda outcome: live.refresh()

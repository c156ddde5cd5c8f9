"""`delta eval`: measures a reviewer model on the packaged cases, or the user's own."""

from __future__ import annotations

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.errors import DeltaError, UsageError
from delta_tui.cli import flags
from delta_tui.cli.output import print_json, say

if TYPE_CHECKING:
    from delta_core.review.evaluation.labelled import Case
    from delta_core.review.evaluation.tally import Figures
    from delta_core.settings import Settings

MAX_COUNT = 100


def configure(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, flags.make_count_parser(MAX_COUNT)
    add("--repeats", type=count, default=2, metavar="N", help="reviews of each case (default 2)")
    add("--jobs", type=count, default=6, metavar="N", help="reviews at once (default 6)")
    which = parser.add_mutually_exclusive_group().add_argument
    which("folder", nargs="?", type=Path, metavar="FOLDER", help="run your own cases, not Delta's")
    which("--saved", action="store_true", help="run the findings that you confirmed or dismissed")
    add("--only", default="", metavar="TEXT", help="run only cases with TEXT in their name or kind")
    add("--list", action="store_true", help="list the cases and stop")
    flags.add_format(parser, "table", "json")
    flags.add_work_dir(parser)
    flags.add_reviewer(parser)


def main(arguments: Namespace) -> int:
    """Review each labelled case, and print how often the reviewer was right."""
    import asyncio

    from delta_core.base.storage import project_root
    from delta_core.settings.config import load_model_settings
    from delta_tui.cli.signals import cancel_on_signals

    all_cases = _load_cases(arguments)
    cases = [case for case in all_cases if arguments.only in f"{case.name} {case.kind}"]
    if not cases:
        raise UsageError(f"No case matches {arguments.only!r}.", "See `delta eval --list`.")
    if arguments.list:
        _print_cases(cases, arguments.format)
        return 0
    options = flags.build_options(arguments)
    settings = load_model_settings(project_root(options.work_dir), options)
    measuring = _measure(cases, settings, arguments.repeats, arguments.jobs)
    measured, stopped = asyncio.run(cancel_on_signals(measuring))
    # What was paid for is shown, even if the run did not finish.
    if measured.trials and arguments.format == "json":
        print_json(measured.model_dump())
    elif measured.trials:
        print(_format_table(measured))
    if stopped:
        raise stopped
    return 0


def _load_cases(arguments: Namespace) -> list[Case]:
    from delta_core.base.storage import project_root
    from delta_core.review.evaluation.labelled import load_cases
    from delta_core.review.evaluation.saving import locate_saved_cases

    if not arguments.saved:
        return load_cases(arguments.folder.expanduser()) if arguments.folder else load_cases()
    folder = locate_saved_cases(project_root(flags.read_work_dir(arguments)))
    if not any(folder.glob("*.yaml")):
        raise UsageError(
            "No finding has been saved in this project.",
            "Use /confirm or /dismiss in the app, or --confirm or --dismiss with `delta review`.",
        )
    return load_cases(folder)


async def _measure(
    cases: list[Case], settings: Settings, repeats: int, jobs: int
) -> tuple[Figures, BaseException | None]:
    """Returns the figures so far, and what stopped the run. None means that it finished."""
    import asyncio

    from delta_core.model.access import require_access
    from delta_core.model.opening import open_model
    from delta_core.review.evaluation.tally import Trial, compute_figures
    from delta_core.review.evaluation.trials import run_trials
    from delta_tui.cli.terminal import Terminal

    trials: list[Trial] = []
    stopped: BaseException | None = None
    name, started = settings.models.reviewer, time.monotonic()

    def note_trial(trial: Trial) -> None:
        trials.append(trial)
        say(f"{len(trials)}/{len(cases) * repeats} {trial.case}: {trial.outcome.replace('_', ' ')}")

    require_access(name)
    async with open_model(settings, Terminal().show) as model:
        try:
            await run_trials(cases, model, name, repeats=repeats, at_once=jobs, finished=note_trial)
        except DeltaError as error:
            stopped = error
        except asyncio.CancelledError:
            stopped = KeyboardInterrupt()
    return compute_figures(trials, name, repeats, time.monotonic() - started, model.usage), stopped


def _format_table(measured: Figures) -> str:
    from delta_core.base.text import pluralize
    from delta_core.review.untrusted_text import one_line

    usage = measured.usage
    price = "unknown price" if usage.unpriced_models else f"${usage.cost_usd:.4f}"
    reviews = pluralize(len(measured.trials), "review")
    agreement = measured.agreement if measured.agreement.of else "needs --repeats 2 or more"
    rows = {
        "Reviewer": measured.model,
        "Cases": f"{measured.cases}, {measured.labels}, {reviews}",
        "Missed violations": measured.missed_violations,
        "False alarms": measured.false_alarms,
        "Unreviewed": measured.unreviewed,
        "Agreement": agreement,
        "Time": f"{measured.seconds:.1f} s; median review {measured.median_review_seconds:.1f} s",
        "Cost": f"{price}; {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out",
    }
    # A case that went wrong in the same way in several repeats is listed once.
    mistakes = {}
    for trial in measured.trials:
        if trial.outcome != "right":
            mistakes[trial.outcome, trial.case] = trial
    lines = []
    for (outcome, case), trial in sorted(mistakes.items()):
        lines.append(f"{outcome.replace('_', ' ').capitalize()}: {case}")
        lines += [f"  Label: {trial.why}", f"  Reviewer: {trial.said}", ""]
    lines += [f"{label:<19}{value}" for label, value in rows.items()]
    if measured.unreviewed.count:
        lines += [
            "",
            "An unreviewed case is neither missed nor a false alarm, which flatters both.",
        ]
    return "\n".join(map(one_line, lines))


def _print_cases(cases: list[Case], form: str) -> None:
    from delta_core.review.untrusted_text import one_line

    if form == "json":
        print_json([case.model_dump() for case in cases])
        return
    width = max(len(case.name) for case in cases)
    for case in cases:
        label = "violates" if case.violates else "complies"
        print(one_line(f"{case.name:<{width}}  {case.kind:<9}  {label}  {case.why.strip()}"))

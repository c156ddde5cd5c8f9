"""`delta review`: judges a change that anyone made."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.base.text import decode, escape_for_stream, is_binary, pluralize
from delta_core.errors import UsageError
from delta_tui.cli import flags
from delta_tui.cli.exits import EXIT_CODES
from delta_tui.cli.output import print_json, say

if TYPE_CHECKING:
    from delta_core.base.schema.report import Report
    from delta_core.events import Emit, Event
    from delta_core.review.report.annotations import FindingLocator

_ANNOTATING = ("github", "gitlab", "rdjson")
_MOST_REQUEST_BYTES = 300_000


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    what = parser.add_mutually_exclusive_group().add_argument
    what("--staged", action="store_true", help="review what is staged, not the working tree")
    what("--base", metavar="REF", help="review all since the branch left REF, by REF's rules")
    add("--checks-only", action="store_true", help="run the checks and ask no model")
    flags.add_waive(parser)
    add(
        "--accept-waivers",
        nargs="?",
        const="HEAD",
        metavar="COMMIT",
        help="honour the Delta-Waive trailers, or only those up to COMMIT",
    )
    add(
        "--request-file",
        type=Path,
        metavar="PATH",
        help="a file that says what was asked for, such as a pull request's description",
    )
    flags.add_reason_flag(parser, "confirm", "save a finding for `delta eval`, as correct")
    flags.add_reason_flag(parser, "dismiss", "save a finding for `delta eval`, as a false alarm")
    add(
        "--fail-on",
        choices=["any", "checks"],
        default="any",
        help="with checks, only checks set the exit code, and the model advises",
    )
    flags.add_format(parser, "table", "json", "markdown", "sarif", *_ANNOTATING)
    add("--summary", type=Path, metavar="FILE", help="also append the report to FILE as Markdown")
    flags.add_project(parser)
    flags.add_reviewer(parser)
    flags.add_fresh(parser)


def main(arguments: Namespace) -> int:
    """Review the change, print the report, and return the exit code for its status."""
    import asyncio

    from delta_tui.cli.signals import cancel_on_signals

    if arguments.summary:
        # A file that can't be written must show up before the review is paid for.
        _check_writable(arguments.summary)
    try:
        report = asyncio.run(cancel_on_signals(_review_and_print(arguments)))
    except asyncio.CancelledError:
        return EXIT_CODES["cancelled"]
    if arguments.fail_on == "checks":
        return _choose_code_by_checks(report)
    # Only a commit hook ends as deferred, and it must let the commit go ahead.
    return 0 if report.status == "deferred" else EXIT_CODES.get(report.status, 0)


async def _review_and_print(arguments: Namespace) -> Report:
    from delta_core.review.standalone.reviewing import Rulings, review_existing
    from delta_tui.cli.terminal import Terminal

    waivers, terminal = flags.parse_reasons(arguments, "waive"), Terminal()
    request = _read_request(arguments.request_file) if arguments.request_file else ""
    rulings = Rulings(
        never=flags.parse_reasons(arguments, "never"),
        never_files=arguments.never_files,
        confirm=flags.parse_reasons(arguments, "confirm"),
        dismiss=flags.parse_reasons(arguments, "dismiss"),
    )
    report, open_locator = await review_existing(
        flags.build_options(arguments),
        _Progress(terminal.show).show,
        terminal.ask,
        staged=arguments.staged,
        base=arguments.base,
        checks_only=arguments.checks_only,
        waivers=waivers,
        rulings=rulings,
        request=request,
        accept_until=arguments.accept_waivers,
        list_deferred=_list_deferred,
    )
    if arguments.format in ("sarif", *_ANNOTATING):
        _print_with_places(report, await open_locator(), arguments.format)
    else:
        _print(report, arguments.format)
    if arguments.summary:
        _append_summary(report, arguments.summary)
    return report


class _Progress:
    """Counts the judged rules on stderr, and passes on the events that are not about them."""

    def __init__(self, others: Emit) -> None:
        self._others = others
        self._total = 0
        self._judged: set[str] = set()

    def show(self, event: Event) -> None:
        if event.type == "review_started":
            self._total = sum(len(section.rule_ids) for section in event.sections)
            if self._total:
                say(f"Reviewing against {pluralize(self._total, 'rule')}")
        elif event.type == "verdicts":
            ids = {rule.id for rule in event.rules}
            if ids <= self._judged:
                say(f"  {pluralize(len(ids), 'rule')} looked at again")
            else:
                self._judged |= ids
                say(f"  {len(self._judged)}/{self._total} judged")
        elif event.type != "reviewed":
            self._others(event)


def _list_deferred(root: Path) -> list[str]:
    """Return the rules that the user has put off, in any open change of this checkout."""
    from delta_core.changes.timeline import Timeline

    if not (conversations := Timeline(root).read_open_changes()):
        return []
    from delta_core.conversation.owed import list_deferred  # late, to keep a commit hook quick

    return list_deferred(root, conversations)


def _print(report: Report, form: str) -> None:
    from delta_core.review.report.markdown import format_markdown
    from delta_tui.cli.report import print_report

    if form == "table":
        print_report(report, sys.stdout)
    elif form == "json":
        print_json(report.model_dump())
    else:
        print(escape_for_stream(format_markdown(report), sys.stdout), end="")


def _print_with_places(report: Report, locator: FindingLocator, form: str) -> None:
    from delta_core.review.report import annotation_formats
    from delta_core.review.report.annotations import annotate
    from delta_tui.cli.report import print_report

    if form == "sarif":
        print_json(annotation_formats.format_sarif(report, locator))
        return
    # These formats hold only defects, so the job's log gets the status, flags and notes.
    print_report(report, sys.stderr)
    annotations = annotate(report, locator)
    if form == "github":
        print(annotation_formats.format_github(annotations), end="")
        print(annotation_formats.format_github_requests(report), end="")
    elif form == "gitlab":
        print_json(annotation_formats.format_gitlab(annotations))
    else:
        print_json(annotation_formats.format_rdjson(annotations))


def _read_request(file: Path) -> str:
    from delta_core.base.storage import read_start

    content = read_start(file.expanduser(), _MOST_REQUEST_BYTES + 1, allow_pipe=True)
    if len(content) > _MOST_REQUEST_BYTES:
        raise UsageError(
            f"{file} has more than {_MOST_REQUEST_BYTES:,} bytes.",
            "Give --request-file a shorter text.",
        )
    text = decode(content)
    if is_binary(text):
        raise UsageError(f"{file} is not text.", "Give --request-file a plain text file.")
    return text.strip()


def _check_writable(file: Path) -> None:
    """Fail if `file` can't be written. It is not created, or it would be part of the change."""
    holder = file if file.exists() else file.parent
    if file.is_dir() or not (file.parent.is_dir() and os.access(holder, os.W_OK)):
        raise UsageError(f"Cannot write to {file}.", "Give --summary a file in an existing folder.")


def _append_summary(report: Report, file: Path) -> None:
    from delta_core.base.storage import report_write_errors
    from delta_core.review.report.markdown import format_markdown

    with report_write_errors(file), file.open("a", encoding="utf-8") as stream:
        stream.write(format_markdown(report))


def _choose_code_by_checks(report: Report) -> int:
    """The exit code under `--fail-on checks`, where the model's verdicts do not count."""
    if any(rule.by == "check" for rule in report.due_failures):
        return EXIT_CODES["rejected"]
    has_no_answer = any(rule.by == "check" for rule in report.unsettled)
    has_unread_file = any(place.blocking and not place.read_by_checks for place in report.unseen)
    return EXIT_CODES["unreviewed"] if has_no_answer or has_unread_file else 0

"""`delta clean`: shows what the project's state takes, and deletes old conversations on request."""

import asyncio
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from rich.filesize import decimal as format_size

from delta_core.base.storage import project_dir, project_root
from delta_core.base.text import escape_controls, pluralize
from delta_core.conversation.journal import cleaning, history
from delta_tui.cli import flags
from delta_tui.cli.exits import EXIT_CODES
from delta_tui.cli.output import say, shorten
from delta_tui.cli.terminal import confirm

_MOST_LISTED = 20
_TITLE_WIDTH = 60


def configure(parser: ArgumentParser) -> None:
    flags.add_work_dir(parser)
    parser.add_argument(
        "--older-than",
        metavar="DAYS",
        type=_parse_days,
        help="delete the conversations that have not been used for this many days",
    )
    parser.add_argument("-y", "--yes", action="store_true", help="delete without asking")


def main(arguments: Namespace) -> int:
    """Print the size of the project's state, and with `--older-than` delete what is old."""
    root, days = project_root(flags.read_work_dir(arguments)), arguments.older_than
    before = _show_sizes(root)
    if days is None:
        print("\nNothing was deleted. `delta clean --older-than DAYS` deletes old conversations.")
        return 0
    old = cleaning.select_old(root, days)
    print()
    _show_kept(old)
    if old.journals:
        _show_conversations(root, old.journals)
        sys.stdout.flush()  # The question goes to stderr, and must follow the list in a log.
        count = pluralize(len(old.journals), "conversation")
        question = f"Delete {count}? Their changes can then no longer be undone."
        agreed = arguments.yes or asyncio.run(confirm(question))
        if agreed is None:
            say("Nothing was deleted. Pass -y to go ahead.")
            return EXIT_CODES["needs_input"]
        if not agreed:
            say("Nothing was deleted.")
            return 0
    elif not arguments.yes:
        print("There is no conversation to delete.")
        return 0
    deleted = cleaning.delete_old(old.journals, days)
    _show_kept(deleted)
    if not cleaning.delete_unused_snapshots(root):
        print(
            "The snapshots stay for now, since another Delta may need them. "
            "Run this again with -y once it has quit."
        )
    freed = max(0, before - sum(cleaning.measure_state(root).values()))
    count = pluralize(len(deleted.journals), "conversation")
    print(f"Deleted {count}, and freed {format_size(freed)}.")
    return 0


def _show_sizes(root: Path) -> int:
    """Print what each part of the state takes, and return the total in bytes."""
    sizes = cleaning.measure_state(root)
    total = sum(sizes.values())
    print(escape_controls(f"State in {project_dir(root)}"))
    for name, size in {**sizes, "Total": total}.items():
        print(f"  {name:22}{format_size(size):>10}")
    return total


def _show_kept(selection: cleaning.Selection) -> None:
    for conversation_id, reason in selection.kept.items():
        print(escape_controls(f"Keeping {conversation_id}: {reason}."))


def _show_conversations(root: Path, journals: list[Path]) -> None:
    titles = {summary.id: summary.title for summary in history.list_conversations(root)}
    print("Old conversations:")
    for path in journals[:_MOST_LISTED]:
        title = shorten(titles.get(path.stem, "(no request)"), _TITLE_WIDTH)
        print(escape_controls(f"  {path.stem}  {title}"))
    if len(journals) > _MOST_LISTED:
        print(f"  and {len(journals) - _MOST_LISTED:,} more")


def _parse_days(text: str) -> float:
    try:
        days = float(text)
    except ValueError:
        days = math.nan
    if not 0 <= days < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number of days; give one such as 30")
    return days

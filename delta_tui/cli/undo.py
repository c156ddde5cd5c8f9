"""`delta undo`: shows the diff, then takes back one request's work, or brings it back."""

import asyncio
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing

from delta_core.base.text import escape_controls, escape_invisible
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.conversation.journal import history
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.journal.journal import Journal
from delta_core.conversation.journal.state import ConversationState
from delta_core.conversation.pending import PendingChange
from delta_core.conversation.undo import Undoer
from delta_core.events import Event, Notice, QuestionAnswered, QuestionAsked
from delta_tui.cli import flags
from delta_tui.cli.exits import EXIT_CODES
from delta_tui.cli.output import CYAN, GREEN, PLAIN, RED, paint, say
from delta_tui.cli.terminal import Terminal

_DIFF_COLOURS = {"+": GREEN, "-": RED, "@": CYAN}


def configure(parser: ArgumentParser) -> None:
    flags.add_work_dir(parser)
    parser.add_argument("--resume", metavar="ID", help="which conversation (default: the last)")
    parser.add_argument("--redo", action="store_true", help="bring back what was last undone")
    parser.add_argument(
        "-y",
        "--yes",
        action="store_true",
        help="go ahead without asking, and leave the files that you may have edited",
    )


def main(arguments: Namespace) -> int:
    """Undo or redo one request. With no terminal and no `-y`, only show the diff."""
    if asyncio.run(_undo(arguments)):
        return 0
    verb = "redone" if arguments.redo else "undone"
    say(f"Nothing was {verb}. Pass -y to go ahead.")
    return EXIT_CODES["needs_input"]


class _Preview(Terminal):
    """Prints the diff before the question. With `agreed`, it answers yes by itself."""

    def __init__(self, *, agreed: bool) -> None:
        super().__init__()
        self._agreed = agreed

    def show(self, event: Event) -> None:
        if isinstance(event, Notice):
            print(escape_controls(event.text))

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        for file in question.files:
            for line in escape_invisible(file.format_patch()).split("\n"):
                print(paint(line, _DIFF_COLOURS.get(line[:1], PLAIN), sys.stdout))
        sys.stdout.flush()
        if self._agreed:
            print(escape_controls(question.detail))
            return QuestionAnswered(choice="yes")
        answer = await super().ask(question)
        if answer is None:
            print(escape_controls(f"{question.text}\n{question.detail}"), flush=True)
        return answer


async def _undo(arguments: Namespace) -> bool:
    """Return False if there was a question, and nobody to answer it."""
    workspace = await Workspace.open(flags.read_work_dir(arguments))
    root = workspace.root
    path = history.find(root, arguments.resume) if arguments.resume else history.find_latest(root)
    state = ConversationState()
    with closing(Journal(path, state.apply)) as journal:
        log = EventLog(journal, state, _Preview(agreed=arguments.yes))
        undoer = Undoer(workspace, log, PendingChange(workspace, log, has_jobs=lambda: False))
        if arguments.redo:
            return await undoer.redo()
        return await undoer.undo(only_last=arguments.yes)

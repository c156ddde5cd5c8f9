"""`delta undo`: previews, then reverts the last request's change."""

import asyncio
from argparse import ArgumentParser, Namespace
from contextlib import closing

from delta_core.base.text import escape_controls
from delta_core.conversation.undo import undo_last
from delta_core.events import Event, Notice, QuestionAnswered, QuestionAsked
from delta_core.journal import history
from delta_core.journal.event_log import EventLog
from delta_core.journal.journal import Journal
from delta_core.journal.state import ConversationState
from delta_core.runtime.pending import PendingChange
from delta_core.workspace.workspace import Workspace
from delta_tui.cli import flags
from delta_tui.cli.terminal import Terminal, say


def configure(parser: ArgumentParser) -> None:
    flags.add_work_dir(parser)
    parser.add_argument("--resume", metavar="ID", help="the conversation (default: the last)")
    parser.add_argument("-y", "--yes", action="store_true", help="revert without asking")


def main(arguments: Namespace) -> int:
    if asyncio.run(_undo(arguments)):
        return 0
    say("Nothing was undone. Pass -y to go ahead.")
    return 3


class _Preview(Terminal):
    def show(self, event: Event) -> None:
        if isinstance(event, Notice):
            print(escape_controls(event.text))

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        answer = await super().ask(question)
        if answer is None:
            print(escape_controls(f"{question.text}\n{question.detail}"))
        return answer


async def _undo(arguments: Namespace) -> bool:
    workspace = await Workspace.open(flags.work_dir(arguments))
    root = workspace.root
    path = history.find(root, arguments.resume) if arguments.resume else history.find_latest(root)
    state = ConversationState()
    with closing(Journal(path, state.apply)) as journal:
        log = EventLog(journal, state, _Preview())
        pending = PendingChange(workspace, log, has_jobs=lambda: False)
        return await undo_last(workspace, log, pending, agreed=arguments.yes)

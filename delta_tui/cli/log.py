"""`delta log`: lists conversations, or exports one."""

import json
import time
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from delta_core.base.record import as_json
from delta_core.base.storage import project_root
from delta_core.base.text import escape_controls
from delta_core.conversation.journal import history
from delta_core.conversation.journal.export import export_markdown
from delta_tui.cli import flags
from delta_tui.cli.output import shorten

_TITLE_WIDTH = 60


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="the conversation to export")
    parser.add_argument(
        "--format",
        choices=["table", "markdown", "json"],
        help="json prints the data; otherwise the list is a table, and a conversation is Markdown",
    )
    flags.add_work_dir(parser)


def main(arguments: Namespace) -> int:
    """List the project's conversations, or print the one whose id is given."""
    root = project_root(flags.read_work_dir(arguments))
    if arguments.id is None:
        summaries = history.list_conversations(root)
        if arguments.format == "json":
            print(json.dumps([asdict(summary) for summary in summaries]))
        else:
            print(_format_table(summaries))
        return 0
    conversation_id = history.find(root, arguments.id).stem
    events = history.events(root, conversation_id)
    if arguments.format == "json":
        print("\n".join(map(as_json, events)))
    else:
        print(export_markdown(conversation_id, events))
    return 0


def _format_table(summaries: list[history.Summary]) -> str:
    if not summaries:
        return "This project has no conversations yet."
    lines = [f"{'ID':22}  {'Last used':16}  {'Requests':>8}  {'Status':11}  First request"]
    for summary in summaries:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(summary.updated))
        title = shorten(summary.title, _TITLE_WIDTH)
        lines.append(f"{summary.id:22}  {when}  {summary.requests:8}  {summary.status:11}  {title}")
    return escape_controls("\n".join(lines))

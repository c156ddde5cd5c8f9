"""Tells the agent, right after an edit, what a pattern check is sure to fail."""

import asyncio
from contextlib import suppress

from delta_core.base.prompts import prompt
from delta_core.base.text import truncate_middle
from delta_core.changes.places import relate
from delta_core.changes.tracker import Tracker
from delta_core.conversation.journal.state import read_conversation
from delta_core.errors import DeltaError
from delta_core.hosts.hooks.calls import find_open_turn
from delta_core.hosts.hooks.dialect import MAX_TEXT, HookEvent
from delta_core.hosts.hooks.session import Session
from delta_core.review.project import open_project
from delta_core.settings import Options

_MOST_PLACES = 10


def check_edit(session: Session, event: HookEvent) -> str:
    """What the agent is told about the files that a call wrote, if anything. It takes no lock."""
    if not (session.checks_edits and event.call.paths) or event.call.failed:
        return ""
    # The review runs these checks again, and reports whatever is wrong with them.
    with suppress(DeltaError):
        return asyncio.run(_describe_failures(session, event))
    return ""


async def _describe_failures(session: Session, event: HookEvent) -> str:
    conversation, turn = read_conversation(session.journal), find_open_turn(session)
    if not (conversation.pinned and turn):
        return ""
    # Nothing here runs a program, so the settings need no trust.
    options = Options(work_dir=session.root, trust=True)
    project = await open_project(options, None, pinned=conversation.pinned)
    workspace = project.workspace
    workspace.protected_files.protect(project.make_policy().deny.edit, project.rulebook.files)
    change = await Tracker(workspace, turn, None).describe_recorded()
    paths = relate(session.root, event.list_edited())
    lines = []
    for rule, result in await project.suite.check_files(paths, change, workspace):
        if result.outcome != "failed" or rule.id in conversation.change.waivers:
            continue
        label = ""
        if rule.level == "warn":
            label = " (only a warning)"
        elif rule.due == "publish":
            label = " (due at publishing)"
        lines += [f"Rule {rule.id}{label}: {rule.text}", f"  {result.reason}"]
        for finding in result.findings[:_MOST_PLACES]:
            place = f"{finding.path}:{finding.line}" if finding.line else finding.path
            lines.append(f"  {place}: {finding.quote}".removesuffix(": "))
    if not lines:
        return ""
    return truncate_middle(prompt("hosts/hook_edit", failures="\n".join(lines)), MAX_TEXT)

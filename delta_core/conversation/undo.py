"""Undo, as a conversation sees it: which change, the preview, the question and the record."""

from delta_core.base.text import pluralize, truncate_middle
from delta_core.changes import undo
from delta_core.events import Choice, QuestionAsked
from delta_core.journal.entries import ChangeUndone, NoteLeft
from delta_core.journal.event_log import EventLog
from delta_core.prompts import prompt
from delta_core.runtime.pending import PendingChange
from delta_core.workspace.workspace import Workspace


async def undo_last(
    workspace: Workspace, channel: EventLog, pending: PendingChange, *, agreed: bool = False
) -> bool:
    """False if it needed an answer and got none. `agreed` covers only the last request's change."""
    memory = channel.memory
    tracker = pending.tracker
    is_pending = tracker is not None and await tracker.holds_work()
    if tracker and is_pending:
        ledger, requests, is_last = tracker.ledger, memory.requests, True
    elif memory.ended:
        ended = memory.ended[-1]
        ledger, requests = ended.ledger, ended.requests
        is_last = ended.last_request == memory.request.number
    else:
        channel.inform("There is nothing to undo.")
        return True
    if agreed and not is_last:
        channel.inform("The last request changed nothing, so there is nothing to undo.")
        return True

    plan = await undo.preview(workspace, ledger)
    title = truncate_middle(" ".join(next(iter(requests), "").split()), 200)
    if agreed or plan.empty:
        channel.inform(plan.describe())
        choice = "yes"
    elif answer := await channel.ask(_question(plan, title, is_last)):
        choice = answer.choice or "no"
    else:
        return False
    if choice == "no":
        channel.inform("Nothing was undone.")
        return True

    paths, copies = await undo.apply(workspace, ledger, plan, include_uncertain=choice == "all")
    if not is_pending:
        channel.record(ChangeUndone())
    elif not (tracker and await tracker.holds_work()):
        pending.end(None)
    if paths:
        channel.record(NoteLeft(text=prompt("undone", request=title, paths="\n".join(paths))))
    if paths and copies:
        channel.inform(f"The versions that undo removed are in {copies}")
    channel.inform(f"Reverted {pluralize(len(paths), 'file')}.")
    return True


def _question(plan: undo.UndoPlan, title: str, is_last: bool) -> QuestionAsked:
    choices = [Choice(id="no", label="No"), Choice(id="yes", label="Yes, undo it")]
    if plan.uncertain:
        choices[1].label = "Yes, but leave the files that may be my own edits"
        choices.append(Choice(id="all", label="Undo those too"))
    lead = "" if is_last else "The last request changed nothing. "
    return QuestionAsked(
        kind="undo", text=f"{lead}Undo “{title}”?", detail=plan.describe(), choices=choices
    )

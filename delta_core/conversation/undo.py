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
    workspace: Workspace, log: EventLog, pending: PendingChange, *, agreed: bool = False
) -> bool:
    """Undoes the pending change, or else the last ended one, after showing what that does.

    Returns False if it needed an answer and got none. `agreed` skips the question, and covers only
    the last request's change.
    """
    state = log.state
    tracker = pending.tracker
    is_pending = tracker is not None and await tracker.holds_work()
    if tracker and is_pending:
        tracker_state, requests, is_last = tracker.state, state.requests, True
    elif state.ended:
        ended = state.ended[-1]
        tracker_state, requests = ended.tracker_state, ended.requests
        is_last = ended.last_request == state.request.number
    else:
        log.inform("There is nothing to undo.")
        return True
    if agreed and not is_last:
        log.inform("The last request changed nothing, so there is nothing to undo.")
        return True

    plan = await undo.preview(workspace, tracker_state)
    title = truncate_middle(" ".join(next(iter(requests), "").split()), 200)
    if agreed or plan.empty:
        log.inform(plan.describe())
        choice = "yes"
    elif answer := await log.ask(_question(plan, title, is_last)):
        choice = answer.choice or "no"
    else:
        return False
    if choice == "no":
        log.inform("Nothing was undone.")
        return True

    paths, copies = await undo.apply(
        workspace, tracker_state, plan, include_uncertain=choice == "all"
    )
    if not is_pending:
        log.record(ChangeUndone())
    elif not (tracker and await tracker.holds_work()):
        pending.end(None)
    if paths:
        log.record(NoteLeft(text=prompt("undone", request=title, paths="\n".join(paths))))
    if paths and copies:
        log.inform(f"The versions that undo removed are in {copies}")
    log.inform(f"Reverted {pluralize(len(paths), 'file')}.")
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

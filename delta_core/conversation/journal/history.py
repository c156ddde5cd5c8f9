"""Finding and reading a project's stored conversations."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from delta_core.conversation.journal import journal
from delta_core.conversation.journal.entries import ChangeAdopted, StateEntry
from delta_core.errors import UsageError
from delta_core.events import Event, Result, UserMessage

_SUMMARY_TYPES = ("user_message", "result", "change_adopted")


@dataclass(frozen=True)
class Summary:
    """One conversation, as `delta log` and the resume list show it. Times are Unix seconds."""

    id: str
    title: str
    started: float
    updated: float
    requests: int
    status: str
    """How the last request ended, or "unfinished"."""


def list_conversations(root: Path) -> list[Summary]:
    """Summarise the conversations that hold a request or took over a change, newest first."""
    found = [summary for path in list_journals(root) if (summary := _summarise(path))]
    return sorted(found, key=lambda summary: summary.updated, reverse=True)


def events(root: Path, conversation_id: str) -> list[Event]:
    """Return one conversation's events. `conversation_id` may be shortened, as for `find`."""
    entries = journal.read(find(root, conversation_id))
    return [entry for entry in entries if not isinstance(entry, StateEntry)]


def find(root: Path, conversation_id: str) -> Path:
    """Return the path of the journal with this id, or the only one whose id starts or ends so."""
    paths = list_journals(root)
    exact = [path for path in paths if path.stem == conversation_id]
    partial = [
        path
        for path in paths
        if path.stem.startswith(conversation_id) or path.stem.endswith(conversation_id)
    ]
    matches = exact or partial
    if len(matches) != 1:
        problem = "More than one conversation matches" if matches else "There is no conversation"
        raise UsageError(
            f"{problem} {conversation_id!r} in {root}.", "`delta log` lists this project's ids."
        )
    return matches[0]


def find_latest(root: Path) -> Path:
    """Return the path of the journal with the most recent activity. Raises `UsageError` if none."""
    newest: tuple[float, Path] | None = None
    for path in list_journals(root):
        # Opening a conversation touches its file, so the time of a file only bounds its activity.
        if newest and path.stat().st_mtime + 1 < newest[0]:
            break
        summary = _summarise(path)
        if summary and (not newest or summary.updated > newest[0]):
            newest = (summary.updated, path)
    if newest is None:
        raise UsageError(f"There is no conversation in {root} yet.", "Start one with a request.")
    return newest[1]


def list_journals(root: Path) -> list[Path]:
    """Return the path of every journal, the most recently written first."""
    times = {}
    for path in journal.folder(root).glob("*.jsonl"):
        # `delta clean` may delete a journal meanwhile.
        with suppress(FileNotFoundError):
            times[path] = path.stat().st_mtime
    return sorted(times, key=times.__getitem__, reverse=True)


def _summarise(path: Path) -> Summary | None:
    """Summarise a journal from only the lines needed. None means that it has nothing to list."""
    turns: list[UserMessage | Result] = []
    adopted = ""
    with suppress(UsageError):
        for entry in journal.read(path, _SUMMARY_TYPES):
            if isinstance(entry, UserMessage | Result):
                turns.append(entry)
            elif isinstance(entry, ChangeAdopted):
                adopted = f"Review of: {next(iter(entry.change.requests), 'a pending change')}"
    requests = [turn for turn in turns if isinstance(turn, UserMessage) and not turn.steering]
    if requests:
        title, started = requests[0].text, requests[0].at
    elif adopted:
        # /review alone can take a change over, and undo and --continue must then find it here.
        title, started = adopted, turns[0].at if turns else path.stat().st_mtime
    else:
        return None
    last = turns[-1] if turns else None
    return Summary(
        id=path.stem,
        title=" ".join(title.split())[:200],
        started=started,
        updated=last.at if last else started,
        requests=len(requests),
        status=last.status if isinstance(last, Result) else "unfinished",
    )

"""Short forms of a change, for assertions."""

from delta_core.changes import undo
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import TrackerState

LINES = "".join(f"line {number}\n" for number in range(1, 41))


def statuses(change):
    return {file.path: file.status for file in change.files}


def added(files):
    return [line.text for file in files for line in file.lines("added")]


def subjects(change):
    return [commit.subject for commit in change.commits]


def noted(change, words):
    return any(words in note for note in change.notes)


def edit(repo, name, old, new):
    file = repo.path / name
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode(), 1))


def reviewed(change):
    return "\n".join(added([*change.files, *change.only_in_commits]))


async def resumed(repo, state):
    stored = TrackerState.model_validate_json(state.model_dump_json())
    return Tracker(await Workspace.open(repo.path), stored, lambda _: None)


async def undone(repo, state, uncertain=False):
    workspace = await Workspace.open(repo.path)
    plan = await undo.preview(workspace, state)
    await undo.apply(workspace, state, plan, include_uncertain=uncertain)
    return plan

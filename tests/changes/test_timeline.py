"""The timeline stays quick to read, small, and whole after damage."""

from pathlib import Path

import pytest

from delta_core.base.schema.changes import Snapshot
from delta_core.base.storage import project_dir
from delta_core.changes import timeline as module
from delta_core.changes.timeline import Edit, Row, Timeline, list_held
from delta_core.changes.tracker_state import TrackerState


@pytest.fixture
def timeline(repo):
    return Timeline(repo.path)


def add_states(timeline, conversation, count):
    for number in range(count):
        state = TrackerState(base=Snapshot(tree="0"), last=Snapshot(tree=str(number)))
        timeline.append(Row(conversation=conversation, state=state))


def list_open(timeline):
    changes = timeline.read_open_changes()
    return {name: (change.status, change.state.last.tree) for name, change in changes.items()}


def test_the_open_changes_are_read_from_the_last_rows_alone(timeline, monkeypatch):
    for name in ("old", "gone"):
        add_states(timeline, name, 1)
    timeline.set_status("old", "left")
    timeline.set_status("gone", "ended")
    add_states(timeline, "busy", 200)
    parsed, parse = [], module._parse
    monkeypatch.setattr(module, "_parse", lambda line: parsed.append(line) or parse(line))
    assert list_open(timeline) == {"old": ("left", "0"), "busy": ("pending", "199")}
    assert len(parsed) <= module._ROWS_BETWEEN_SUMMARIES + 1


def test_a_long_timeline_forgets_no_change_and_no_hold(timeline, repo, monkeypatch):
    monkeypatch.setattr(module, "_MOST_BYTES", 10_000)
    add_states(timeline, "old", 1)
    timeline.append(Row(held={"kept": "1", "freed": "2", "reworded": "3"}))
    timeline.append(Row(passed={"freed": "2", "other": "3"}))
    add_states(timeline, "busy", 400)
    assert (project_dir(repo.path) / module.FILE_NAME).stat().st_size < 20_000
    assert list_open(timeline) == {"old": ("pending", "0"), "busy": ("pending", "399")}
    assert list_held(timeline.search("held", "passed")) == {"kept": "1", "reworded": ""}


def test_a_long_timeline_keeps_its_visitors_and_the_edits_still_needed(timeline, monkeypatch):
    def add_edit(conversation, began_ns):
        state = TrackerState(base=Snapshot(tree="0"), last=Snapshot(tree="1"), began_ns=began_ns)
        edit = Edit(f"{conversation}.py", None, ("100644", "1"), "command")
        timeline.append(Row(conversation=conversation, state=state, edits=[edit]))

    monkeypatch.setattr(module, "_MOST_BYTES", 10_000)
    timeline.leave_visitor(Path("/sibling"))
    for began_ns, name in enumerate(["long over", "open", "over since"], start=1):
        add_edit(name, began_ns)
        if name != "open":
            timeline.set_status(name, "ended")
    add_states(timeline, "busy", 400)
    edited = [edit.path for row in timeline.read_since(0) for edit in row.edits]
    assert (edited, timeline.list_visitors()) == (["open.py", "over since.py"], [Path("/sibling")])


@pytest.mark.parametrize("damage", [b'\n{"at_ns":1,"conv', b"\n[]", b"\n\xff\0", b'\n{"held":3}'])
def test_a_damaged_row_costs_no_other(timeline, repo, damage):
    add_states(timeline, "first", 1)
    with (project_dir(repo.path) / module.FILE_NAME).open("ab") as file:
        file.write(damage)
    add_states(timeline, "second", 2)
    assert list_open(timeline) == {"first": ("pending", "0"), "second": ("pending", "1")}
    assert timeline.search("held") == []

"""Opening only the end of a long conversation gives what a full replay does."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from delta_core.conversation.journal import history, journal, recent_replay
from delta_core.conversation.journal.recent_replay import RecentReplay, read_first_requests
from delta_core.conversation.journal.replay import Replay
from delta_core.events import Usage
from tests.conversation.flow.conftest import api, send, start, user  # noqa: F401
from tests.support.user import DONE, READ_ONLY, rejection, write

RELEASED = sorted((Path(__file__).parents[2] / "formats/v1").rglob("conversations/*.jsonl"))


@pytest.fixture(autouse=True)
def short_end(monkeypatch):
    monkeypatch.setattr(recent_replay, "LEAST_EVENTS", 1)


@pytest.fixture
async def path(api, start, repo):  # noqa: F811
    """Three changes, of which the first was revised and the last has new rules, and 2 questions."""
    api.on("execute", *(step for n in "1234" for step in (write(content=n), DONE)))
    api.on("work-review", *rejection({"1.1": 2}))
    conversation = await start()
    await conversation.send("One")
    await conversation.send("Two")
    repo.write("AGENTS.md", (repo.path / "AGENTS.md").read_text() + "\n- Be brief.\n")
    await conversation.send("Three")
    api.always("triage", READ_ONLY)
    api.always("answer", DONE)
    api.on("compact", DONE)
    await conversation.compact()
    await conversation.send("Why?")
    await conversation.send("How?")
    await conversation.close()
    return history.find_latest(repo.path)


def sum_usage(events):
    by_stage = {}
    for event in events:
        if event.type == "usage":
            by_stage.setdefault(event.stage, Usage()).add(event)
    return {stage: {**vars(u), "cost_usd": round(u.cost_usd, 9)} for stage, u in by_stage.items()}


def list_shown(events):
    return [e.abridged() if hasattr(e, "abridged") else e for e in events if e.type != "usage"]


def compare_with_full_replay(path):
    """The full replay parses each line by itself, so it takes none of the short cuts."""
    full, recent = Replay(), RecentReplay()
    entries = [journal.parse(line) for line in journal.lines(path)]
    for entry in filter(None, entries):
        full.take(entry)
    with closing(journal.Journal(path, recent.take)) as opened:
        assert opened.damaged == entries.count(None)
    assert [e.model_dump() for e in journal.read(path).entries] == [
        entry.model_dump() for entry in entries if entry
    ]
    assert recent.state.messages == full.state.messages
    past = recent.finish()
    assert recent.state.usage.cost_usd == pytest.approx(full.state.usage.cost_usd)
    recent.state.usage.cost_usd = full.state.usage.cost_usd
    assert vars(recent.state) == vars(full.state)
    assert sum_usage(past.events) == sum_usage(full.events)
    earlier = read_first_requests(path, past.left_out) if past.left_out else []
    assert list_shown([*earlier, *past.events]) == list_shown(full.events)
    return past, opened.damaged


async def test_it_keeps_the_requests_from_the_last_review_on(path):
    past, _ = compare_with_full_replay(path)
    kept = [event.text for event in past.events if event.type == "user_message"]
    assert (past.left_out, kept) == (2, ["Three", "Why?", "How?"])


async def test_damage_to_a_line_of_any_type_is_found_and_costs_the_same(path):
    lines = list(journal.lines(path))
    types = [json.loads(line)["type"] for line in lines]
    for number in map(types.index, set(types)):
        line = lines[number]
        # The second is still JSON, and in a review or a result only the report is spoilt.
        misspelt = line.replace(b'"passed"', b'"past"').replace(b'"rulebook"', b'"book"')
        for spoilt in {line[:-9] + b"\n", misspelt} - {line}:
            path.write_bytes(b"".join([*lines[:number], spoilt, *lines[number + 1 :]]))
            assert compare_with_full_replay(path)[1] == 1


def test_journals_of_the_first_release_open_whole(tmp_path):
    assert RELEASED
    for released in RELEASED:
        (copy := tmp_path / released.name).write_bytes(released.read_bytes())
        assert compare_with_full_replay(copy)[1] == 0


@pytest.mark.parametrize("end_bytes", [1, 150, 2000, 10**6])
def test_the_last_lines_are_the_same_however_much_of_the_end_is_read(
    tmp_path, monkeypatch, end_bytes
):
    monkeypatch.setattr(journal, "_END_BYTES", end_bytes)
    lines = [b'{"type":"notice","text":"%d"}\n' % number for number in range(100)]
    (path := tmp_path / "c.jsonl").write_bytes(b"".join(lines))
    assert journal.read_last_lines(path, 5) == lines[-5:]

"""A journal stores the rules and each report once, and reading it gives them back."""

import json

import pytest

from delta_core.conversation.journal import history, journal
from delta_core.conversation.journal.replay import JournalTail
from tests.support.journals import read_journal
from tests.support.user import DONE, rejection, write


@pytest.fixture
async def path(api, send, repo):
    """Three changes, of which the first was revised and the last has one more rule."""
    api.on("execute", *(step for n in "1234" for step in (write(content=n), DONE)))
    api.on("work-review", *rejection({"1.1": 2}))
    await send("One")
    await send("Two", continue_last=True)
    repo.write("AGENTS.md", (repo.path / "AGENTS.md").read_text() + "\n- Be brief.\n")
    await send("Three", continue_last=True)
    return history.find_latest(repo.path)


def spoil(path, kind, number):
    """Cuts short the line of this type that has `number` such lines before it."""
    lines = list(journal.lines(path))
    places = [place for place, line in enumerate(lines) if json.loads(line)["type"] == kind]
    lines[places[number]] = lines[places[number]][:-9] + b"\n"
    path.write_bytes(b"".join(lines))


def select(entries, kind):
    return [entry for entry in entries if entry.type == kind]


async def test_what_is_stored_once_is_read_wherever_it_belongs(path, user):
    stored = [json.loads(line) for line in journal.lines(path)]
    assert sum("bar" in line for line in stored) == 2
    assert [line["review"] for line in stored if line["type"] == "result"] == [None] * 3

    entries, damaged = read_journal(path)
    assert damaged == 0
    assert [len(pin.standards.rulebook.rules) for pin in select(entries, "bar_pinned")] == [3, 3, 4]
    assert select(entries, "result") == user.saw("result")
    assert list(JournalTail(path).read_new()) == entries


async def test_a_result_never_gets_another_reviews_report(path):
    spoil(path, "reviewed", 2)  # The plan review and the rejection come before this approval.
    entries, damaged = read_journal(path)
    reports = [result.review for result in select(entries, "result")]
    assert (damaged, [report and report.status for report in reports]) == (
        1,
        [None, "approved", "approved"],
    )


async def test_rules_whose_line_is_damaged_are_not_replaced_by_others(path):
    spoil(path, "bar_pinned", 0)
    entries, damaged = read_journal(path)
    rules = [len(pin.standards.rulebook.rules) for pin in select(entries, "bar_pinned")]
    assert (damaged, rules) == (2, [4])

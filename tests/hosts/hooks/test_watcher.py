import asyncio
import fcntl
import threading
from contextlib import ExitStack

import pytest

from delta_core.conversation.journal import journal
from delta_core.conversation.journal.replay import JournalTail
from delta_core.errors import UsageError
from delta_core.events import Notice
from delta_core.hosts.hooks.follower import SessionWatcher
from tests.hosts.hooks.agent import BAD, GOOD, Claude, judge_by_content


def follow(watcher):
    watcher.read_new(())
    (follower,) = watcher.followers.values()
    return follower


def list_types(follower):
    wanted = ("user_message", "tool_started", "tool_finished", "reviewed", "result")
    return [event.type for event in follower.events if event.type in wanted]


def test_a_call_shows_before_the_journal_has_it_and_only_once(repo, claude, reviewer):
    watcher = SessionWatcher(repo.path)
    watcher.read_new(())
    assert not watcher.followers
    claude.prompt()
    claude.ask_to_run("make")
    assert list_types(follow(watcher)) == ["user_message", "tool_started"]
    assert b"make" not in claude.session.journal.read_bytes().replace(bytes(repo.path), b"")
    claude.write("total.py", GOOD)
    follow(watcher)
    claude.stop()
    calls = ["tool_started"] * 2 + ["tool_finished"] * 2
    assert list_types(follow(watcher)) == ["user_message", *calls, "reviewed", "result"]


def test_a_checks_verdict_shows_while_the_model_is_still_reviewing(repo, claude, api):
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: print}]\n")
    repo.commit()
    watcher, during = SessionWatcher(repo.path), []

    def look_and_judge(seen):
        follower = follow(watcher)
        follow(watcher)
        arrived = [e for e in follower.events if e.type == "verdicts"]
        during.append((follower.is_reviewing, [rule.id for e in arrived for rule in e.rules]))
        return judge_by_content(seen)

    api.always("work-review", look_and_judge)
    claude.prompt()
    claude.write("total.py", BAD)
    claude.stop()
    assert during[0] == (True, ["1.1"])
    assert not follow(watcher).is_reviewing


def test_following_and_the_diff_need_none_of_the_locks_that_hooks_take(repo, claude):

    claude.prompt()
    claude.write("total.py", GOOD)
    state, paths = claude.session.journal.parents[1], []

    async def look():
        follower = follow(SessionWatcher(repo.path))
        paths.extend((await follower.read_change(await follower.read_project())).paths)

    stored = claude.session.journal.read_bytes()
    with ExitStack() as held:
        locks = list(state.rglob("*lock"))
        assert any("indexes" in lock.parts for lock in locks)
        for lock in locks:
            fcntl.flock(held.enter_context(lock.open()), fcntl.LOCK_EX)
        looking = threading.Thread(target=asyncio.run, args=[look()])
        looking.start()
        looking.join(60)
        assert paths == ["total.py"]
    assert claude.session.journal.read_bytes() == stored


def test_an_ended_session_is_followed_only_on_request(repo, claude):
    claude.prompt()
    ended = claude.session.conversation_id
    claude.fire("SessionEnd")
    Claude(repo, "two").prompt("Another")
    watcher = SessionWatcher(repo.path)
    assert follow(watcher).state.request.text == "Another"
    watcher.read_new([ended])
    assert next(iter(watcher.followers)) == ended


def test_the_tail_gives_each_entry_once_through_torn_lines_and_packing(tmp_path):
    stored = journal.Journal(tmp_path / "one.jsonl")
    tail = JournalTail(stored.path)

    def read():
        return [entry.text for entry in tail.read_new()]

    stored.append(Notice(text="a"))
    line = Notice(text="b").model_dump_json().encode() + b"\n"
    with stored.path.open("ab", buffering=0) as file:
        file.write(line[:9])
        assert read() == ["a"]
        file.write(line[9:])
    assert read() == ["b"]
    for text in "cd":
        stored.append(Notice(text=text))
        stored.pack()
        stored.append(Notice(text=text.upper()))
        assert read() == [text, text.upper()]
    stored.close()
    assert read() == []
    stored.path.write_text('{"type": "journal", "version": 99}\n')
    with pytest.raises(UsageError, match="newer Delta"):
        read()

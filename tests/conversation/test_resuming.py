import pytest

from delta_core.conversation.journal import history
from delta_core.conversation.journal.replay import Replay
from delta_core.errors import UsageError
from delta_core.events import LIVE_ONLY
from tests.support.api import FakeApi
from tests.support.replies import say
from tests.support.user import DONE, READ_ONLY, agreeable, readiness, rejection, run, write


def journal_of(repo, result):
    return history.find(repo.path, result.conversation_id)


async def test_a_resumed_conversation_has_its_events_and_its_history(api, send, start, user):
    api.on("execute", write(), say("I wrote bye.py."), write("two.py"), DONE)
    first = await send()
    shown = [event for event in user.events if not isinstance(event, LIVE_ONLY)]
    conversation = await start(resume=first.conversation_id)
    assert conversation.past == shown
    assert [file.path for file in (await conversation.change()).files] == ["bye.py"]
    assert (await conversation.send("Another")).conversation_id == first.conversation_id
    assert api.seen("plan")[1].body["messages"][0] == api.seen("execute")[1].body["messages"][0]


@pytest.mark.usefixtures("overlap")
async def test_thinking_that_the_endpoint_rejects_is_dropped_only_once(api, serve, send, user):
    # Thinking is bound to the tools as they were sent: here without this field, as 0.2 sent them.
    api.refuse(field="eager_input_streaming")
    for server in (api, later := agreeable(FakeApi())):
        server.always("triage", READ_ONLY)
        server.always("plan", say("reply: Nothing."))
        server.always("answer", say("It greets."))
    await send("What does it do?")
    serve(later)
    for _ in range(3):
        assert (await send("And now?", continue_last=True)).status == "answered"
    assert len([notice for notice in user.saw("notice") if "thinking" in notice.text]) == 1
    assert all("signature" in violation for violation in later.violations)
    later.violations.clear()
    replies = later.seen("answer")[-1].body["messages"][1::2]
    assert [reply["content"][0]["type"] for reply in replies] == ["text", "thinking", "thinking"]


async def test_an_abridged_past_keeps_every_failure_and_the_last_two_reviews(api, send, start):
    api.on("execute", *(step for n in "123" for step in (write(content=n), DONE)))
    api.on("work-review", *rejection({"1.1": 2}), *rejection({"1.1": 3}))
    await send()
    whole, replay = await start(continue_last=True), Replay(abridge=True)
    for event in whole.past:
        replay.take(event)
    past = replay.events
    plan, first, *last_two = (event for event in past if event.type == "reviewed")
    assert [(rule.id, rule.score) for rule in first.report.rules] == [("1.1", 2)]
    assert [len(event.report.rules) for event in (plan, *last_two)] == [3, 3, 3]
    changed = [short.type for short, long in zip(past, whole.past, strict=False) if short != long]
    assert changed == ["reviewed", "result"]


async def test_continue_skips_conversations_without_a_request(api, send, start):
    api.on("execute", DONE)
    first = await send()
    await (await start()).close()
    assert (await start(continue_last=True)).id == first.conversation_id


async def test_a_torn_last_line_costs_only_that_event(api, send, start, repo):
    api.on("execute", write(), DONE, write("two.py"), DONE)
    result = await send()
    whole = history.events(repo.path, result.conversation_id)
    path = journal_of(repo, result)
    path.write_bytes(path.read_bytes()[:-10])
    conversation = await start(continue_last=True)
    assert conversation.past == whole[:-1]
    assert (await conversation.send("Another")).review.files == ["two.py"]


async def test_a_crash_after_the_edit_leaves_it_to_be_reviewed(api, send, repo):
    api.on("execute", run("echo HALF > half.txt"), DONE)
    api.always("execute", DONE)
    path = journal_of(repo, await send())
    lines = path.read_bytes().splitlines(keepends=True)
    start = next(n for n, line in enumerate(lines) if b'"running":true' in line)
    end = next(n for n, line in enumerate(lines) if b'"type":"tool_finished"' in line)
    for cut in range(start + 1, end + 2):
        path.write_bytes(b"".join(lines[:cut]))
        result = await send("Go on", continue_last=True)
        assert (result.status, result.review.files) == ("approved", ["half.txt"]), lines[cut - 1]
        assert api.seen("work-review")[-1].text.count("echo HALF") == 1


async def test_a_hole_in_the_history_is_survived(api, send, repo, user):
    api.on("execute", write(), DONE, write("two.py"), DONE)
    path = journal_of(repo, await send())
    lines = path.read_bytes().splitlines(keepends=True)
    lines[next(n for n, line in enumerate(lines) if b'"tool_use"' in line)] = b"\x00garbage\n"
    path.write_bytes(b"".join(lines))
    assert (await send("Another", continue_last=True)).status == "approved"
    assert "1 unreadable line" in user.notices


async def test_two_deltas_cannot_write_one_conversation(start):
    first = await start()
    with pytest.raises(UsageError, match="open in another Delta"):
        await start(resume=first.id)
    await first.close()
    assert (await start(resume=first.id)).id == first.id


async def test_a_new_conversation_takes_over_a_pending_change(api, send, user):
    api.on("readiness", readiness("needs_user"))
    api.on("execute", write("one.py"), DONE, write("two.py"), DONE, write("three.py"), DONE)
    first = await send("First")
    assert (await send("Second")).review.files == ["one.py", "two.py"]
    assert first.conversation_id in user.notices
    assert (await send("Third", resume=first.conversation_id)).review.files == ["three.py"]


async def test_pending_work_that_the_user_pushed_is_theirs(api, send, repo):
    api.on("readiness", readiness("needs_user"))
    api.on("execute", write("one.py"), DONE, write("two.py"), DONE)
    await send("First")
    repo.git("update-ref", "refs/remotes/origin/main", repo.commit("Keep it"))
    assert (await send("Second")).review.files == ["two.py"]


async def test_an_unrelated_commit_does_not_lose_a_pending_change(api, send, repo):
    api.on("readiness", readiness("needs_user"))
    api.on("execute", write("one.py"), DONE, write("two.py"), DONE)
    await send("First")
    repo.write("diary.txt", "Mine\n")
    repo.git("add", "diary.txt")
    repo.git("commit", "-qm", "Mine")
    assert (await send("Second")).review.files == ["one.py", "two.py"]


async def test_a_review_of_the_working_tree_leaves_its_diff_to_look_at(api, start, repo):
    repo.write("mine.py", "MINE = 1\n")
    conversation = await start()
    assert (await conversation.review()).status == "approved"
    assert [file.path for file in (await conversation.change()).files] == ["mine.py"]


async def test_undo_reverts_the_change_and_tells_the_agent(api, start, repo, user):
    repo.write("app.py", "MINE = 1\r\n")
    api.on("execute", write(), run("echo AGENT >> app.py"), DONE)
    conversation = await start()
    await conversation.send("Add a farewell")
    user.will_answer(("no", ""), ("yes", ""))
    await conversation.undo()
    assert repo.has("bye.py")
    await conversation.undo()
    assert not repo.has("bye.py")
    assert (repo.path / "app.py").read_bytes() == b"MINE = 1\r\n"
    api.on("triage", READ_ONLY)
    api.on("answer", DONE)
    await conversation.send("What now?")
    assert "The user undid your change" in api.seen("answer")[0].last
    await conversation.undo()
    assert user.notices.endswith("There is nothing to undo.")


async def test_undoing_a_pending_change_ends_it(api, start, repo, user):
    api.on("readiness", readiness("needs_user"))
    api.on("execute", write(), DONE, write("two.py"), DONE)
    conversation = await start()
    await conversation.send("First")
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert (await conversation.send("Second")).review.files == ["two.py"]


async def test_an_undo_forgets_its_own_request_and_not_one_that_starts_alike(api, start, user):
    api.on("execute", write(), DONE, write("more.py"), DONE)
    api.on("readiness", readiness("needs_user"), readiness("needs_user"))
    conversation = await start()
    await conversation.send("Add a farewell")
    await conversation.send("Do more")
    api.on("triage", READ_ONLY)
    api.on("answer", DONE)
    await conversation.send("Do more files exist?")
    user.will_answer(("yes", ""))
    await conversation.undo()
    await conversation.review()
    shown = api.seen("work-review")[0].text
    assert "Do more files exist?" in shown and "change:\nDo more\n" not in shown

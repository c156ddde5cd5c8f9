"""An older conversation must not be approved past the change that a newer one left."""

import asyncio

from delta_core.conversation.journal import history
from delta_tui.cli.main import main
from tests.support.replies import error
from tests.support.user import DONE, run, write


async def leave_a_change(api, send):
    api.on("execute", write("bad.py", "print(1)\n"), error(400))
    result = await send("Add a greeting")
    assert result.pending
    return result


async def test_a_retry_takes_over_a_change_left_meanwhile(api, send, start):
    api.on("execute", error(400))
    first = await send()
    await leave_a_change(api, send)
    api.on("execute", write(), DONE)
    result = await (await start(resume=first.conversation_id)).retry()
    assert result.review.files == ["bad.py", "bye.py"]


async def test_pending_commands_do_not_keep_another_change_out(api, send):
    api.on("execute", run("mkdir empty"), error(400))
    first = await send("Make a folder")
    assert first.pending
    await leave_a_change(api, send)
    api.on("execute", write(), DONE)
    result = await send(resume=first.conversation_id)
    assert result.review.files == ["bad.py", "bye.py"]
    evidence = api.seen("work-review")[-1].text
    assert "$ mkdir empty" in evidence
    for request in ("Make a folder", "Add a greeting"):
        assert f"part of this change:\n| {request}" in evidence


async def test_a_change_taken_over_by_a_review_alone_is_found_and_undone(api, send, start, repo):
    await leave_a_change(api, send)
    reviewing = await start()
    assert (await reviewing.review()).status == "approved"
    await reviewing.close()
    newest = history.list_conversations(repo.path)[0]
    assert (newest.id, newest.status) == (reviewing.id, "approved")
    assert newest.title == "Review of: Add a greeting"
    assert await asyncio.to_thread(main, ["undo", "-y", "-w", str(repo.path)]) == 0
    assert not (repo.path / "bad.py").exists()


async def hold_in_another(api, start):
    """Return an open conversation that has taken the left change over, and not had it passed."""
    holder = await start()
    api.on("execute", write("theirs.py", "x = 1\n"), error(400))
    assert (await holder.send("Go on")).pending
    return holder


async def test_a_change_that_an_open_conversation_took_is_reviewed_at_home_too(api, send, start):
    first = await leave_a_change(api, send)
    await hold_in_another(api, start)
    api.on("execute", write(), DONE)
    assert (await send(resume=first.conversation_id)).review.files == ["bad.py", "bye.py"]


async def test_a_change_is_followed_through_several_conversations(api, send, start):
    first = await leave_a_change(api, send)
    await (await hold_in_another(api, start)).close()
    api.on("execute", error(400))
    assert (await (await start()).send("Go on")).pending
    api.on("execute", write(), DONE)
    assert (await send(resume=first.conversation_id)).review.files == ["bad.py", "bye.py"]


async def test_a_change_comes_back_whole_from_a_closed_conversation(api, send, start):
    first = await leave_a_change(api, send)
    await (await hold_in_another(api, start)).close()
    api.on("execute", write(), DONE)
    result = await send(resume=first.conversation_id)
    assert result.review.files == ["bad.py", "bye.py", "theirs.py"]


async def test_a_change_that_passed_elsewhere_does_not_come_back(api, send, start):
    first = await leave_a_change(api, send)
    assert (await (await hold_in_another(api, start)).review()).status == "approved"
    api.on("execute", write(), DONE)
    assert (await send(resume=first.conversation_id)).review.files == ["bye.py"]

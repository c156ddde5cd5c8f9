"""An older conversation must not be approved past the change that a newer one left."""

import asyncio

from delta_core.journal import history
from delta_tui.cli.main import main
from tests.support.replies import error
from tests.support.user import DONE, run, write


async def leave_a_change(api, send):
    api.on("execute", write("bad.py", "print(1)\n"), error(400))
    assert (await send("Add a greeting")).pending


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

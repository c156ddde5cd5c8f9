"""Ignored files that a command destroys come back with undo, and no model reads their copies."""

import pytest

from tests.support.meanwhile import delta
from tests.support.user import DONE, rejection, run, write


@pytest.fixture(autouse=True)
def ignored(repo):
    repo.write(".gitignore", "dev.db\ndata/\n")
    repo.commit()
    repo.write("dev.db", "BYE wombat\n")
    repo.write("data/a.csv", "BYE wombat\n")


@pytest.mark.parametrize("is_pending", [False, True])
async def test_undo_and_redo_keep_the_copies_from_every_model(api, start, repo, user, is_pending):
    api.on("execute", write(), run("echo new > dev.db; rm -r data"))
    api.always("execute", DONE)
    if is_pending:
        api.on("work-review", *rejection({"1.1": 2}) * 3)
        user.will_answer(("stop", ""))
    conversation = await start()
    result = await conversation.send("Go")
    assert result.pending == is_pending
    assert [place.path for place in result.review.unseen] == ["data/a.csv", "dev.db"]
    for step, content in (("undo", "BYE wombat\n"), ("redo", "new\n"), ("undo", "BYE wombat\n")):
        user.will_answer(("yes", ""))
        await getattr(conversation, step)()
        assert (repo.read("dev.db"), repo.has("data/a.csv")) == (content, step == "undo")
    assert await conversation.change() is None
    api.on("execute", write(), DONE)
    assert (await conversation.send("Again")).review.files == ["bye.py"]
    assert not any("wombat" in seen.text for stage in api.stages for seen in api.seen(stage))


async def test_a_request_that_only_cleans_can_be_undone_from_a_script(api, send, repo):
    api.on("execute", run("git clean -qfdx"), DONE)
    assert "not seen: data/a.csv, dev.db" in (await send()).summary
    await delta(repo, "undo", "-y")
    assert repo.read("dev.db") == repo.read("data/a.csv") == "BYE wombat\n"

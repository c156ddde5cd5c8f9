"""Past a limit there is a refusal that names it, and a way back."""

import shutil

import pytest

from delta_core.base.storage import project_dir
from delta_core.changes.snapshots import limits
from delta_core.review.evidence import shown_files
from tests.support.user import DONE, readiness, run, write

COMMITS = "for n in 1 2 3; do git commit -q --allow-empty -m $n; done"


@pytest.mark.parametrize(
    ("module", "limit", "named"),
    [
        (limits, "MAX_CHANGED_FILES", "2 files"),
        (limits, "MAX_CHANGED_LINES", "2 lines of diff"),
        (limits, "MAX_COMMITS", "2 commits"),
        (limits, "MAX_UNTRACKED_FILES", "2 untracked files"),
        (shown_files, "MAX_CHANGE_FILES", "2 files"),
        (shown_files, "MAX_CHANGE_CHARS", "2 characters of diff"),
    ],
)
async def test_too_large_a_change_is_refused_and_stays_pending(
    api, send, monkeypatch, module, limit, named
):
    monkeypatch.setattr(module, limit, 2)
    api.on("execute", run(f"{COMMITS}; echo x | tee a b c"), DONE)
    result = await send()
    assert (result.status, result.pending) == ("failed", True)
    assert f"the limit is {named}" in result.text
    assert "work-review" not in api.stages


async def test_too_large_a_change_can_be_undone(api, start, repo, user, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHANGED_FILES", 2)
    api.on("execute", run("echo x | tee a b c"), DONE)
    conversation = await start()
    assert (await conversation.send("Go")).status == "failed"
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert repo.git("status", "--porcelain") == ""


async def test_a_listing_that_takes_too_long_is_refused(send, monkeypatch):
    monkeypatch.setattr(limits, "LISTING_SECONDS", 0)
    assert "0 seconds for listing" in (await send()).text


async def test_the_snapshots_can_be_deleted_to_reclaim_their_space(api, send, repo):
    api.on("readiness", readiness("needs_user"))
    api.on("execute", write(), DONE, write("two.py"), DONE)
    assert (await send()).pending
    shutil.rmtree(project_dir(repo.path) / "snapshots-sha1")
    assert (await send()).review.files == ["two.py"]

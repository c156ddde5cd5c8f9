"""The snapshots, undo points and pending change that version 1 stored still work.

The archive holds a checkout and its state after three requests. The first changed app.py and added
bye.py, and was approved. The second added extra.py, and was undone. The third committed
committed.py, stashed stashed.py, wrote draft.py and stopped before its review. All along, notes.md
held an edit of the user's. Never regenerate the archive.
"""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

from delta_core.conversation import Conversation
from delta_core.settings import Options
from tests.support.repo import Repo
from tests.support.user import DONE, READ_ONLY, User, agreeable, run

ARCHIVE = Path(__file__).parent / "v1" / "pending-change.tar.gz"
USERS_NOTES = "Notes that the user has not committed\n"


@pytest.fixture
def repo(tmp_path, isolated):
    """Unpacks the archive. The state folder is spelled out, since its name is a format too."""
    shutil.unpack_archive(ARCHIVE, tmp_path, filter="data")
    checkout = (tmp_path / "checkout").resolve()
    digest = hashlib.sha256(bytes(checkout)).hexdigest()[:12]
    state = Path(os.environ["DELTA_HOME"], "projects", f"checkout-{digest}")
    shutil.copytree(tmp_path / "state", state)
    return Repo(checkout)


@pytest.fixture
async def start(api, repo):
    agreeable(api)
    opened = []

    async def start(user, **options):
        options = Options(work_dir=repo.path, permissions="auto", **options)
        opened.append(await Conversation.open(options, user))
        return opened[-1]

    yield start
    for conversation in opened:
        await conversation.close()


@pytest.mark.parametrize("continue_last", [True, False])
async def test_the_pending_change_is_reviewed_by_the_next_request(api, start, continue_last):
    api.on("execute", DONE)
    conversation = await start(User(), continue_last=continue_last)
    result = await conversation.send("Call it draft")
    assert result.status == "approved"
    assert {"committed.py", "draft.py"} <= set(result.review.files)
    assert not {"notes.md", "app.py", "bye.py"} & set(result.review.files)
    evidence = api.seen("work-review")[0].text
    assert "print('draft')" in evidence and "Add a module" in evidence


async def test_undo_goes_back_through_the_pending_change_and_the_approved_one(repo, start):
    user = User()
    conversation = await start(user, continue_last=True)
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert not repo.has("draft.py") and not repo.has("committed.py") and repo.has("bye.py")
    # Undo leaves commits alone, so the change is pending until the user takes them back.
    repo.git("reset", "-q", "HEAD~")
    repo.git("stash", "drop", "-q")
    assert (await conversation.review()).status in ("approved", "answered")
    for _ in range(2):
        user.will_answer(("yes", ""))
        await conversation.undo()
    assert (repo.read("app.py"), repo.has("bye.py")) == ("GREETING = 'hello'\n", False)
    assert (repo.read("notes.md"), repo.has("extra.py")) == (USERS_NOTES, False)


async def test_an_unreviewed_commit_is_reviewed_before_it_is_pushed(api, repo, start, tmp_path):
    for mark in Path(os.environ["DELTA_HOME"]).rglob("*.pending"):
        mark.unlink()  # so that only the list of unreviewed commits knows of the commit
    remote = Repo(tmp_path / "remote")
    repo.git("remote", "add", "origin", str(remote.path))
    api.on("triage", READ_ONLY)
    api.on("answer", run("git push -q origin main:shared"), DONE)
    await (await start(User())).send("Push")
    assert "print('committed')" in api.seen("work-review")[0].text

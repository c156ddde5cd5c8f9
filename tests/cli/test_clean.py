"""`delta clean`, on state that requests made and packed."""

import asyncio
import gc
import os

import pytest

from delta_core.base.storage import project_dir
from delta_core.changes.snapshots import packs
from delta_core.changes.snapshots.store import Store
from delta_core.conversation import Conversation
from delta_core.conversation.journal import history, journal, packing
from delta_core.settings import Options
from delta_tui.cli import clean
from delta_tui.cli.main import main
from tests.support.replies import error
from tests.support.user import DONE, User, agreeable, run


@pytest.fixture
def request_edit(api, repo, monkeypatch):
    """Has the agent overwrite app.py, and returns the conversation's journal."""
    monkeypatch.setattr(packing, "_PLAIN_BYTES", 0)
    monkeypatch.setattr(packing, "_CLOSED_PLAIN_BYTES", 0)
    monkeypatch.setattr(packs, "_WORTH_PACKING", 0)
    monkeypatch.chdir(repo.path)
    agreeable(api)

    async def send(text, ending, **options):
        api.on("execute", run(f"echo {text} > app.py"), ending)
        options = Options(work_dir=repo.path, permissions="auto", **options)
        conversation = await Conversation.open(options, User())
        await conversation.send(f"Write {text}")
        await conversation.close()
        return history.find(repo.path, conversation.id)

    def request(text, ending=DONE, *, old=False, **options):
        path = asyncio.run(send(text, ending, **options))
        if old:
            os.utime(path, (0, 0))
        # A closed conversation holds the store until it is collected, as if it still ran.
        gc.collect()
        return path

    return request


def is_stored(repo, text):
    oid = repo.git("hash-object", str(repo.write("../probe", f"{text}\n")))
    return Store(project_dir(repo.path), "sha1").has(oid)


def test_old_conversations_go_with_what_only_they_need_and_the_rest_still_undo(
    repo, request_edit, capsys
):
    old = request_edit("one", old=True)
    repo.write("app.py", "mine\n")
    kept = request_edit("two")
    request_edit("three", resume=kept.stem)
    assert journal.measure_plain(old) == 0 and is_stored(repo, "one")

    assert main(["clean", "--older-than", "30", "-y"]) == 0
    assert "Deleted 1 conversation, and freed" in capsys.readouterr().out
    assert not list(project_dir(repo.path).rglob(f"{old.stem}*")) and not is_stored(repo, "one")

    async def undo_twice():
        user, contents = User(), []
        conversation = await Conversation.open(
            Options(work_dir=repo.path, continue_last=True), user
        )
        for _ in range(2):
            user.will_answer(("yes", ""))
            await conversation.undo()
            contents.append(repo.read("app.py"))
        await conversation.close()
        return contents

    assert asyncio.run(undo_twice()) == ["two\n", "mine\n"]


def test_nothing_is_deleted_unasked(request_edit, capsys, monkeypatch):
    old = request_edit("one", old=True)
    assert (main(["clean"]), main(["clean", "-y"])) == (0, 0)
    assert "Snapshots" in capsys.readouterr().out
    assert main(["clean", "--older-than", "1"]) == 3
    printed = capsys.readouterr()
    assert f"{old.stem}  Write one" in printed.out and "Pass -y" in printed.err
    for answer in (False, True):
        assert old.exists()
        monkeypatch.setattr(clean, "confirm", lambda _, answer=answer: asyncio.sleep(0, answer))
        assert main(["clean", "--older-than", "1"]) == 0
    assert not old.exists()


def test_a_pending_change_stays_whole(repo, request_edit, capsys):
    before = repo.read("app.py")
    pending = request_edit("one", error(400), old=True)
    assert main(["clean", "--older-than", "0", "-y"]) == 0
    assert f"Keeping {pending.stem}: it has a change" in capsys.readouterr().out
    assert main(["undo", "-y"]) == 0
    assert repo.read("app.py") == before


@pytest.mark.parametrize("obstacle", ["open conversation", "open store", "newer journal"])
def test_snapshots_stay_while_another_delta_may_need_them(repo, request_edit, capsys, obstacle):
    old = request_edit("one", old=True)
    other = old.with_stem("other")
    other.write_text(f'{{"version": {99 if obstacle == "newer journal" else 1}}}\n')
    held = Store(project_dir(repo.path), "sha1")
    if obstacle != "open store":
        held.close()
    if obstacle == "open conversation":
        held = journal.Journal(other)
    assert main(["clean", "--older-than", "0", "-y"]) == 0
    held.close()
    assert "The snapshots stay" in capsys.readouterr().out
    assert (old.exists(), other.exists()) == (False, obstacle != "open store")
    assert is_stored(repo, "one")


@pytest.mark.parametrize("days", ["-1", "nan", "a week"])
def test_a_bad_age_is_refused(days, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["clean", f"--older-than={days}"])
    assert "is not a number of days" in capsys.readouterr().err

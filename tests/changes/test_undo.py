import shutil

import pytest

from delta_core.changes import undo
from delta_core.changes.snapshots import limits
from tests.changes.views import LINES, edit, noted, resumed, undone


def contents(repo):
    return {
        str(path): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in repo.path.rglob("*")
        if ".git" not in path.parts
    }


async def test_every_byte_mode_and_link_comes_back(repo, begin, indexed):
    repo.write(".gitattributes", "* text=auto ident\n")
    repo.write("dos.txt", b"$Id: x $\r\ncaf\xe9\n")
    repo.write("run.sh", "run\n").chmod(0o750)
    repo.write("folder/a", "a\n")
    repo.write("file", "f\n")
    (repo.path / "link").symlink_to("app.py")
    repo.commit()
    repo.write("app.py", "uncommitted\n")
    before = contents(repo)
    tracker = await begin()
    async with tracker.step():
        repo.git("stash", "-q")
        repo.write("dos.txt", "x")
        (repo.path / "run.sh").chmod(0o640)
        shutil.rmtree(repo.path / "folder")
        for name in ("file", "link"):
            (repo.path / name).unlink()
        for name in ("folder", "file/inner", "link", "new/deep/x"):
            repo.write(name, f"{name}\n")
        head = repo.commit("Mine")
    plan = await undone(repo, tracker.state)
    assert contents(repo) == before
    assert f"{head[:10]} Mine" in plan.describe()
    assert repo.git("rev-parse", "HEAD") == head
    assert (await undone(repo, tracker.state)).empty


async def test_a_request_that_changed_nothing_undoes_nothing(repo, begin):
    repo.write("app.py", "uncommitted\n")
    assert (await undone(repo, (await begin()).state)).describe() == "No files to undo."
    assert repo.read("app.py") == "uncommitted\n"


async def test_the_users_edits_survive_before_and_after_the_preview(repo, begin):
    repo.write("a.txt", LINES)
    tracker = await begin()
    async with tracker.step():
        edit(repo, "a.txt", "line 2\n", "agent\n")
        repo.write("early", "agent\n")
        repo.write("late", "agent\n")
    edit(repo, "a.txt", "line 30\n", "user\n")
    await tracker.change()
    repo.write("early", "user\n")
    plan = await undo.preview(begin.workspace, tracker.state)
    repo.write("late", "user\n")
    reverted = await undo.apply(begin.workspace, tracker.state, plan, include_uncertain=True)
    assert (reverted.paths, plan.edited_since) == (["a.txt"], ["early"])
    assert repo.read("a.txt") == LINES.replace("line 30\n", "user\n")
    assert repo.read("early") == repo.read("late") == "user\n"


async def test_nothing_is_written_through_a_link(repo, begin, tmp_path):
    repo.write("src/a.py", "a\n")
    tracker = await begin()
    async with tracker.step():
        shutil.rmtree(repo.path / "src")
    (outside := tmp_path / "outside").mkdir()
    (repo.path / "src").symlink_to(outside)
    assert (await undone(repo, tracker.state)).edited_since == ["src/a.py"]
    assert list(outside.iterdir()) == []


async def test_what_followed_a_crash_is_reverted_only_on_request(repo, begin):
    tracker = await begin()
    await tracker.begin_step("never ended")
    repo.write("new.py", "x\n")
    at_crash = await (await resumed(repo, tracker.state)).update()
    assert (await undone(repo, at_crash)).uncertain == ["new.py"]
    assert repo.has("new.py")
    await undone(repo, at_crash, uncertain=True)
    assert not repo.has("new.py")


async def test_a_file_too_large_to_store_is_named_and_never_lost(repo, begin, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STORED_BYTES", 1000)
    big = repo.write("big", "x" * 2000)
    tracker = await begin()
    async with tracker.step():
        big.rename(repo.path / "moved")
    assert noted(await tracker.change(), "Too large or unreadable")
    assert (await undone(repo, tracker.state, uncertain=True)).kept == ["big", "moved"]
    assert repo.read("moved") == "x" * 2000


async def test_what_undo_removes_is_kept_aside(repo, begin, tmp_path):
    (tmp_path / "draft").write_text("only copy\n")
    tracker = await begin()
    async with tracker.step():
        (tmp_path / "draft").rename(repo.path / "app.py")
        repo.write("deep/post.md", "edited\n")
    plan = await undo.preview(begin.workspace, tracker.state)
    result = await undo.apply(begin.workspace, tracker.state, plan, include_uncertain=False)
    assert [(result.copies / p).read_text() for p in result.paths] == ["only copy\n", "edited\n"]
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("stashed", ["before", "between steps", "below another"])
async def test_the_users_stash_survives_a_pop_and_an_undo(repo, begin, stashed):
    def stash(text):
        repo.write("app.py", text)
        repo.write("untracked", text)
        repo.git("stash", "-qu")
        return repo.git("rev-parse", "stash")

    tracker = await begin() if stashed == "between steps" else None
    oid = stash("mine\n")
    if stashed == "below another":
        stash("later\n")
    tracker = tracker or await begin()
    async with tracker.step():
        repo.git("stash", "pop", "-q", "1" if stashed == "below another" else "0")
        repo.write("new.py", "agent\n")
    assert noted(await tracker.change(), f"It was at {oid[:10]}")
    plan = await undone(repo, tracker.state)
    assert (plan.uncertain, plan.delete) == (["app.py", "untracked"], ["new.py"])
    assert repo.read("app.py") == repo.read("untracked") == "mine\n"


async def test_the_agents_own_stash_is_its_own(repo, begin):
    tracker = await begin()
    async with tracker.step():
        repo.write("app.py", "agent\n")
        repo.git("stash", "-q")
    async with tracker.step():
        repo.git("stash", "pop", "-q")
    assert (await undone(repo, tracker.state)).restore == ["app.py"]

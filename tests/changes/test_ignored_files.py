"""What a command does to ignored files: undo restores them, and only new code is reviewed."""

import stat

import pytest

from delta_core.changes import undo
from delta_core.changes.snapshots import limits
from delta_core.changes.sources import WorkingTree
from delta_core.changes.tracker_state import Intent
from tests.changes.views import noted, reviewed, statuses, undone
from tests.support.meanwhile import shell

FILES = (".env", "dev.db", "data/a.csv")


@pytest.fixture(autouse=True)
def ignored(repo):
    repo.write(".gitignore", ".env\n*.db\n*.log\ndata/\ndist/\nlib/\nlocal*\nnode_modules/\n")
    repo.commit()
    for name in (*FILES, "node_modules/a.js"):
        repo.write(name, f"private {name}\n").chmod(0o640)


async def run(tracker, repo, command, kind="working", is_named=True):
    async with tracker.step(kind, Intent(command=command if is_named else "./script")):
        shell(repo, command)


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    "command",
    ["git clean -qfdx", "echo x | tee .env dev.db; rm data/a.csv", "rm -r data .env *.db"],
)
async def test_undo_restores_them_and_no_snapshot_has_them(repo, begin, command, is_named):
    tracker = await begin()
    await run(tracker, repo, command, is_named=is_named)
    change = await tracker.change()
    assert noted(change, "(undo can restore it): .env, data/a.csv, dev.db.")
    for snapshot in (change.before, change.after):
        assert set(FILES).isdisjoint(await begin.workspace.files(snapshot))
    plan = await undone(repo, tracker.state)
    assert (sorted(plan.restore), plan.diff, change.files) == (sorted(FILES), [], [])
    for name in FILES:
        assert repo.read(name) == f"private {name}\n"
        assert stat.S_IMODE((repo.path / name).stat().st_mode) == 0o640
    project = begin.workspace.store.path.parent
    copies = [*project.glob("undone/**/*"), *project.glob("snapshots-*/objects/*/*")]
    assert not any(file.stat().st_mode & 0o077 for file in copies if file.is_file())


async def test_the_users_own_edits_stay(repo, begin):
    tracker = await begin()
    repo.write(".env", "mine, before\n")
    repo.write("data/a.csv", "mine\n")
    await run(tracker, repo, "echo agent | tee .env dev.db")
    repo.write("dev.db", "mine, after\n")
    await tracker.update()
    plan = await undone(repo, tracker.state, uncertain=True)
    assert (plan.restore, plan.edited_since) == ([".env"], ["dev.db"])
    assert list(map(repo.read, FILES)) == ["mine, before\n", "mine, after\n", "mine\n"]


@pytest.mark.parametrize("sign", ["open", "wrote before", "appended", "tests"])
async def test_what_a_running_program_may_have_written_is_in_doubt(repo, begin, sign):
    tracker = await begin()
    if sign == "wrote before":
        repo.write("dev.db", "first row\n")
    command = f"echo row {'>>' if sign == 'appended' else '>'} dev.db"
    with open(repo.path / ("dev.db" if sign == "open" else "app.py")):
        await run(tracker, repo, command, "waiting" if sign == "tests" else "working", False)
    assert (await tracker.change()).empty
    plan = await undone(repo, tracker.state)
    assert (plan.restore, plan.uncertain) == ([], ["dev.db"])
    assert repo.read("dev.db").splitlines()[-1] == "row"


async def test_undo_goes_back_past_an_edit_tool(repo, begin):
    tracker = await begin()
    await run(tracker, repo, "rm .env")
    async with tracker.step("editing", Intent([str(repo.path / ".env")])):
        repo.write(".env", "new\n")
    await undone(repo, tracker.state)
    assert repo.read(".env") == "private .env\n"


async def test_what_was_too_large_to_keep_is_named(repo, begin, monkeypatch):
    monkeypatch.setattr(limits, "MAX_KEPT_FILE_BYTES", 100)
    monkeypatch.setattr(limits, "MAX_KEPT_IN_A_FOLDER", 2)
    repo.write("dev.db", "x" * 101)
    shell(repo, "mkdir data/many; touch data/many/{a,b,c}")
    tracker = await begin()
    await run(tracker, repo, "git clean -qfdx")
    assert noted(await tracker.change(), "(too large to keep): data/many/, dev.db.")
    plan = await undone(repo, tracker.state)
    assert (plan.restore, plan.kept) == ([".env", "data/a.csv"], ["data/many/", "dev.db"])


async def test_a_named_file_is_kept_in_a_folder_that_is_too_full(repo, begin, monkeypatch):
    monkeypatch.setattr(limits, "MAX_KEPT_IN_A_FOLDER", 2)
    shell(repo, "touch data/{b,c}")
    tracker = await begin()
    await run(tracker, repo, "rm data/a.csv")
    assert (await undone(repo, tracker.state)).restore == ["data/a.csv"]


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("path", ["local.py", "data/load.sh"])
@pytest.mark.parametrize("is_new", [True, False])
async def test_ignored_code_is_reviewed_without_its_copy(repo, begin, path, is_named, is_new):
    if not is_new:
        repo.write(path, "private\n")
    tracker = await begin()
    await run(tracker, repo, f"echo agent > {path}", is_named=is_named)
    change = await tracker.change()
    assert (change.paths, reviewed(change)) == ([path], "agent")
    assert "private" not in change.files[0].format_patch()
    await undone(repo, tracker.state)
    assert is_new or repo.read(path) == "private\n"


async def test_build_output_is_neither_reviewed_nor_restored(repo, begin):
    shell(repo, "mkdir dist lib; echo old | tee dist/{main,old}.js lib/app.js")
    tracker = await begin()
    build = "rm dist/*; echo new | tee dist/main.js lib/app.js node_modules/a.js > run.log"
    await run(tracker, repo, build, is_named=False)
    change = await tracker.change()
    assert (change.empty, change.unseen) == (True, [])
    assert (await undo.preview(begin.workspace, tracker.state)).empty


async def test_a_heap_of_generated_code_is_only_named(repo, begin):
    tracker = await begin()
    await run(tracker, repo, "mkdir lib; touch lib/m{1..21}.py", is_named=False)
    change = await tracker.change()
    assert (change.files, [(p.path, p.blocking) for p in change.unseen]) == ([], [("lib/", False)])


async def test_a_tag_does_not_make_source_into_a_cache(repo, begin, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NEWLY_IGNORED_FILES", 1)
    tracker = await begin()
    make = "mkdir src cache; touch {src,cache}/CACHEDIR.TAG src/{a.py,b.py,c.yaml} cache/{1,2}"
    await run(tracker, repo, make, is_named=False)
    for change in (await tracker.change(), await WorkingTree(begin.workspace).change()):
        assert list(statuses(change)) == ["src/CACHEDIR.TAG", "src/a.py", "src/b.py", "src/c.yaml"]

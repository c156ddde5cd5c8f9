import pytest

from delta_core.changes import undo
from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.protected_files import ProtectedFiles
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import Intent
from delta_core.shell.permissions.rules import read_rules
from tests.changes.views import added, noted, statuses


async def test_an_edit_tool_brings_an_ignored_file_in_with_its_earlier_content(repo, begin):
    repo.write(".gitignore", "local/\n*.log\n")
    file = repo.write("local/a.cfg", "old\n")
    repo.write("logs/old.log", "x\n")
    tracker = await begin()
    async with tracker.step("editing", Intent([str(file)])):
        file.write_text("new\n")
        repo.write("logs/run.log", "x\n")
    change = await tracker.change()
    assert (statuses(change), change.notes) == ({"local/a.cfg": "modified"}, [])


@pytest.mark.parametrize(
    ("file", "rule"),
    [(".gitignore", "gen/"), (".git/info/exclude", "*.py"), ("gen/.gitignore", "*")],
)
async def test_a_new_ignore_rule_hides_nothing(repo, begin, file, rule):
    repo.write("gen/old.py", "old\n")
    tracker = await begin()
    async with tracker.step():
        repo.write(file, rule)
        repo.write("gen/one.py", "1\n")
    async with tracker.step():
        repo.write("gen/two.py", "2\n")
    found = statuses(await tracker.change())
    found.pop(file, None)
    assert found == {"gen/one.py": "added", "gen/two.py": "added"}


async def test_installed_and_generated_folders_are_only_named(repo, begin, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NEWLY_IGNORED_FILES", 1)
    repo.write(".tox/.gitignore", "*")
    tracker = await begin()
    async with tracker.step():
        repo.write(".venv/.gitignore", "*")
        for name in (".venv/a", "node_modules/a", "out/a", "out/b", ".tox/a"):
            repo.write(name, "x\n")
    async with tracker.step():
        repo.write(".gitignore", "node_modules\nout\n")
    change = await tracker.change()
    assert statuses(change) == {".gitignore": "added"}
    assert noted(change, ": .venv/, node_modules/, out/.")


async def test_undo_never_deletes_a_file_that_only_came_into_sight(repo, begin):
    repo.write(".gitignore", "data/\n")
    for name in ("same", "edited", "moved"):
        repo.write(f"data/{name}", f"{name}\n")
    await begin()  # File times are coarse, so let a moment pass.
    tracker = await begin()
    async with tracker.step():
        repo.write(".gitignore", "")
        repo.write("data/edited", "more\n")
        (repo.path / "data/moved").rename(repo.path / "moved")
    assert added((await tracker.change()).files) == ["more", "moved"]
    plan = await undo.preview(begin.workspace, tracker.state)
    assert (plan.restore, plan.delete, plan.kept) == (
        [".gitignore", "data/edited", "data/moved"],
        [],
        ["moved"],
    )


@pytest.mark.parametrize(
    ("rule", "found"),
    [
        (".env", [".env", "out/.env"]),
        ("./.env", [".env"]),
        ("out/*.js", ["out/a.js"]),
        ("OUT", ["out/.env", "out/a.js", "out/deep/b.js"]),
        ("{root}/out/deep/**", ["out/deep/b.js"]),
        ("node_modules/**", ["node_modules/.env"]),
        ("src/**", []),
    ],
)
def test_the_denied_files_among_the_ignored(tmp_path, rule, found):
    for name in (".env", "out/.env", "out/a.js", "out/deep/b.js", "node_modules/.env"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    guard = ProtectedFiles(tmp_path)
    guard.protect(read_rules([f"edit({rule.format(root=tmp_path)})"], tmp_path, deny=True).edit, [])
    assert guard.files([".env", "node_modules/", "out/"]) == found


async def test_a_denied_file_past_the_storage_limit_is_still_seen(repo, begin, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PROTECTED_FILES", 1)
    repo.write(".gitignore", "data/\n")
    for name in ("data/a", "data/b"):
        repo.write(name, "old\n")
    await begin()  # File times are coarse, so let a moment pass.
    begin.workspace.protected_files.protect(
        read_rules(["edit(data)"], repo.path, deny=True).edit, []
    )
    tracker = await Tracker.begin(begin.workspace, begin.saved.append)
    async with tracker.step():
        repo.write("data/b", "new\n")
    assert (await tracker.change()).paths == ["data/b"]
    assert (await undo.preview(begin.workspace, tracker.state)).restore == ["data/b"]

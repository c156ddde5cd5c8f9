import pytest

from delta_core.workspace import limits, undo
from tests.workspace.views import added, noted, statuses


async def test_an_edit_tool_brings_an_ignored_file_in_with_its_earlier_content(repo, begin):
    repo.write(".gitignore", "local/\n*.log\n")
    file = repo.write("local/a.cfg", "old\n")
    repo.write("logs/old.log", "x\n")
    tracker = await begin()
    async with tracker.step([str(file)]):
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
    plan = await undo.preview(begin.workspace, tracker.ledger)
    assert (plan.restore, plan.delete, plan.kept) == ([".gitignore"], [], ["data/edited", "moved"])

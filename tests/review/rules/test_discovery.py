import os

import pytest

from delta_core.base.rule_sources import is_guideline_file
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import Branch
from delta_core.errors import UsageError
from delta_core.review.rules import loader, trees
from delta_core.review.rules.discovery import load_rules, load_rules_at
from delta_core.review.rules.render import render
from tests.support.repo import Repo


@pytest.fixture
def project(tmp_path):
    return Repo(tmp_path / "project")


def listed(book):
    return [(rule.id, rule.text, rule.scope) for rule in book.rules]


def test_with_no_file_the_bundled_guidelines_hold(project):
    book = load_rules(project.path)
    assert book.bundled and book.warnings == []
    assert 25 <= len(book.rules) <= 40


def test_nested_files_govern_their_folders_and_never_move_the_roots_ids(project):
    project.write("AGENTS.md", "- Root")
    project.write("my app/AGENTS.md", "- Plain")
    project.write("lib/AGENTS.md", "- 1.1: Clash\n- 1.2: Beside it")
    project.write("lib/deep/CLAUDE.md", "# 9. Deep\n- 9.1: Free")
    book = load_rules(project.path)
    assert listed(book) == [
        ("1.1", "Root", ""),
        ("lib/1.1", "Clash", "lib"),
        ("lib/1.2", "Beside it", "lib"),
        ("9.1", "Free", "lib/deep"),
        ("my_app/1.1", "Plain", "my app"),
    ]
    assert load_rules(project.path / "lib/deep") == book
    assert [rule.id for rule in book.governing(["lib/a.py", "my apple/b.py"]).rules] == [
        "1.1",
        "lib/1.1",
        "lib/1.2",
    ]
    assert "nearest" in render(book)
    assert "From lib/AGENTS.md. Governs only files under lib/." in render(book)


def test_an_override_replaces_only_the_agents_file_beside_it(project):
    for name in ("CLAUDE.md", "AGENTS.md", "AGENTS.override.md"):
        project.write(name, f"- From {name}\n\n@AGENTS.md" if name[0] == "C" else f"- From {name}")
        assert is_guideline_file(f"a/{name}")
    book = load_rules(project.path)
    assert listed(book) == [
        ("1.1", "From AGENTS.override.md", ""),
        ("CLAUDE-1.1", "From CLAUDE.md", ""),
    ]
    assert [(file.path, file.reason) for file in book.skipped] == [
        ("AGENTS.md", "AGENTS.override.md takes its place.")
    ]
    assert not is_guideline_file("MY-AGENTS.md")


def test_the_search_goes_above_the_repository_only_if_it_has_no_file(project, tmp_path):
    (tmp_path / "AGENTS.md").write_text("- Above")
    book = load_rules(project.path)
    assert (book.sources, listed(book)) == (["../AGENTS.md"], [("1.1", "Above", "")])
    project.write("AGENTS.md", "- Here")
    assert load_rules(project.path).sources == ["AGENTS.md"]


def test_a_named_file_is_used_alone(project):
    project.write("AGENTS.md", "- Root")
    project.write("lib/AGENTS.md", "- Nested")
    named = project.write("docs/rules.txt", "- Named")
    assert listed(load_rules(project.path, named)) == [("1.1", "Named", "")]
    with pytest.raises(UsageError, match=r"none\.md is not a file"):
        load_rules(project.path, project.path / "none.md")


def test_ignored_folders_are_skipped(project):
    project.write("AGENTS.md", "- Root")
    project.write(".gitignore", "third/\n")
    project.write("third/AGENTS.md", "- Theirs")
    assert load_rules(project.path).sources == ["AGENTS.md"]


def test_nested_files_are_found_without_a_repository(tmp_path, monkeypatch):
    for folder in (".", "lib", "node_modules/x", ".cache"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / "AGENTS.md").write_text("- A rule")
    assert load_rules(tmp_path).sources == ["AGENTS.md", "lib/AGENTS.md"]
    monkeypatch.setattr(trees, "MAX_FOLDERS", 1)
    assert "stopped at 1 folders" in load_rules(tmp_path).warnings[0]


@pytest.mark.parametrize("content", [b"", b"\0\0\0\1" * 9 + b"\1\0\0\0" * 9])
def test_a_broken_nested_file_is_fatal_only_on_the_way_to_the_working_folder(project, content):
    project.write("AGENTS.md", "- Root")
    project.write("lib/AGENTS.md", content)
    book = load_rules(project.path)
    assert book.sources == ["AGENTS.md"] and "lib/AGENTS.md" in book.warnings[0]
    with pytest.raises(UsageError, match=r"lib/AGENTS\.md"):
        load_rules(project.path / "lib")


def test_imports_are_read_once_even_in_a_cycle(project):
    project.write("CLAUDE.md", "@docs/a.md\n\n- 1.1: Also see @docs/b.md, and @make.json.")
    project.write("docs/a.md", "- From a\n\n@b.md")
    project.write("docs/b.md", "- From b\n\n@a.md\n@../CLAUDE.md")
    project.write("make.json", '{\n\n"a": 1}')
    book = load_rules(project.path)
    assert [(rule.id, rule.path) for rule in book.rules] == [
        ("1.1", "CLAUDE.md"),
        ("2.1", "docs/a.md"),
        ("3.1", "docs/b.md"),
        ("4.1", "make.json"),
    ]
    assert book.warnings == []


def test_what_only_looks_like_an_import_is_text(project):
    text = "Use @types/node and @/ui, mail me@b.md, read `@b.md`\n```\n@b.md\n```"
    project.write("AGENTS.md", text)
    project.write("b.md", "- Imported")
    book = load_rules(project.path)
    assert (listed(book), book.warnings) == ([("1.1", text, "")], [])


def test_a_file_that_only_imports_a_missing_one_has_no_rules(project):
    project.write("AGENTS.md", "@gone.md\n")
    with pytest.raises(UsageError, match="has no rules"):
        load_rules(project.path)


def test_imports_stay_inside_the_project_and_away_from_secrets(project, tmp_path):
    outside = tmp_path / "outside.md"
    outside.write_text("- private")
    project.write(".env", "TOKEN=private")
    (project.path / "out.md").symlink_to(outside)
    (project.path / "env.md").symlink_to(".env")
    (project.path / "up").symlink_to(tmp_path)
    names = ["../outside.md", outside, "~/x.md", "out.md", "up/outside.md", ".env", "env.md"]
    project.write("AGENTS.md", "".join(f"- Read @{name}\n" for name in [*names, ".git/config"]))
    book = load_rules(project.path)
    assert book.sources == ["AGENTS.md"]
    assert len([warning for warning in book.warnings if "is not imported" in warning]) == 8


@pytest.mark.parametrize("target", ["../outside.md", ".env", "gone.md", "AGENTS.md"])
def test_a_bad_link_is_refused(project, tmp_path, target):
    (tmp_path / "outside.md").write_text("- private")
    project.write(".env", "TOKEN=private")
    (project.path / "AGENTS.md").symlink_to(target)
    with pytest.raises(UsageError, match=r"links to a file|Cannot read"):
        load_rules(project.path)


def test_a_pipe_is_not_waited_for(project):
    os.mkfifo(project.path / "AGENTS.md")
    with pytest.raises(UsageError, match="not a regular file"):
        load_rules(project.path)


def test_a_twin_counts_once_but_a_shared_import_governs_each_folder(project):
    project.write("CLAUDE.md", "- Root")
    project.write("shared.md", "- Shared")
    project.write("a/AGENTS.md", "@../shared.md")
    project.write("b/AGENTS.md", "@../shared.md")
    (project.path / "c").mkdir()
    (project.path / "AGENTS.md").symlink_to("CLAUDE.md")
    (project.path / "c/AGENTS.md").symlink_to("../CLAUDE.md")
    book = load_rules(project.path)
    assert listed(book) == [("1.1", "Root", ""), ("a/1.1", "Shared", "a"), ("b/1.1", "Shared", "b")]
    assert book.warnings == []


def test_limits_are_named(project, monkeypatch):
    project.write("AGENTS.md", "- a\n" * 250_001)
    with pytest.raises(UsageError, match="1,000,000 bytes"):
        load_rules(project.path)
    project.write("AGENTS.md", "@0.md")
    for depth in range(12):
        project.write(f"{depth}.md", f"- Rule\n\n@{depth + 1}.md")
    with pytest.raises(UsageError, match="import depth limit of 10"):
        load_rules(project.path)
    monkeypatch.setattr(loader, "MAX_TOTAL_BYTES", 30)
    with pytest.raises(UsageError, match="guidelines are over the limit of 30 bytes"):
        load_rules(project.path)


async def test_rules_from_a_commit_ignore_later_edits(project):
    project.write("CLAUDE.md", "- Strict\n\n@docs/more.md\n")
    project.write("docs/more.md", "- Imported\n")
    project.write("lib/AGENTS.md", "- Nested\n")
    (project.path / "AGENTS.md").symlink_to("CLAUDE.md")
    base = project.commit()
    committed = load_rules(project.path)
    project.write("CLAUDE.md", "- Loose\n")
    project.write("AGENTS.override.md", "- Looser\n")
    project.commit()
    workspace = await Workspace.open(project.path)
    snapshot = await (await Branch.open(workspace, base)).tip()
    assert await load_rules_at(workspace, snapshot) == committed
    assert [rule.text for rule in committed.rules] == ["Strict", "Imported", "Nested"]

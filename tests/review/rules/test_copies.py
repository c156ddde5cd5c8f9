"""A rule counts once, and other tools' files move no id and take no check."""

import pytest

from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.project import Standards, load_rulebook, load_standards
from delta_core.review.rules.copies import merge_copies_for_review
from delta_core.review.rules.render import render
from delta_core.settings import Check, Options
from tests.support.repo import Repo


@pytest.fixture
def project(tmp_path):
    return Repo(tmp_path / "project")


def load(project):
    return load_rulebook(Options(work_dir=project.path))


def ids(book):
    return [rule.id for rule in book.rules]


def find_checked(book, name, root):
    suite = CheckSuite([Check(rule=name, forbid_added="x")], book, root)
    return [rule.id for rule in book.rules if suite.list_checks(rule.id)]


def test_a_copy_is_listed_on_the_first_rule_and_own_rules_are_kept(project):
    project.write("AGENTS.md", "# Style\n- 1.1: Never call `print`.\n")
    project.write("CLAUDE.md", "@AGENTS.md\n\n- 7.1: Be brief.\n")
    project.write(".cursorrules", "# Logs\n\n* never call\n  print\n")
    book = load(project)
    assert (ids(book), book.warnings) == (["1.1", "7.1"], [])
    assert [(place.path, place.line) for place in book.rules[0].also] == [(".cursorrules", 3)]
    assert 'also stands under "Logs"' in render(book)


@pytest.mark.parametrize(("one", "other"), [("camelCase", "CamelCase"), ("*args", "**args")])
def test_rules_that_differ_in_their_code_are_both_kept(project, one, other):
    project.write("AGENTS.md", f"- Write `{one}`.\n")
    project.write("GEMINI.md", f"- Write `{other}`.\n")
    assert ids(load(project)) == ["1.1", "GEMINI-1.1"]


def test_the_same_words_after_another_lead_in_are_another_rule(project):
    project.write("AGENTS.md", "Always:\n- Use mocks\n")
    project.write("GEMINI.md", "Never:\n- Use mocks\n")
    assert ids(load(project)) == ["1.1", "GEMINI-1.1"]


def test_a_merged_rule_governs_the_files_of_every_copy_and_no_others(project):
    project.write("lib/AGENTS.md", "- Shared\n- Own\n")
    project.write(".claude/rules/a.md", "---\npaths: '*.py'\n---\n- Shared\n")
    project.write("web/.cursor/rules/a.mdc", "---\nglobs: *.ts\n---\n- Shared\n")
    book = load(project)
    reached = {
        p: ids(book.governing([p])) for p in ("lib/a", "a.py", "web/x/a.ts", "a.ts", "web/a")
    }
    assert reached == {
        "lib/a": ["lib/1.1", "lib/1.2"],
        "a.py": ["lib/1.1"],
        "web/x/a.ts": ["lib/1.1"],
        "a.ts": [],
        "web/a": [],
    }
    assert "[lib/1.2] Own\n(Governs only files under lib/.)" in render(book)


def test_copies_in_main_files_keep_their_ids_and_are_merged_only_for_review(project):
    project.write("AGENTS.md", "- Shared\n")
    project.write("lib/AGENTS.md", "- Shared\n- Own\n")
    book = load(project)
    assert ids(book) == ["1.1", "lib/1.1", "lib/1.2"]
    assert [section.label for section in book.sections] == [
        "General (AGENTS.md)",
        "General (lib/AGENTS.md)",
    ]
    assert ids(merge_copies_for_review(book, lambda _: False)) == ["1.1", "lib/1.2"]
    assert ids(merge_copies_for_review(book, "lib/1.1".__eq__)) == ids(book)


def test_another_tools_file_takes_no_id_and_no_check_from_a_main_file(project):
    project.write("AGENTS.md", "- Never print.\n")
    project.write("lib/AGENTS.md", "- 5.1: Nested.\n")
    project.write(".claude/CLAUDE.md", "- Hidden.\n")
    project.write("CLAUDE.md", "- 5.1: Never print secrets.\n")
    book = load(project)
    assert ids(book) == ["1.1", ".claude/1.1", "5.1", "CLAUDE-5.1"]
    assert find_checked(book, "never print", project.path) == ["1.1"]
    assert find_checked(book, "print secrets", project.path) == ["CLAUDE-5.1"]


def test_a_bundled_rule_stays_for_a_check_that_names_it(project):
    bundled = load(project).rules[3]
    project.write(".cursorrules", "- Ours.\n")
    project.write(".delta.yaml", f"checks: [{{rule: {bundled.text[:40]!r}, forbid_added: x}}]")
    book = load(project)
    assert (ids(book), book.bundled) == ([bundled.id, "cursorrules-1.1"], False)


def test_a_fingerprint_follows_its_rule_past_an_inserted_line(project):
    project.write("AGENTS.md", "- Never\n  print.\n")
    fingerprint = load(project).rules[0].fingerprint
    project.write("AGENTS.md", "- New.\n- Never print.\n")
    assert find_checked(load(project), fingerprint, project.path) == ["1.2"]


async def test_standards_from_the_first_release_equal_todays_until_a_file_is_edited(project):
    rule = {"id": "1.1", "text": "Follow a.md", "path": "AGENTS.md", "line": 1, "scope": ""}
    rulebook = {"sources": ["AGENTS.md"], "sections": [{"id": "1", "title": "", "rules": [rule]}]}
    stored = Standards.model_validate({"rulebook": rulebook, "project_settings": ""})
    for path, text in {"AGENTS.md": "- Follow a.md\n", "a.md": "Guide", "GEMINI.md": "- X"}.items():
        project.write(path, text)
    arguments = Options(work_dir=project.path), await Workspace.open(project.path)
    today = await load_standards(*arguments)
    assert today == stored
    project.write("a.md", "Another guide")
    assert await load_standards(*arguments) != today
    project.write("AGENTS.md", "- Looser\n")
    assert await load_standards(*arguments) != stored

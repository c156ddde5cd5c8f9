"""Each tool's files, their front matter and their scopes."""

import json

import pytest

from delta_core.base.rule_sources import is_guideline_file
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import Branch
from delta_core.review.project import load_rulebook, load_standards
from delta_core.review.rules.front_matter import read_front_matter
from delta_core.settings import Options
from tests.support.repo import Repo

RULE = "- Be kind.\n"


@pytest.fixture
def project(tmp_path):
    return Repo(tmp_path / "project")


def load(project, **options):
    return load_rulebook(Options(work_dir=project.path, **options))


def front(*lines):
    return "\n".join(["---", *lines, "---", RULE])


def governed(book, *paths):
    return [
        path for path in paths if any(r.text == "Be kind." for r in book.governing([path]).rules)
    ]


def skipped(book):
    return {file.path: file.reason for file in book.skipped}


ALWAYS = [
    ".claude/CLAUDE.md", ".claude/AGENTS.md", "CLAUDE.local.md", "AGENTS.local.md", "AGENT.md",
    ".claude/rules/a/b.md", ".cursorrules", ".cursor/BUGBOT.md", ".github/copilot-instructions.md",
    "GEMINI.md", ".windsurfrules", ".windsurf/rules/a.md", ".devin/rules/a.md", ".clinerules",
    ".clinerules/a.txt", ".roo/rules/deep/a", ".roo/rules-code/a.md", ".roorules",
    ".kiro/steering/a.md", ".junie/AGENTS.md", ".junie/guidelines.md", ".greptile/rules.md",
    ".ruler/AGENTS.md", ".ruler/a.md", ".rulesync/rules/a.md", ".gemini/styleguide.md",
]  # fmt: skip


@pytest.mark.parametrize("path", ALWAYS)
def test_a_tools_file_governs_the_project_even_if_git_ignores_it(project, path):
    project.write(path, RULE)
    for ignored in ("", path.partition("/")[0]):
        project.write(".gitignore", ignored)
        book = load(project)
        assert (book.bundled, book.sources, book.skipped, book.warnings) == (False, [path], [], [])
        assert [(rule.text, rule.is_scoped) for rule in book.rules] == [("Be kind.", False)]
    assert is_guideline_file(path)


def test_a_glob_with_half_a_character_can_be_written_out(project):
    rule = {"rule": "Be kind.", "scope": ["\ud800", "*.py"]}
    project.write("greptile.json", json.dumps({"rules": [rule]}))
    [section] = json.loads(load(project).model_dump_json())["sections"]
    assert section["rules"][0]["globs"][1:] == ["*.py"]


def test_a_tools_folder_governs_the_folder_that_holds_it(tmp_path):
    file = tmp_path / "app/[id]/.cursor/rules/a.mdc"
    file.parent.mkdir(parents=True)
    file.write_text(front("globs: src/*.ts, *.css"))
    book = load_rulebook(Options(work_dir=tmp_path))
    inside = ["app/[id]/src/a.ts", "app/[id]/x/a.css"]
    assert governed(book, *inside, "src/a.ts", "a.css", "app/[id]/a.ts") == inside
    assert book.bundled


PATHS = ("a.py", "src/a.py", "src/a.ts", "lib/x/a.tsx")
CURSOR, COPILOT = ".cursor/rules/a.mdc", ".github/instructions/x/a.instructions.md"
CLAUDE, WINDSURF, KIRO = ".claude/rules/a.md", ".windsurf/rules/a.md", ".kiro/steering/a.md"
PYTHON, SCRIPTS = ["a.py", "src/a.py"], ["src/a.ts", "lib/x/a.tsx"]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (CLAUDE, front("paths:", '  - "**/*.py"'), PYTHON),
        (CLAUDE, front("paths:", "- **/*.ts  # web", "- **/*.tsx"), SCRIPTS),
        (CLAUDE, front('paths: "*.py"'), ["a.py"]),
        (CLAUDE, front('paths: ["*.py", "lib/"'), ["a.py", "lib/x/a.tsx"]),
        (CLAUDE, front("paths: [*.py, lib/]"), ["a.py", "lib/x/a.tsx"]),
        (CLAUDE, front('paths: ["!src/**"]'), ["a.py", "lib/x/a.tsx"]),
        (CLAUDE, front("paths: src/[z-a].py, ./a.py"), ["a.py"]),
        (CURSOR, front("description: Note: hi", "globs: *.py", "alwaysApply: false"), PYTHON),
        (CURSOR, front("description:", "globs: src/*.ts, lib/**/*.{ts,tsx}"), SCRIPTS),
        (CURSOR, front('globs: "*.ts", "*.tsx"'), SCRIPTS),
        (CURSOR, front("globs: *.py", "alwaysApply: true"), list(PATHS)),
        (CURSOR, ("\ufeff\n" + front("globs:*.py")).replace("\n", "\r\n"), PYTHON),
        (COPILOT, front('applyTo: "{src/*.ts,lib/**}"'), SCRIPTS),
        (COPILOT, front("applyTo: {src/*.ts,lib/**}"), SCRIPTS),
        (COPILOT, front("applyTo: '*.py'", "excludeAgent: cloud-agent"), ["a.py"]),
        (COPILOT, front("applyTo: **"), list(PATHS)),
        (WINDSURF, front("trigger: glob", "globs: *.ts,*.tsx"), SCRIPTS),
        (WINDSURF, front("trigger: always_on", "globs: *.ts"), list(PATHS)),
        (KIRO, front("inclusion: fileMatch", "fileMatchPattern: ['**/*.py']"), PYTHON),
        (".clinerules/a.md", front("paths: ['**/*.py']"), PYTHON),
        (".rulesync/rules/a.md", front("globs: ['**/*.py']", "cursor:", "  globs: ['*']"), PYTHON),
        (
            ".coderabbit.yaml",
            "reviews:\n  path_instructions:\n    - path: '**/*.py'\n      instructions: |\n"
            f"        {RULE}",
            PYTHON,
        ),
        (
            ".greptile/config.json",
            json.dumps({"rules": [{"rule": "Be kind.", "scope": ["**/*.py"]}]}, indent="\t"),
            PYTHON,
        ),
    ],
)
def test_globs_are_read_as_each_tool_writes_them(project, path, text, expected):
    project.write(path, text.encode())
    book = load(project)
    assert governed(book, *PATHS) == expected
    [rule] = book.rules
    assert "Be kind." in text.split("\n")[rule.line - 1]


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        (CURSOR, front("description: How to deploy", "globs:"), "only on request"),
        (CURSOR, front('alwaysApply: "true"'), "only on request"),
        (CURSOR, "---\nglobs: *.py\n" + RULE, "no closing `---`"),
        (".cursor/rules/a.md", RULE, "only .mdc"),
        (COPILOT, RULE, "no `applyTo`"),
        (COPILOT, front("applyTo: '**'", "excludeAgent: code-review"), "out of code review"),
        (WINDSURF, front("trigger: model_decision"), "trigger: model_decision"),
        (KIRO, front("inclusion: manual"), "inclusion: manual"),
        (KIRO, front("inclusion: fileMatch"), "no `fileMatchPattern`"),
        (CLAUDE, front("paths: 'a[z-a]'"), "governs no file"),
        (".roo/rules-architect/a.md", RULE, "one of its modes"),
        ("lib/agents.md", RULE, "wrong letter case"),
        ("REVIEW.md", RULE, "rules.include"),
        ("lib/.coderabbit.yaml", "", "only at the project's root"),
        (".coderabbit.yaml", "reviews: [", "not valid YAML"),
        (".coderabbit.yaml", "reviews: {path_instructions: [x]}", "not a list of mappings"),
        (".greptile/config.json", "{", "not valid JSON"),
        ("GEMINI.md", "", "has no rules"),
        pytest.param("CLAUDE.md", "- a\n" * 250_001, "over the limit", id="large"),
    ],
)
def test_a_file_that_is_not_in_force_is_listed_with_its_reason(project, path, text, reason):
    project.write("AGENTS.md", "- Root")
    project.write(path, text)
    book = load(project)
    assert [rule.text for rule in book.rules] == ["Root"]
    assert list(skipped(book)) == [path] and reason in skipped(book)[path]


def test_files_that_hold_no_rules_by_design_are_passed_over(project):
    project.write("AGENTS.md", "- Root")
    for path in (".clinerules/workflows/a.md", ".roo/rules/a.bak", "docs/gemini.md"):
        project.write(path, RULE)
    project.write(".coderabbit.yaml", "language: en")
    book = load(project)
    assert (book.sources, book.skipped) == (["AGENTS.md"], [])


def test_an_empty_main_file_gives_way_to_another_tools(project):
    project.write("AGENTS.md", "")
    project.write(".cursorrules", RULE)
    book = load(project)
    assert (book.sources, list(skipped(book))) == ([".cursorrules"], ["AGENTS.md"])


def test_the_settings_add_and_remove_files(project):
    for path in ("AGENTS.md", "GEMINI.md", "CONTRIBUTING.md", "lib/CONTRIBUTING.md", CURSOR):
        project.write(path, f"- From {path.lower().replace('.', ' ')}")
    include = f"[CONTRIBUTING.md, {CURSOR}, gone/*.md]"
    project.write(".delta.yaml", f"rules: {{include: {include}, exclude: [GEMINI.md]}}")
    book = load(project)
    assert book.sources == ["AGENTS.md", CURSOR, "CONTRIBUTING.md"]
    assert skipped(book) == {
        "GEMINI.md": "It is in `rules.exclude`.",
        "gone/*.md": "It is in `rules.include`, but matches no file.",
    }
    assert book.select_rule_files(["gone/new.md", "a.md"]) == {"gone/new.md"}


def test_a_project_reads_from_the_home_folder_only_with_trust(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.md").write_text(RULE)
    project.write("AGENTS.md", "- Root")
    project.write(".delta.yaml", "rules: {include: [~/mine.md]}")
    assert "not trusted" in skipped(load(project))["~/mine.md"]
    assert load(project, trust=True).sources == ["AGENTS.md", "../mine.md"]


async def test_links_are_followed_on_disk_as_text_and_in_a_commit(project):
    project.write("CLAUDE.md", "- Root\n")
    project.write("AGENTS.md", "CLAUDE.md")  # as with core.symlinks=false
    project.write("shared/py.md", front("paths: '**/*.py'"))
    (project.path / ".claude").mkdir()
    (project.path / ".claude/rules").symlink_to("../shared")
    (project.path / "shared/again").symlink_to(".")
    base, book = project.commit(), load(project)
    assert [(rule.id, rule.text, rule.path) for rule in book.rules] == [
        ("1.1", "Root", "AGENTS.md"),
        ("py-1.1", "Be kind.", ".claude/rules/py.md"),
    ]
    assert {"CLAUDE.md", "shared/py.md"} <= set(book.files)
    project.write("shared/py.md", "- Loose\n")
    workspace = await Workspace.open(project.path)
    tip = await (await Branch.open(workspace, base)).tip()
    assert (await load_standards(Options(work_dir=project.path), workspace, tip)).rulebook == book


def test_an_import_may_have_a_space_in_its_name(project):
    project.write("AGENTS.md", "- One\n- @Team Docs/style.md\n- Three\n- @Gone Docs/a.md\n")
    project.write("Team Docs/style.md", RULE)
    book = load(project)
    assert [rule.id for rule in book.rules] == ["1.1", "1.3", "1.4", "style-1.1"]
    assert book.warnings == [
        "AGENTS.md, line 4: @Gone Docs/a.md is not imported: it does not exist."
    ]


def test_front_matter_keeps_line_numbers_and_leaves_a_horizontal_rule_alone():
    read = read_front_matter("---\nname: a\ndescription: >\n  Two\n  lines\nhint: [x] y\n---\nBody")
    assert read.values == {"name": "a", "description": "Two lines\n", "hint": "[x] y"}
    assert read.body.split("\n").index("Body") == 7
    assert read_front_matter("---\n- a\n---\n").body == "---\n- a\n---\n"

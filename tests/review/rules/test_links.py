"""The documents that rules link to."""

import pytest

from delta_core.review.project import load_rulebook
from delta_core.settings import Options
from tests.support.repo import Repo

SKILL = ".claude/skills/release/SKILL.md"


@pytest.fixture
def project(tmp_path):
    return Repo(tmp_path / "project")


def load(project, **options):
    return load_rulebook(Options(work_dir=project.path, **options))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- Follow [the guide](guide.md#tone).", ["lib/guide.md"]),
        ("- Follow [it](../Team%20Docs/a.md) and [this](</Team Docs/a.md>).", ["Team Docs/a.md"]),
        ("- Follow `docs/style.md`, then guide.md.", ["docs/style.md", "lib/guide.md"]),
        ("- Follow [the guide][g].\n\n[g]: ../docs/style.md", ["docs/style.md"]),
        (
            "- Follow [it](mdc:docs/style.md) and #[[file:guide.md]].",
            ["docs/style.md", "lib/guide.md"],
        ),
        ("As [the guide](guide.md) says:\n- Be brief.", ["lib/guide.md"]),
        ("- Use the `release` skill.", [SKILL]),
        ("- See .claude/skills/release/ first.", [SKILL]),
        ("- Update `docs/style.md`, and note it in [the log](/CHANGELOG.md).", []),
        ("- See [this](https://example.com/docs/style.md) and [code](a.py).", []),
        ("- Run:\n  ```\n  cat guide.md\n  ```", []),
    ],
)
def test_a_rule_gets_the_guides_that_it_names_and_only_one_hop(project, text, expected):
    for path in (
        "lib/guide.md",
        "docs/style.md",
        "Team Docs/a.md",
        "CHANGELOG.md",
        SKILL,
        "far.md",
    ):
        project.write(path, "- See [more](/far.md).\n")
    project.write("lib/a.py", "")
    project.write("lib/AGENTS.md", text)
    book = load(project).where(lambda rule: rule.scope == "lib")
    assert book.rules[0].references == expected == list(book.documents)
    assert {rule.path for rule in book.rules} == {"lib/AGENTS.md"} and book.skipped == []


def test_a_link_reaches_no_outside_secret_or_denied_file(project, tmp_path):
    (tmp_path / "outside.md").write_text("private")
    project.write(".env", "TOKEN=private")
    project.write("vault/a.md", "private")
    links = {"out.md": "../outside.md", "env.md": ".env", "alias.md": "vault/a.md"}
    for name, target in links.items():
        (project.path / name).symlink_to(target)
    names = ["../outside.md", *links, "vault/a.md", "gone.md"]
    project.write("AGENTS.md", "".join(f"- Read [this]({name}).\n" for name in names))
    book = load(project, deny=("read(vault/**)",))
    assert book.documents == {}
    assert {file.path: file.reason.partition("but it ")[2] for file in book.skipped} == {
        "../outside.md": "is outside the project.",
        "out.md": "is outside the project.",
        "env.md": "may hold secrets.",
        "alias.md": "is denied by a permission rule.",
        "vault/a.md": "is denied by a permission rule.",
        "gone.md": "does not exist.",
    }
    assert book.select_rule_files(["gone.md", "other.md"]) == {"gone.md"}

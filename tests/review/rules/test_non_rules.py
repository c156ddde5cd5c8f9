import pytest

from delta_core.errors import UsageError
from delta_core.review.project import load_rulebook
from delta_core.review.rules.lookup import RuleIndex
from delta_core.review.rules.render import render
from delta_core.settings import Options

BAD, GOOD = "```ts\nlet x: any\n```", "```ts\nlet x: number\n```"
SCOPED = ".github/instructions/ci.instructions.md"


@pytest.fixture
def load(repo):
    def load(text, path="AGENTS.md"):
        repo.write(path, text)
        return load_rulebook(Options(work_dir=repo.path))

    return load


def outline(book):
    return [(rule.id, rule.text.partition("\n")[0]) for rule in book.rules]


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        ("**Bad:**", "**Good:**"),
        ("❌ Too loose", "✅ Exact (preferred)"),
        ("Schlecht:", "Gut:"),
        ("悪い例：", "良い例："),
        ("Instead of:", "Write it so:"),
        ("#### Bad", "#### Good example"),
        ("#### Never", "#### Prefer"),
        ("#### Vorher", "#### Nachher"),
    ],
)
@pytest.mark.parametrize("sentence", ["", "Name each type."])
def test_examples_belong_to_the_rule_that_they_illustrate(load, bad, good, sentence):
    examples = f"{sentence}\n\n{bad}\n{BAD}\n\n{good}\n{GOOD}"
    book = load(f"# Code\n### Avoid loose types\n{examples}\n### Names\n- Be brief.\n# Git\n- Sign")
    last = "1.4" if sentence else "1.3"
    first = sentence or "Avoid loose types"
    assert outline(book) == [("1.1", first), (last, "Be brief."), ("2.1", "Sign")]
    text = book.rules[0].text
    places = [text.index(part.lstrip("# ")) for part in (bad, BAD, good, GOOD)]
    assert places == sorted(places)
    # A check or a precedent may still name an example by the id that it takes up.
    assert RuleIndex(book).find("1.2") == book.rules[0]


@pytest.mark.parametrize(
    "text",
    [
        "Run the tests:\n```sh\npytest\n```\nRun the linter:\n```sh\nruff\n```",
        f"**Never use any**\n{BAD}\n**Always name types**\n{GOOD}",
        "- Lint: `ruff check`\n- Test: `pytest`",
        "- Sign commits.\n- [Never force push](#git)",
        "- ❌ Never call `eval`\n- ✅ Use `ast`",
        "=== NEVER FORCE PUSH ===\n\nSee [below](#git) for why.",
        f"- 1.2: Bad\n{BAD}\n- 1.3: Good\n{GOOD}",
    ],
)
def test_short_rules_are_not_taken_for_examples_or_navigation(load, text):
    assert len(load(f"# Code\nBe kind.\n\n{text}").rules) == 3


@pytest.mark.parametrize("line", ["![Our logo](logo.png)", "[[_TOC_]]", "[TOC]", "=========="])
def test_a_line_that_says_nothing_is_no_rule(load, line):
    assert outline(load(f"# Code\n\n{line}\n\nBe kind.\n")) == [("1.2", "Be kind.")]


def test_navigation_is_no_rule_and_is_still_shown(load):
    contents = "## Contents\n1. [Code](#code)\n   - [Names](#names)\n2. [Git](#git)\n"
    code = "## Code\n=== php/v8 core rules ===\n\nBe brief.\n\n[Back to top](#contents)\n"
    book = load(f"{contents}{code}## Git\n=== test rules ===\n\nSign.\n")
    assert outline(book) == [("2.2", "Be brief."), ("3.2", "Sign.")]
    for words in ("Contents", "[Names](#names)", "php/v8 core", "Back to top", "test rules"):
        assert words in render(book)
    with pytest.raises(UsageError, match="has no rules"):
        load(contents)


@pytest.mark.parametrize(
    "instructions",
    [
        ">-\n# Errors\n- Never swallow.\n- Keep the cause when you\n  raise again.",
        ">\n\n- Never swallow.\n- Keep the cause when you raise again.",
        '"- Never swallow.\n- Keep the cause when you\n  raise again."',
    ],
)
def test_a_list_in_folded_yaml_keeps_its_items(load, instructions):
    indented = instructions.replace("\n", "\n        ")
    text = f"reviews:\n  path_instructions:\n    - path: src/**\n      instructions: {indented}\n"
    rules = load(text, ".coderabbit.yaml").rules[3:]
    assert [rule.text for rule in rules] == [
        "Never swallow.",
        "Keep the cause when you raise again.",
    ]
    assert "Never swallow" in text.split("\n")[rules[0].line - 1]


@pytest.mark.parametrize(
    ("path", "front", "naming", "is_scoped"),
    [
        (SCOPED, "---\napplyTo: 'ci/*.yml'\n---\n", "- path: @{}", True),
        (".cursor/rules/ci.mdc", "---\nglobs: ci/*.yml\n---\n", "@{}", True),
        ("ci/AGENTS.md", "", "For workflows, see @{}.", True),
        ("ci/AGENTS.md", "", "@{}", False),
        ("ci/guide.md", "", "For workflows, see @{}.", False),
    ],
)
def test_a_file_of_rules_that_another_names_keeps_its_scope(
    load, repo, path, front, naming, is_scoped
):
    repo.write(path, f"{front}- Pin each action.\n")
    book = load(f"Be kind.\n\n{naming.format(path)}\n")
    [rule] = [rule for rule in book.rules if rule.text == "Pin each action."]
    assert (rule.governs("ci/a.yml"), rule.governs("src/a.py")) == (True, not is_scoped)

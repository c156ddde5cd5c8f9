import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from delta_core.errors import UsageError
from delta_core.review.rules.loader import Loader
from delta_core.review.rules.render import render
from delta_core.review.rules.selection import RuleFile, RuleSettings
from delta_core.review.rules.trees import SnapshotTree

NUMBERED = """\
# 1. Style

## 1.1 Names

- 1.1.1: Use whole words.
- 1.1.2: Café names are fine.

# 2. Tests

- 2.1: Test it.
"""


def parse(content):
    files = {"AGENTS.md": content if isinstance(content, bytes) else content.encode() + b"\n"}
    loader = Loader(RuleSettings())
    loader.add(SnapshotTree(files, files.get), RuleFile("AGENTS.md"))
    return loader.finish()


def texts(content):
    return [rule.text for rule in parse(content).rules]


def ids(content):
    return [rule.id for rule in parse(content).rules]


def outline(content):
    return [(s.id, s.title, len(s.rules)) for s in parse(content).sections]


def test_numbered_rules_keep_their_numbers():
    assert outline(NUMBERED) == [("1", "Style", 2), ("2", "Tests", 1)]
    assert [(r.id, r.text, r.context, r.line) for r in parse(NUMBERED).rules] == [
        ("1.1.1", "Use whole words.", "1.1 Names", 5),
        ("1.1.2", "Café names are fine.", "1.1 Names", 6),
        ("2.1", "Test it.", "", 10),
    ]


@pytest.mark.parametrize(
    "content",
    [
        NUMBERED.replace("\n", "\r\n").encode(),
        NUMBERED.replace("\n", "\r").encode(),
        NUMBERED.replace(" ", "\xa0").encode(),
        NUMBERED.replace("- ", "\x1b[32m-\u3000").encode(),
        NUMBERED.replace("- ", "• ").encode(),
        NUMBERED.replace("- ", "").encode(),
        *(NUMBERED.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
    ],
)
def test_the_way_a_file_was_saved_or_typed_changes_nothing(content):
    assert parse(content) == parse(NUMBERED)


@pytest.mark.parametrize(
    ("item", "rule_id", "text"),
    [
        *(
            (f"{written} Be brief", "7.10", "Be brief")
            for written in ("7.10:", "**7.10**:", "**7.10:**", "**7.10**", "[7.10]", "`7.10`:")
        ),
        ("**7.10: Be** brief", "7.10", "**Be** brief"),
        ("7.10：簡潔に", "7.10", "簡潔に"),
        ("1.4 Be brief", "1.4", "Be brief"),
        ("**SEC-2**: Be brief", "SEC-2", "Be brief"),
        ("3.11 is the oldest version", "1.1", "3.11 is the oldest version"),
        ("UTF-8: always", "1.1", "UTF-8: always"),
        ("404: not found", "1.1", "404: not found"),
    ],
)
def test_ids_are_told_from_words(item, rule_id, text):
    [rule] = parse(f"# 1. Style\n- {item}").rules
    assert (rule.id, rule.text) == (rule_id, text)


def test_generated_ids_avoid_written_ones_that_come_later():
    content = "# Style\nKeep it plain.\n- 1.1: One\n- 1.2: Two\n# More\n- Three\n# 2. Last\n- Four"
    assert ids(content) == ["1.3", "1.1", "1.2", "3.1", "2.1"]


def test_duplicate_ids_warn_and_keep_both():
    book = parse("- 1.1: One\n- 1.1: Two\n- 1.1: Three")
    assert [(r.id, r.text) for r in book.rules] == [
        ("1.1", "One"),
        ("1.1-2", "Two"),
        ("1.1-3", "Three"),
    ]
    assert "AGENTS.md, line 2: duplicate id 1.1" in book.warnings[0]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("- a\n- b", [("1", "General", 2)]),
        ("# Only\n- a", [("1", "Only", 1)]),
        ("# Title\n## A\n- a\n### Deep\n- b\n## B\n- c", [("1", "A", 2), ("2", "B", 1)]),
        ("Title\n=====\n\nA\n---\n- a\n\nB\n---\n- b", [("1", "A", 1), ("2", "B", 1)]),
        ("# Title\nHello.\n## 1. A\n- a", [("0", "Title", 1), ("1", "A", 1)]),
        ("# A\n## x\n- a\n## y\n- b\n# B\n- c", [("1", "A", 2), ("2", "B", 1)]),
        ("# 4. A\n## 4.1 x\n- a\n## 4.2 y\n- b", [("4", "A", 2)]),
        ("# Title\n## Rules\n### A\n- a\n### B\n- b", [("1", "A", 1), ("2", "B", 1)]),
        ("# AGENTS.md\n## A\n- a\n# Added\n- b", [("1", "A", 1), ("2", "Added", 1)]),
        ("# Style\n- 3.1: a", [("3", "Style", 1)]),
        ("# 10 commandments\n- a", [("1", "10 commandments", 1)]),
        ("# 規約\n## 命名\n- 短く\n## テスト\n- 書く", [("1", "命名", 1), ("2", "テスト", 1)]),
        (
            "<style>\n- a\n</style>\n<git>\n    - b\n    - c\n</git>",
            [("1", "style", 1), ("2", "git", 2)],
        ),
    ],
)
def test_sections_are_the_authors(content, expected):
    assert outline(content) == expected


def test_a_title_above_the_sections_reaches_the_model():
    assert 'under "Never do this"' in render(parse("# Never do this\n## Git\n- Force-push"))


def test_an_item_keeps_what_is_nested_and_a_paragraph_its_code():
    content = "- Wrap\n  lines:\n  - at 80\n\nRun this:\n\n"
    content += "```sh\n# no heading \n- no item\n```\n> Be\n> kind"
    assert texts(content) == [
        "Wrap lines:\n- at 80",
        "Run this:\n```sh\n# no heading\n- no item\n```",
        "Be kind",
    ]


def test_a_lead_in_stays_with_each_item_of_its_list_only():
    content = "# A\n## Git\nNever do these:\n- Amend\n<!-- x -->\n- Rebase\n\n"
    content += "Be nice.\n- Smile\n# B\n- Run"
    assert [(rule.text, rule.context) for rule in parse(content).rules] == [
        ("Amend", "Git\nNever do these:"),
        ("Rebase", "Git\nNever do these:"),
        ("Be nice.", "Git"),
        ("Smile", "Git"),
        ("Run", ""),
    ]


@pytest.mark.parametrize("lead", ["Keep history tidy. Never:", "Avoid the following."])
def test_a_lead_in_that_says_more_is_a_rule_too(lead):
    rules = parse(f"{lead}\n- Amend").rules
    assert [(rule.text, rule.context) for rule in rules] == [(lead, ""), ("Amend", lead)]


def test_each_table_row_is_a_rule_with_its_header():
    rules = parse("Limits:\n\n| ID | Rule |\n|--|--|\n| 4.2 | Short |\n| 4.7 | Flat |").rules
    assert [(r.id, r.text, r.line) for r in rules] == [
        ("4.2", "| 4.2 | Short |", 5),
        ("4.7", "| 4.7 | Flat |", 6),
    ]
    assert rules[1].context == "Limits:\n| ID | Rule |"


def test_front_matter_and_comments_are_no_rules():
    content = "---\nglobs:\n  - a\n---\n<!--\n- Old\n\n# Gone\n-->\n- New\n<!-- open\n\n- Last"
    assert [(r.text, r.line) for r in parse(content).rules] == [("New <!-- open", 10), ("Last", 13)]
    assert texts("---\n- One\n---\n- Two") == ["One", "Two"]


def test_tags_do_not_swallow_their_content():
    content = "# A\n<critical>\n- One\n- Two\n</critical>\n<r>Three</r>\n<r>Four</r>\n# B\n- Five"
    assert [(rule.text, rule.context) for rule in parse(content).rules] == [
        ("One", "<critical>"),
        ("Two", "<critical>"),
        ("<r>Three</r>", ""),
        ("<r>Four</r>", ""),
        ("Five", ""),
    ]


def test_a_heading_with_nothing_under_it_is_a_rule_or_a_warning():
    book = parse("# Style\n## No globals\n## Names\n- Short\n# Never commit secrets\n# Later")
    assert [rule.text for rule in book.rules] == ["No globals", "Short", "Never commit secrets"]
    assert book.warnings == ['AGENTS.md, line 6: the section "Later" is empty.']


def test_a_long_paragraph_above_a_dashed_line_is_no_heading():
    assert outline("word " * 200 + "\n---\n- a") == [("1", "General", 2)]


def test_an_unclosed_fence_is_pointed_out():
    assert "line 2: a code fence is never closed" in parse("- a\n```\n- b").warnings[0]


@pytest.mark.parametrize(
    "content", [b"", " \n", "# Rules of this project\n## Style", "<!-- - a -->", "---\na: b\n---"]
)
def test_a_file_with_no_rules_is_an_error_that_names_it(content):
    with pytest.raises(UsageError, match=r"AGENTS\.md has no rules"):
        parse(content)


def test_render_has_every_rule_with_its_id_and_context():
    assert render(parse(NUMBERED + "\nNever:\n- Guess\n\nRest.")).split("\n") == [
        "## Section 1: Style",
        "From AGENTS.md. Governs the whole project.",
        "",
        "Context for the next rules: 1.1 Names",
        "[1.1.1] Use whole words.",
        "[1.1.2] Café names are fine.",
        "",
        "## Section 2: Tests",
        "From AGENTS.md. Governs the whole project.",
        "",
        "[2.1] Test it.",
        "",
        "Context for the next rules: Never:",
        "[2.2] Guess",
        "",
        "Context for the next rules: none",
        "[2.3] Rest.",
    ]


SHAPES = [
    *("# §", "## 1. §", "### §", "§\n===", "§\n---", "§", "§:", "**§**", "> §", "> - §", "• §"),
    *("- §", "  - §", "      - §", "\t§", "1. §", "- 1.1: §", "- **2.1** §", "1.2: §", "- §:"),
    *("```\n§", "~~~ §", "| § |\n|---|", "| § | x |", "<a>§</a>", "<r>§</r>", "[§]: x", "<!-- §"),
    *("", "", "---", "-", "#", "<t>", "</t>", "    <t>", "```", "@none"),
]


@given(st.lists(st.lists(st.sampled_from(SHAPES), max_size=25), min_size=10, max_size=10))
@example([["# §", "## 1. §"], ["", "| § |\n|---|", "§:", "- §"]])
def test_no_line_is_lost_and_ids_are_unique(documents):
    for shapes in documents:
        lines = [shape.replace("§", f"w{number}w") for number, shape in enumerate(shapes)]
        book = parse("\n".join(["First rule.", "", *lines]))
        shown = render(book) + " ".join(book.warnings)
        assert [n for n, shape in enumerate(shapes) if "§" in shape and f"w{n}w" not in shown] == []
        for names in ([rule.id for rule in book.rules], [s.id for s in book.sections]):
            assert " ".join(names).split() == list(dict.fromkeys(names))


@given(st.binary() | st.text("#-*>|`<!/@:. \t\n1a\x0c\u2028").map(str.encode))
def test_any_bytes_give_rules_or_a_clear_error(content):
    try:
        book = parse(content)
    except UsageError as error:
        assert error.remedy
    else:
        assert book.rules and all(rule.text for rule in book.rules)
        assert book.model_validate_json(book.model_dump_json()) == book

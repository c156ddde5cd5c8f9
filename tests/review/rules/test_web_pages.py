"""Rules whose content is at a web address, which Delta does not read."""

import pytest

from delta_core.base.schema.report import RuleResult
from delta_core.review.project import load_rulebook
from delta_core.review.report.scoring import build_report
from delta_core.settings import Options

PAGE = "https://example.com/team"


@pytest.fixture
def list_warnings(repo):
    def list_warnings(text):
        repo.write("AGENTS.md", text)
        return load_rulebook(Options(work_dir=repo.path)).warnings

    return list_warnings


@pytest.mark.parametrize(
    "rule",
    [
        f"Follow [our handbook]({PAGE}).",
        f'Follow [our handbook]({PAGE} "Handbook") for naming, layout and tests.',
        f"Follow the [handbook]({PAGE}). It is binding for all code.",
        f"All new code must comply with what is written at {PAGE}.",
        f"Stick to the house style ({PAGE}).",
        f"**Style:** <{PAGE}>",
        f"This is a Python project. Follow the guidelines at {PAGE}",
        f'Obey <a href="{PAGE}">the handbook</a>.',
        f"Obey [this][x].\n\n[x]: {PAGE}",
        f"Obey [our handbook].\n\n[our handbook]: {PAGE}",
        f"Halte dich an [unser Handbuch]({PAGE}).",
        f"[ハンドブック]({PAGE})に従うこと。",
        f"Name things with care (see {PAGE}/NAMING.md#modules).",
        f"@{PAGE}/rules.md",
    ],
)
def test_a_rule_that_rests_on_a_page_gets_a_warning(list_warnings, rule):
    [warning] = list_warnings(f"- Be kind.\n- {rule}\n")
    assert "line 2" in warning and PAGE in warning and "not read" in warning


@pytest.mark.parametrize(
    "rule",
    [
        f"Give every function type hints (see {PAGE}).",
        f"Give every function type hints ([PEP 484]({PAGE})).",
        f"Follow the naming conventions: snake case for functions. For details, see <{PAGE}>.",
        f"Never log a password; [here is why]({PAGE}).",
        f"Use [ruff]({PAGE}) to format every file.",
        f"Send requests to `{PAGE}`.",
        f"Lay pages out so: ![a page]({PAGE}/page.png)",
        f"Install with:\n  ```\n  curl {PAGE}\n  ```",
    ],
)
def test_a_rule_with_a_link_for_reference_gets_none(list_warnings, rule):
    assert list_warnings(f"- Be kind.\n- {rule}\n") == []


def test_any_link_of_a_files_only_rule_gets_a_warning(list_warnings):
    [warning] = list_warnings(f"We have written it all down. See <{PAGE}>")
    assert PAGE in warning


def test_a_report_has_one_note_on_the_scored_rules_that_rest_on_pages(repo):
    repo.write("AGENTS.md", "".join(f"- Follow [part {n}]({PAGE}/{n}).\n" for n in range(3)))
    book = load_rulebook(Options(work_dir=repo.path))
    results = {name: RuleResult(id=name, state="scored", score=5) for name in ("1.1", "1.3")}
    [note] = build_report("work", book, results).notes
    assert f"Rule 1.1 points to {PAGE}/0" in note and "1.3" in note and "1.2" not in note


def test_a_file_gets_one_warning_for_all_its_pages(list_warnings):
    [warning] = list_warnings("".join(f"- Follow [part {n}]({PAGE}/{n}).\n" for n in range(30)))
    assert f"{PAGE}/0 and 29 more" in warning

"""The manual's links, names and examples stay true as the code changes."""

import re
import runpy
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from delta_core import events
from delta_core.review.evaluation.labelled import load_cases
from delta_core.settings import Settings
from delta_core.settings.config import parse_settings
from delta_tui.cli.main import COMMANDS, main
from tests.support.user import DONE, agreeable, write

ROOT = Path(__file__).parent.parent
API_PAGE = ROOT / "docs/reference/api.md"
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "benchmarks/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/**/README.md")),
]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline_tokens(page):
    return [child for token in parse(page) for child in token.children or []]


def list_examples(page, language):
    return [token.content for token in parse(page) if token.info == language]


def list_code_words(page):
    """The words that the page sets as inline code, such as flags and names of settings."""
    code = [token.content for token in inline_tokens(page) if token.type == "code_inline"]
    return set(re.findall(r"[\w-]+", " ".join(code)))


def list_anchors(page):
    """The anchors that GitHub gives the page's headings."""
    tokens = parse(page)
    titles = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def link_resolves(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / url.path if url.path else page
    return target.exists() and (not url.fragment or url.fragment in list_anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_and_anchors_resolve(page):
    links = [token.attrs.get("href") or token.attrs.get("src") for token in inline_tokens(page)]
    assert [link for link in links if link and not link_resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    links = {token.attrs.get("href") for token in inline_tokens(ROOT / "README.md")}
    assert {str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")} - links == set()


def test_the_source_that_contributing_names_exists():
    """Checks each path, and the functions or classes in `path.py::Class.method`."""
    text = (ROOT / "docs/contributing.md").read_text(encoding="utf-8")
    folders = "delta_core|delta_tui|tests|benchmarks|scripts"
    places = re.findall(rf"(?<![\w/])((?:{folders})/[\w./-]*)(?:::([\w.]+))?", text)
    assert places
    assert [path for path, _ in places if not (ROOT / path).exists()] == []
    for path, dotted in places:
        for name in re.findall(r"\w+", dotted):
            source = (ROOT / path).read_text(encoding="utf-8")
            assert re.search(rf"(def|class) {name}\b|^{name}\b", source, re.M), f"{path}: {name}"


def test_the_api_page_names_every_public_event_type():
    named = {token.content for token in inline_tokens(API_PAGE) if token.type == "code_inline"}
    assert set(events.__all__) - named == set()


def test_the_python_example_prints_what_the_page_shows(api, repo, tmp_path, monkeypatch, capsys):
    program, output = [token.content for token in parse(API_PAGE) if token.type == "fence"][:2]
    script = tmp_path / "example.py"
    script.write_text(program, encoding="utf-8")
    agreeable(api).on("execute", write("discount.py", "RATE = 10\n"), DONE)
    monkeypatch.chdir(repo.path)

    runpy.run_path(str(script))

    assert capsys.readouterr().out == output
    assert (repo.path / "discount.py").read_text() == "RATE = 10\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_names_every_command_and_flag(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z]\b(?!-)", capsys.readouterr().out)

    assert "--help" in flags
    assert {command, *flags} - list_code_words(ROOT / "docs/reference/cli.md") == set()


def test_the_reference_names_every_setting():
    named = list_code_words(ROOT / "docs/reference/configuration.md")
    assert set(Settings.model_fields) - named == set()


def test_the_examples_of_settings_are_valid():
    examples = []
    for page in ROOT.glob("docs/**/*.md"):
        examples += list_examples(page, "yaml")
    # The others are an agent's folder and a file of labelled cases.
    settings = [text for text in examples if not re.search(r"^(tools|sources|groups):", text, re.M)]

    assert settings
    for text in settings:
        assert parse_settings(text, ".delta.yaml").model_fields_set


def test_the_example_of_a_labelled_case_loads(tmp_path):
    example = list_examples(ROOT / "docs/models.md", "yaml")[-1]
    (tmp_path / "cases.yaml").write_text(example, encoding="utf-8")

    [case] = load_cases(tmp_path)

    assert (case.violates, case.files_after) == (True, {"orders.py": "print(order.close())\n"})


def test_the_first_rejection_prints_what_the_page_shows(tmp_path, capsys):
    page = ROOT / "docs/getting-started.md"
    subprocess.run(["bash", "-ec", list_examples(page, "sh")[1]], cwd=tmp_path, check=True)
    command, output = list_examples(page, "console")[0].split("\n", 1)

    code = main([*command.removeprefix("$ delta ").split(), "-w", str(tmp_path / "shop")])

    assert (code, capsys.readouterr().out) == (1, output)

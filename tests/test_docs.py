"""The manual's links, source paths and Python example stay true as the code changes."""

import re
import runpy
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from delta_core import events
from tests.support.user import DONE, agreeable, write

ROOT = Path(__file__).parent.parent
API_PAGE = ROOT / "docs/reference/api.md"
PAGES = [
    ROOT / "README.md",
    ROOT / "benchmarks/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/**/README.md")),
]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline_tokens(page):
    return [child for token in parse(page) for child in token.children or []]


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

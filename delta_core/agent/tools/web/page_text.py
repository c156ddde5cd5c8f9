"""Turns a downloaded page into text for the model: Markdown for HTML, and other text as it is."""

import warnings
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, UnusualUsageWarning
from markdownify import MarkdownConverter

from delta_core.agent.tools.web.download import Page
from delta_core.base.schema.tool_calls import ToolError
from delta_core.base.text import decode, is_binary, replace_surrogates

_HTML = ("text/html", "application/xhtml+xml")
_BINARY = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip")
_NOT_CONTENT = "script, style, noscript, template, svg, iframe, img[src^='data:']"

# These warn of a page that looks like XML or a file name, and would be printed over the app.
warnings.filterwarnings("ignore", category=UnusualUsageWarning)


def convert_page(page: Page) -> str:
    """Returns the page's text. Raises ToolError if it has none. Blocks."""
    if page.media_type.startswith(_BINARY) or is_binary(text := _decode_body(page)):
        raise ToolError(f"{page.url} is not text, and web_fetch reads only text.")
    if page.media_type in _HTML:
        text = _convert_html(text, str(page.url))
    return replace_surrogates(text).strip()


def _decode_body(page: Page) -> str:
    with suppress(LookupError, ValueError):
        if page.charset:
            return page.data.decode(page.charset, errors="replace")
    return decode(page.data)


def _convert_html(html: str, url: str) -> str:
    soup = BeautifulSoup(html, "html.parser")
    for tag in soup.select(_NOT_CONTENT):
        tag.extract()
    for link in soup.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_underscores=False)
    try:
        return str(converter.convert_soup(soup))
    except RecursionError:
        return soup.get_text("\n", strip=True)

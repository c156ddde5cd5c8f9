"""Downloads one page from an IP address that has been checked, and turns it into text."""

import asyncio
import socket
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urljoin

import httpx2
from bs4 import BeautifulSoup, UnusualUsageWarning
from markdownify import MarkdownConverter

from delta_core import __version__
from delta_core.base.schema.tool_calls import ToolError
from delta_core.base.text import decode, is_binary, replace_surrogates

MAX_BYTES = 2_000_000
MAX_SECONDS = 30.0
_CONNECT_SECONDS = 8.0
_HEADERS = {
    "User-Agent": f"delta-agent/{__version__}",
    "Accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5",
}

_HTML = ("text/html", "application/xhtml+xml")
_BINARY = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip")
_NOT_CONTENT = "script, style, noscript, template, svg, iframe, img[src^='data:']"

# These warn of a page that looks like XML or a file name, and would be printed over the app.
warnings.filterwarnings("ignore", category=UnusualUsageWarning)


@dataclass(frozen=True)
class Page:
    """A reply that is not a redirect."""

    url: httpx2.URL
    status: int
    media_type: str
    charset: str | None
    """None if the server named none."""
    data: bytes
    cut: bool
    """The body is longer than `MAX_BYTES`, and `data` is its start."""


def parse_url(text: str, base: httpx2.URL | None = None) -> httpx2.URL:
    """Reads a web address, relative to `base` if given. Raises ToolError if it is not one."""
    try:
        url = base.join(text) if base else httpx2.URL(text.strip())
        valid = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        valid = False
    if not valid:
        raise ToolError(f"{text[:200]!a} is not a web address. Write it like https://example.com.")
    if url.userinfo:
        raise ToolError("web_fetch does not take an address with a user name or a password.")
    return url.copy_with(fragment=None)


def get_port(url: httpx2.URL) -> int:
    """The port that a request goes to. `url.port` is None for both 80 and 443."""
    return url.port or (443 if url.scheme == "https" else 80)


async def download(
    url: httpx2.URL, find_refusal: Callable[[str, int], str | None]
) -> Page | httpx2.URL:
    """Returns the page, or the address that it redirects to. Raises ToolError on any failure."""
    try:
        async with asyncio.timeout(MAX_SECONDS):
            *others, last = await _resolve(url, find_refusal)
            for address in others:
                try:
                    return await _get(url, address)
                except (httpx2.ConnectError, httpx2.ConnectTimeout):
                    continue
            return await _get(url, last)
    except (TimeoutError, httpx2.TimeoutException) as error:
        raise ToolError(f"{url} did not answer in time.") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        raise ToolError(f"Cannot fetch {url}: {str(error) or type(error).__name__}") from error


async def _resolve(url: httpx2.URL, find_refusal: Callable[[str, int], str | None]) -> list[str]:
    """Looks the host up, and returns those of its IP addresses that may be reached."""
    port = get_port(url)
    loop = asyncio.get_running_loop()
    found = await loop.getaddrinfo(url.raw_host, port, type=socket.SOCK_STREAM)
    addresses = [str(socket_address[0]) for *_, socket_address in found]
    refusals = {address: find_refusal(address, port) for address in addresses}
    if allowed := [address for address, refusal in refusals.items() if refusal is None]:
        return allowed
    raise ToolError(f"{url} was not fetched. {next(iter(refusals.values()))}")


async def _get(url: httpx2.URL, address: str) -> Page | httpx2.URL:
    """Connects to `address` itself, with no proxy, so that no second lookup can lead elsewhere."""
    certificates = await asyncio.to_thread(httpx2.create_ssl_context)
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    async with (
        httpx2.AsyncClient(verify=certificates, trust_env=False, timeout=timeout) as client,
        client.stream(
            "GET",
            url.copy_with(host=address),
            headers={**_HEADERS, "Host": url.netloc.decode()},
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as response,
    ):
        if response.has_redirect_location:
            return parse_url(response.headers["location"], url)
        data = bytearray()
        async for chunk in response.aiter_bytes():
            data += chunk
            if len(data) > MAX_BYTES:
                break
        return Page(
            url=url,
            status=response.status_code,
            media_type=response.headers.get("content-type", "").partition(";")[0].strip().lower(),
            charset=response.charset_encoding,
            data=bytes(data[:MAX_BYTES]),
            cut=len(data) > MAX_BYTES,
        )


def convert_page(page: Page) -> str:
    """Returns the page's text, as Markdown if it is HTML. Raises ToolError if it has none."""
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

"""`web_fetch`: reads a web page, with a call of its own for each host on the way."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from delta_core.agent.tools.typed import tool
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool, ToolError
from delta_core.base.tasks import load

MAX_CHARACTERS = 40_000
MAX_REDIRECTS = 10


class WebFetch(BaseModel):
    """The arguments of `web_fetch`."""

    url: str = Field(min_length=1, max_length=4000, description="An http or https address.")
    offset: int = Field(0, ge=0, description="The character of a long page to go on from.")


def build_web_fetch_tool(
    find_refusal: Callable[[str, int], str | None], fence: Callable[[str, str], str]
) -> Tool:
    """Builds the `web_fetch` tool.

    `find_refusal` says why an IP address and port must not be reached, or returns None if they
    may be. `fence` wraps outside text in a tag that the text cannot close.
    """
    fetcher = _Fetcher(find_refusal, fence)
    return tool("web_fetch", prompt("agent/tool_web_fetch"), WebFetch, fetcher.prepare)


@dataclass(frozen=True)
class _Fetcher:
    """Prepares the calls of `web_fetch`. Its libraries are imported when it is first used."""

    find_refusal: Callable[[str, int], str | None]
    fence: Callable[[str, str], str]

    async def prepare(self, arguments: WebFetch) -> Call:
        await load("delta_core.agent.tools.web.download")
        return self._make_call(arguments.url, arguments.offset, redirects=0)

    def _make_call(self, address: str, offset: int, redirects: int) -> Call:
        from delta_core.agent.tools.web.download import (
            Page,
            convert_page,
            download,
            get_port,
            parse_url,
        )

        first = parse_url(address)

        async def run(_: OnOutput) -> Outcome:
            url = first
            for count in range(redirects + 1, MAX_REDIRECTS + 2):
                reply = await download(url, self.find_refusal)
                if isinstance(reply, Page):
                    text = await asyncio.to_thread(convert_page, reply)
                    shown = self._present(str(url), reply.status, text, offset, cut=reply.cut)
                    return Outcome(shown, failed=reply.status >= 300)
                url = reply
                is_elsewhere = (url.host, get_port(url)) != (first.host, get_port(first))
                if is_elsewhere and count <= MAX_REDIRECTS:
                    onward = self._make_call(str(url), offset, count)
                    return Outcome(f"Redirected to {url}", next_call=onward)
            raise ToolError(f"{first} redirects more than {MAX_REDIRECTS} times.")

        title = f"Fetch {first}"
        if redirects:
            title += " (redirected)"
        return Call(Action(tool="web_fetch", kind="fetch", title=title, url=str(first)), run)

    def _present(self, url: str, status: int, text: str, offset: int, *, cut: bool) -> str:
        if offset and offset >= len(text):
            raise ToolError(f"The page has only {len(text):,} characters.")
        end = offset + MAX_CHARACTERS
        shown = prompt(
            "agent/web_page", url=url, status=status, page=self.fence("web_page", text[offset:end])
        )
        if end < len(text):
            return f"{shown}\n[The page has {len(text):,} characters. Go on with offset={end}.]"
        return f"{shown}\n[The rest of the page is over the download limit.]" if cut else shown

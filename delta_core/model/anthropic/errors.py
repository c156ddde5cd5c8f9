"""Sorts what can go wrong with a request into: try again, ask for less, or give up and say why."""

import html
import math
import random
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from delta_core.base.secrets import redact
from delta_core.base.text import replace_surrogates
from delta_core.model.anthropic.credentials import find_credential_source
from delta_core.model.base import (
    ModelError,
    ModelRequest,
    PromptTooLong,
    RequestRejected,
    UnknownModel,
)

RETRIES = 6
UNREACHABLE_RETRIES = 2
FIRST_WAIT_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 30.0
_LONGEST_DETAIL = 500
# An error in the middle of a stream has only a type. These are the statuses that they stand for.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
_HEADING = re.compile(r"<(?:title|h1)[^<>]*>([^<]+)", re.I)
_NO_CREDIT = re.compile(r"credit balance|insufficient.(credit|quota|funds)|usage limits", re.I)
_TOO_LONG = re.compile(r"(prompt|input) is too long|context.(length|window|limit|size)", re.I)
_TOOL_PLACE = re.compile(r"\btools[.\[](\d+)")
_IMAGE = re.compile("image", re.I)
_NO_MODEL = re.compile(
    r"(unknown|invalid|no such|not a valid) model|model\S*( \S+)? (is |was )?"
    r"(not found|does not exist|unknown)|model_not_found",
    re.I,
)


class Transient(ModelError):
    """An error that may be temporary, so the same request is worth sending again."""

    def __init__(
        self,
        cause: str,
        remedy: str = "Try again in a while.",
        *,
        retry_after: float | None = None,
        retries: int = RETRIES,
    ) -> None:
        super().__init__(f"{cause}.", remedy)
        self.reason = cause
        self.retries = retries
        self._retry_after = retry_after

    def wait(self, retry: int) -> float:
        """Return the seconds to wait before retry number `retry`, counted from 1."""
        # The jitter keeps parallel requests from coming back together.
        backoff = FIRST_WAIT_SECONDS * 2.0 ** (retry - 1) * random.uniform(1, 1.25)
        wanted = backoff if self._retry_after is None else self._retry_after
        return round(min(wanted, LONGEST_WAIT_SECONDS), 2)


class NoRoomToReply(PromptTooLong):
    """The prompt alone may fit the window, but not with the longest reply that was allowed."""


class BadCredentials(ModelError):
    """The API refused the key or token, or the SDK could not load one."""

    def __init__(self, detail: str) -> None:
        super().__init__(
            f"The API key or token was not accepted: {_shorten_detail(detail)}.",
            f"Check {find_credential_source() or 'ANTHROPIC_API_KEY'}.",
        )


class Unreachable(Transient):
    """No connection could be made. It gets few retries, because the address may simply be wrong."""

    def __init__(self, address: str, detail: str) -> None:
        super().__init__(
            f"Cannot connect to {address} ({_shorten_detail(detail)})",
            "Check your network, your proxy and ANTHROPIC_BASE_URL.",
            retries=UNREACHABLE_RETRIES,
        )


class WebPage(ModelError):
    """The address answered with HTML, as a proxy's login page or a wrong base URL does."""

    def __init__(self, address: str, what: object) -> None:
        super().__init__(
            f"{address} answered with a web page ({what}), not a model's reply.",
            "Check ANTHROPIC_BASE_URL, and whether your network wants a login.",
        )


def classify_page(address: str, status: int, page: str, headers: Mapping[str, str]) -> ModelError:
    """Choose the error for an HTML response.

    Only its status is trusted: a proxy wrote the page, so its words say nothing about the key or
    the model.
    """
    heading = _HEADING.search(page)
    title = _shorten_detail(html.unescape(heading[1])) if heading else "no title"
    if status in (408, 413, 429) or status >= 500:
        return classify_response(status, None, title, headers, "this endpoint")
    return WebPage(address, f"{status}: {title}")


def classify_response(
    status: int, kind: str | None, detail: str, headers: Mapping[str, str], model: str
) -> ModelError:
    """Choose the error for a failed response, from its status, error type and message.

    The message is matched too, because gateways use different statuses for the same problem.
    """
    if status < 300:
        status = _STATUSES.get(kind or "", 500)
    message = _shorten_detail(detail)
    if status == 402 or kind == "billing_error" or (status < 500 and _NO_CREDIT.search(detail)):
        return ModelError(
            f"The API account is out of credit: {message}.",
            "Add credit or raise its limit on your provider's billing page, then try again.",
        )
    if status in (408, 409, 429) or status >= 500:
        names = {429: "The API's rate limit was reached", 529: "The API is overloaded"}
        cause = names.get(status, "The API failed")
        return Transient(f"{cause} ({status}: {message})", retry_after=_parse_retry_after(headers))
    if status == 401:
        return BadCredentials(detail)
    if status == 403:
        return ModelError(
            f"The API denied access: {message}.", f"Check that your API key may use {model}."
        )
    if _NO_MODEL.search(detail) or (
        status == 404 and ("model" in detail.lower() or model in detail)
    ):
        return UnknownModel(model)
    if status in (404, 405):
        return ModelError(
            f"The endpoint has no such address or model ({status}: {message}).",
            f"Check ANTHROPIC_BASE_URL, which leaves out /v1, and the model's name, {model}.",
        )
    if status == 413 or _TOO_LONG.search(detail):
        with_reply = re.search(r"max_tokens|completion|output tokens", detail)
        return (NoRoomToReply if with_reply else PromptTooLong)(
            f"The request is too long for {model}: {message}.",
            "Compact the conversation, or start a new one.",
        )
    return RequestRejected(message)


def assign_blame(rejection: RequestRejected, request: ModelRequest) -> RequestRejected:
    """Return the rejection with the tool or the image that its message points at."""
    names = {str(index): tool["name"] for index, tool in enumerate(request.tools)}
    place = _TOOL_PLACE.search(rejection.detail)
    tool = names.get(place[1]) if place else None
    image = tool is None and bool(_IMAGE.search(rejection.detail))
    return RequestRejected(rejection.detail, tool=tool, image=image)


def _shorten_detail(detail: str) -> str:
    return " ".join(redact(replace_surrogates(detail)).split())[:_LONGEST_DETAIL].rstrip(".")


def _parse_retry_after(headers: Mapping[str, str]) -> float | None:
    given = headers.get("retry-after", "")
    try:
        seconds = float(given)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(given).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return None if math.isnan(seconds) else max(0.0, seconds)

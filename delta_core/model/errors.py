"""Sorts what can go wrong with a request into: try again, ask for less, or give up and say why."""

import html
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime

from delta_core.base.providers import Provider
from delta_core.base.secrets import redact
from delta_core.base.text import replace_surrogates
from delta_core.model.base import (
    ModelError,
    ModelRequest,
    PromptTooLong,
    RequestRejected,
    UnknownModel,
    list_all_blocks,
)

RETRIES = 6
UNREACHABLE_RETRIES = 2
_LONGEST_DETAIL = 500
# The status that an error's code or type stands for. An error in mid-stream has no status of its
# own, and some services send one status for several causes.
_STATUS_BY_CODE = {
    "invalid_api_key": 401,
    "ExpiredTokenException": 401,
    "UnrecognizedClientException": 401,
    "api_key_spend_limit_exceeded": 402,
    "billing_error": 402,
    "contract_spend_limit_reached": 402,
    "credit_balance_exhausted": 402,
    "enforced_spend_limit_reached": 402,
    "insufficient_quota": 402,
    "linked_billing_required": 402,
    "linked_organization_spend_limit_reached": 402,
    "organization_spend_limit_exceeded": 402,
    "organization_usage_limit_exceeded": 402,
    "project_spend_limit_exceeded": 402,
    "context_length_exceeded": 413,
    "exceed_context_size_error": 413,
    "request_body_too_large_after_decoding": 413,
    "request_too_large": 413,
}
_STATUS_IN_STREAM = {
    "invalid_request_error": 400,
    "validationException": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "throttlingException": 429,
    "overloaded_error": 529,
}
_REFUSAL_CODES = (
    "bio_policy", "content_filter", "content_policy_violation", "invalid_prompt",
    "misalignment_policy_violation",
)  # fmt: skip
_HEADING = re.compile(r"<(?:title|h1)[^<>]*>([^<]+)", re.I)
_BAD_KEY = re.compile(r"api key not valid|valid api key", re.I)
# Gemini's free tier gives a limit of 0 for a model that it does not include.
_NO_CREDIT = re.compile(
    r"credit balance|insufficient.(credit|quota|funds)|usage limits|\blimit: 0(?!\.?\d)", re.I
)
_TOO_LONG = re.compile(
    r"(prompt|input) is too long|context.(length|window|limit|size)|input token count", re.I
)
_NO_MODEL = re.compile(
    r"(unknown|invalid|no such|not a valid) model|model\S*( \S+)? (is |was )?"
    r"(not found|does not exist|unknown|invalid)|model_not_found|DeploymentNotFound",
    re.I,
)
_TOOL_PLACE = re.compile(r"\b(?:tools|function_declarations)[.\[](\d+)")
_MOST_TOOLS = re.compile(r"\btools\W+array too long.*?maximum length (\d+)")
_IMAGE = re.compile(r"image|media_", re.I)


class Transient(ModelError):
    """An error that may be temporary, so the same request is worth `retries` more attempts.

    `retry_after` is the wait in seconds that the server asked for, or None if it named none.
    """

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
        self.retry_after = retry_after
        self.retries = retries


class Busy(Transient):
    """The model is rate-limited or overloaded. This is retried for a time, not a count."""


class NoRoomToReply(PromptTooLong):
    """The prompt alone may fit the window, but not with the longest reply that was allowed."""


class NoSuchAddress(ModelError):
    """The endpoint does not serve the API that the request was sent to."""


class PromptRefused(ModelError):
    """A content filter answered with an error, where others give a reply that is a refusal."""


class BadCredentials(ModelError):
    """The API refused the key or token, or the SDK could not load one."""

    def __init__(self, provider: Provider, detail: str) -> None:
        super().__init__(
            f"The API key or token was not accepted: {shorten(detail)}.",
            f"Check {provider.find_credentials() or 'your credentials'}.",
        )


class Unreachable(Transient):
    """No connection could be made. It gets few retries, because the address may simply be wrong."""

    def __init__(self, provider: Provider, address: str, detail: str) -> None:
        super().__init__(
            f"Cannot connect to {address} ({shorten(detail)})",
            f"Check your network, your proxy and {provider.address_variable}.",
            retries=UNREACHABLE_RETRIES,
        )


class WebPage(ModelError):
    """The address answered with HTML, as a proxy's login page or a wrong base URL does."""

    def __init__(self, provider: Provider, address: str, what: object) -> None:
        super().__init__(
            f"{address} answered with a web page ({what}), not a model's reply.",
            f"Check {provider.address_variable}, and whether your network wants a login.",
        )


@dataclass(frozen=True)
class ErrorResponse:
    """A failed response, in the same shape for every provider."""

    status: int
    """Below 300 for an error in the middle of a stream."""
    message: str
    kind: str = ""
    """The error's broad type."""
    code: str = ""
    """The stable name of its cause, which many errors lack."""
    headers: Mapping[str, str] = field(default_factory=dict)


def classify_response(
    response: ErrorResponse, request: ModelRequest, provider: Provider, address: str
) -> ModelError:
    """Choose the error for a failed response.

    Its code and type decide first, then its status. The wording decides last: it can change, but
    gateways and local servers often give nothing else.
    """
    if response.headers.get("content-type", "").startswith("text/html"):
        # A proxy wrote the page, so its words say nothing about the key or the model.
        heading = _HEADING.search(response.message)
        title = shorten(html.unescape(heading[1])) if heading else "no title"
        if response.status not in (408, 413, 429) and response.status < 500:
            return WebPage(provider, address, f"{response.status}: {title}")
        response = replace(response, message=title)
    status, message = _find_status(response), shorten(response.message)
    if status == 402:
        return ModelError(
            f"The API account is out of credit: {message}.",
            "Add credit or raise its limit on your provider's billing page, then try again.",
        )
    should_retry = response.headers.get("x-should-retry")
    if status in (408, 409, 429) or status >= 500 or should_retry == "true":
        error = _describe_passing_fault(status, message, response.headers)
        return ModelError(error.cause, error.remedy) if should_retry == "false" else error
    if status == 401:
        return BadCredentials(provider, message)
    if status == 403:
        return ModelError(
            f"The API denied access: {message}.",
            f"Check that your credentials may use {request.model}.",
        )
    return _classify_rejection(status, response, request, provider)


def _find_status(response: ErrorResponse) -> int:
    """Return the status that says what went wrong, which is not always the one that was sent."""
    if coded := _STATUS_BY_CODE.get(response.code) or _STATUS_BY_CODE.get(response.kind):
        return coded
    status, message = response.status, response.message
    if response.code in _REFUSAL_CODES:
        return 400
    if status < 300:
        status = _STATUS_IN_STREAM.get(response.code) or _STATUS_IN_STREAM.get(response.kind, 500)
    if status < 500 and _NO_CREDIT.search(message):
        return 402
    if status == 400 and _BAD_KEY.search(message):
        return 401
    # One request that exceeds a limit per minute will never pass, however long it waits.
    if status == 429 and message.startswith("Request too large"):
        return 413
    return status


def _describe_passing_fault(status: int, message: str, headers: Mapping[str, str]) -> Transient:
    wait = _parse_retry_after(headers)
    if status == 429:
        return Busy(f"The API's rate limit was reached ({status}: {message})", retry_after=wait)
    if status == 529 or (status == 503 and "overloaded" in message.lower()):
        return Busy(f"The API is overloaded ({status}: {message})", retry_after=wait)
    return Transient(f"The API failed ({status}: {message})", retry_after=wait)


def _classify_rejection(
    status: int, response: ErrorResponse, request: ModelRequest, provider: Provider
) -> ModelError:
    """Choose the error for a response that blames the request itself."""
    model, message = request.model, shorten(response.message)
    words = f"{response.code} {response.message}"
    if response.code in _REFUSAL_CODES:
        return PromptRefused(f"{response.code}: {message}")
    if "v1/responses" in words and "chat/completions" in words:  # It wants the other API.
        return RequestRejected(message)
    if _NO_MODEL.search(words) or (status == 404 and ("model" in words.lower() or model in words)):
        return UnknownModel(model, message)
    if status in (404, 405):
        return NoSuchAddress(
            f"The endpoint has no such address or model ({status}: {message}).",
            f"Check the model's name, {model}, and whether {provider.address_variable} should "
            "end in /v1.",
        )
    if status == 413 or _TOO_LONG.search(words):
        with_reply = re.search(r"max_tokens|completion|output tokens", words)
        error_class = NoRoomToReply if with_reply else PromptTooLong
        return error_class(
            f"The request is too long for {model}: {message}.",
            "Compact the conversation, or start a new one.",
        )
    if blamed := _list_blamed_tools(words, request):
        return RequestRejected(message, tools=blamed)
    has_image = any(block["type"] == "image" for block in list_all_blocks(request.messages))
    return RequestRejected(message, image=has_image and bool(_IMAGE.search(words)))


def _list_blamed_tools(complaint: str, request: ModelRequest) -> list[str]:
    """Name the tools past the limit that a complaint gives, or the one whose index it gives."""
    names = [tool["name"] for tool in request.tools]
    if limit := _MOST_TOOLS.search(complaint):
        return names[int(limit[1]) :]
    if indexes := _TOOL_PLACE.findall(complaint):
        # Gemini nests every function in `tools[0]`, so the last index is the one that counts.
        index = int(indexes[-1])
        return names[index : index + 1]
    return []


def shorten(detail: str) -> str:
    """Return a server's words on one line and without secrets, to be quoted in an error."""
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
    return max(0.0, seconds) if math.isfinite(seconds) else None

"""Reads what `codex exec --json` printed: the tokens that it used, or why it failed."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from delta_core.base.schema.command_result import CommandResult
from delta_core.base.schema.tokens import Tokens
from delta_core.base.secrets import redact
from delta_core.base.text import truncate_middle
from delta_core.model.base import ModelError, PromptTooLong
from delta_core.model.errors import BadCredentials, Busy

UPDATE_ADVICE = (
    "Delta was tested with Codex 0.177. Update both Codex and Delta, or choose another model."
)
_LONGEST_DETAIL = 600
# Codex reports a failure only in words.
_NO_LOGIN = re.compile(r"\b401\b|not logged in|(log|sign) in again|codex login", re.IGNORECASE)
_TOO_LONG = re.compile(r"context window|input_too_large", re.IGNORECASE)
_BUSY = re.compile(r"\b429\b|at capacity|high demand", re.IGNORECASE)
_UNKNOWN_OPTION = re.compile(
    r"unknown (feature|configuration field)|unexpected argument", re.IGNORECASE
)


class NotLoggedIn(BadCredentials):
    """Codex has no login, or its login was refused."""

    def __init__(self, detail: str) -> None:
        ModelError.__init__(self, f"Codex is not logged in ({detail}).", "Run `codex login`.")


class _Usage(BaseModel):
    """A turn's tokens. The input includes the cached tokens."""

    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0


class _Failure(BaseModel):
    """Why a turn failed."""

    message: str


class _Event(BaseModel):
    """One line of output, with the fields that Delta reads."""

    type: str
    message: str = ""
    usage: _Usage | None = None
    error: _Failure | None = None


def count_tokens(done: CommandResult) -> Tokens:
    usage = next((event.usage for event in _read_events(done) if event.usage), _Usage())
    return Tokens(
        input_tokens=max(0, usage.input_tokens - usage.cached_input_tokens),
        cache_read_tokens=usage.cached_input_tokens,
        output_tokens=usage.output_tokens,
    )


def raise_for_failure(done: CommandResult) -> None:
    """Raise a `ModelError` that names the cause, unless Codex finished its turn."""
    events = list(_read_events(done))
    failures = [event.error.message for event in events if event.error]
    if done.exit_code == 0 and not failures:
        return
    # Events of type "error" also report attempts that Codex repeats, so they count only now.
    errors = [event.message for event in events if event.type == "error"]
    said = failures[-1] if failures else " ".join([*errors[-1:], *_list_complaints(done.stderr)])
    detail = truncate_middle(redact(said), _LONGEST_DETAIL).rstrip(".")
    if _UNKNOWN_OPTION.search(said):
        raise ModelError(f"Codex rejected an option that Delta needs: {detail}.", UPDATE_ADVICE)
    if _NO_LOGIN.search(said):
        raise NotLoggedIn(detail)
    if _TOO_LONG.search(said):
        raise PromptTooLong(f"The prompt is too long for Codex: {detail}.")
    if _BUSY.search(said):
        raise Busy(f"Codex's model is busy ({detail})")
    raise ModelError(
        f"Codex failed with exit code {done.exit_code}: {detail or 'it gave no reason'}.",
        "Check that `codex exec hello` works, or choose another model.",
    )


def _read_events(done: CommandResult) -> Iterator[_Event]:
    for line in done.stdout.split("\n"):
        with suppress(ValidationError):
            yield _Event.model_validate_json(line)


def _list_complaints(stderr: str) -> list[str]:
    return [line for line in stderr.splitlines() if line and not line.startswith("WARNING")]

"""Learns from an endpoint's rejections which features it does not support."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from delta_core.model.base import RequestRejected

SMALLEST_REPLY_TOKENS = 1024
_PRECISE_PATTERNS = {
    "Chat Completions": re.compile(r"v1/responses|use the responses api"),
    "Responses": re.compile(r"model (is )?not supported|operation is unsupported"),
    "reasoning with tools": re.compile(r"tools with reasoning"),
    "reasoning summaries": re.compile(r"reasoning.summar"),
    "encrypted reasoning": re.compile(r"encrypted.content"),
}
"""Complaints that point at just one feature. The first that the request still uses is dropped."""
_FEATURE_PATTERNS = {
    "caching": re.compile(r"cach(e|ing)|ephemeral"),
    "effort": re.compile(r"effort|does not support thinking"),
    "thinking": re.compile(r"thinking|adaptive|reasoning(_content|_details)?\b"),
    "usage reports": re.compile(r"stream_options|include_usage"),
    "structured output": re.compile(r"format\b|json.schema|structured|(?<!input_)schema|grammar"),
}
_OPTIONAL_FIELDS = {*_FEATURE_PATTERNS, "eager streaming", "max_completion_tokens"}
_IN_OUTPUT_CONFIG = {"structured output", "effort"}
_STALE_THOUGHT = re.compile(
    r"signature|thinking\W+block|content.{0,40}thinking|encrypted.content|type 'reasoning'"
    r"|'reasoning' item"
)
_WANTS_REASONING = re.compile(
    r"reasoning_content.{0,60}(passed back|missing|required)|missing.{0,20}reasoning_content"
)
_MAX_TOKENS = re.compile(r"max_(completion_|output_)?tokens")
_NUMBER = re.compile(r"\b\d[\d,]{2,9}")
_UNKNOWN_FIELD = re.compile(
    r"extra.(input|field|forbidden)|(unknown|unsupported|unrecognized|unexpected) "
    r"(request )?(field|param|argument|key|name|propert|feature)"
)
_NOTICES = {
    "structured output": "so Delta asks for JSON in the prompt and checks it just as strictly",
    "caching": "so long conversations cost more",
    "thinking": "so Delta goes on without it",
    "effort": "so the model's default applies",
    "usage reports": "so Delta may not see what it costs",
    "reasoning with tools": "so it does not reason in requests that offer tools",
}


@dataclass(frozen=True)
class Features:
    """What one request uses that an endpoint may reject."""

    names: frozenset[str]
    max_tokens: int
    thoughts: frozenset[str] = frozenset()
    """The signatures or ids of the thinking in its history."""

    @classmethod
    def select(
        cls, used: Mapping[str, bool], max_tokens: int, thoughts: frozenset[str] = frozenset()
    ) -> Self:
        """Return the features whose value in `used` is true."""
        return cls(frozenset(name for name in used if used[name]), max_tokens, thoughts)


@dataclass(frozen=True)
class EndpointLimits:
    """What to leave out of requests for one model, because the endpoint has rejected it.

    Gateways and local servers support only part of the API, and do not say which part in advance.
    """

    without: frozenset[str] = frozenset()
    max_tokens: int | None = None
    stale_thoughts: frozenset[str] = frozenset()
    """The signatures of thinking blocks that the endpoint no longer takes back."""

    def cap(self, max_tokens: int) -> int:
        """Return `max_tokens`, or the endpoint's limit if that is lower."""
        return min(max_tokens, self.max_tokens or max_tokens)

    def drop(self, *features: str) -> "EndpointLimits":
        """Return limits that leave out these features too."""
        return replace(self, without=self.without.union(features))

    def tighten(self, rejection: RequestRejected, used: Features) -> "EndpointLimits | None":
        """Return limits that avoid what `rejection` complains of in a request.

        None means that the rejection names nothing more that Delta can do without.
        """
        # Validation errors may quote the request, which names every feature.
        message = re.split(r"""["']input["']:""", rejection.detail.lower())[0]
        droppable = used.names - self.without
        if "eager streaming" in droppable and "eager_input_streaming" in message:
            return self.drop("eager streaming")
        if rejection.tools or rejection.image:
            return None
        if _WANTS_REASONING.search(message):
            lacking = "replies without reasoning"
            return self.drop(lacking) if lacking in droppable else None
        if used.thoughts and _STALE_THOUGHT.search(message):
            return replace(self, stale_thoughts=self.stale_thoughts | used.thoughts)
        named = _find_named_features(message, droppable)
        if _MAX_TOKENS.search(message) and not any(map(_MAX_TOKENS.fullmatch, named)):
            return self._lower_max_tokens(message, used.max_tokens)
        return self.drop(*named) if named else None

    def _lower_max_tokens(self, message: str, asked: int) -> "EndpointLimits | None":
        """Use the limit that the message names, or half of `asked`. None if that is too few."""
        numbers = [int(text.replace(",", "")) for text in _NUMBER.findall(message)]
        plausible = [number for number in numbers if SMALLEST_REPLY_TOKENS <= number < asked]
        limit = max(plausible, default=asked // 2)
        return replace(self, max_tokens=limit) if limit >= SMALLEST_REPLY_TOKENS else None

    def merge(self, other: "EndpointLimits") -> "EndpointLimits":
        """Return the stricter of each limit, since parallel requests learn theirs separately."""
        return EndpointLimits(
            self.without | other.without,
            min(filter(None, (self.max_tokens, other.max_tokens)), default=None),
            self.stale_thoughts | other.stale_thoughts,
        )

    def list_warnings(self, model: str) -> dict[str, str]:
        """Return a warning about each limit, keyed by topic so that the user sees it once."""
        warnings = {}
        for feature in sorted(self.without & _NOTICES.keys()):
            effect = _NOTICES[feature]
            warnings[feature] = f"The endpoint does not take {feature} for {model}, {effect}."
        if self.max_tokens:
            warnings["max_tokens"] = (
                f"The endpoint limits max_tokens, so replies of {model} end at "
                f"{self.max_tokens:,} tokens."
            )
        if self.stale_thoughts:
            warnings["thoughts"] = (
                "The endpoint rejected the agent's earlier thinking, so it is left out."
            )
        return warnings


def _find_named_features(message: str, used: frozenset[str]) -> frozenset[str]:
    """Return the features that a rejection points at, out of those that the request used."""
    for name, words in _PRECISE_PATTERNS.items():
        if name in used and words.search(message):
            return frozenset({name})
    unknown_field = _UNKNOWN_FIELD.search(message)
    if unknown_field and (limit_field := _MAX_TOKENS.search(message)):
        return used & {limit_field[0]}
    named = used & {name for name, words in _FEATURE_PATTERNS.items() if words.search(message)}
    if named:
        return named
    if "output_config" in message:
        return used & _IN_OUTPUT_CONFIG
    return used & _OPTIONAL_FIELDS if unknown_field else frozenset()

"""Learns from an endpoint's rejections which features it does not support."""

import re
from dataclasses import dataclass, replace
from typing import Any

from delta_core.model.base import is_thought

SMALLEST_REPLY_TOKENS = 1024
_FEATURE_PATTERNS = {
    "caching": re.compile(r"cach(e|ing)|ephemeral"),
    "effort": re.compile(r"effort"),
    "thinking": re.compile(r"thinking|adaptive"),
    "structured output": re.compile(r"format\b|json.schema|structured|(?<!input_)schema|grammar"),
}
_IN_OUTPUT_CONFIG = {"structured output", "effort"}
_STALE_THOUGHT = re.compile(r"signature|thinking\W+block|content.{0,40}thinking")
_UNKNOWN_FIELD = re.compile(
    r"extra (input|field)|(unknown|unsupported|unrecognized|unexpected) "
    r"(request )?(field|param|argument|key|propert|feature)"
)
_NOTICES = {
    "structured output": "so Delta asks for JSON in the prompt and checks it just as strictly",
    "caching": "so long conversations cost more",
    "thinking": "so Delta goes on without it",
    "effort": "so the model's default applies",
}


@dataclass(frozen=True)
class EndpointLimits:
    """What to leave out of requests for one model, because the endpoint has rejected it.

    Gateways and local servers support only part of the API, and do not say which part in advance.
    """

    without: frozenset[str] = frozenset()
    max_tokens: int | None = None
    stale_thoughts: frozenset[str] = frozenset()
    """The signatures of thinking blocks that the endpoint no longer takes back."""

    def tighten(self, rejection: str, body: dict[str, Any]) -> "EndpointLimits | None":
        """Return limits that avoid what `rejection` complains of in `body`.

        None means that the rejection names nothing more that Delta can do without.
        """
        # Validation errors may quote the request, which names every feature.
        message = re.split(r"""["']input["']:""", rejection.lower())[0]
        blocks = [
            b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]
        ]
        thoughts = {b.get("signature") or b.get("data", "") for b in blocks if is_thought(b)}
        if thoughts and _STALE_THOUGHT.search(message):
            return replace(self, stale_thoughts=self.stale_thoughts | thoughts)
        if re.search(r"max_(completion_|output_)?tokens", message):
            return self._lower_max_tokens(message, body["max_tokens"])
        used = _find_features_used(body, blocks)
        named = {feature for feature in used if _FEATURE_PATTERNS[feature].search(message)}
        if not named and "output_config" in message:
            named = used & _IN_OUTPUT_CONFIG
        if not named and _UNKNOWN_FIELD.search(message):
            named = used
        return replace(self, without=self.without | named) if named - self.without else None

    def _lower_max_tokens(self, message: str, asked: int) -> "EndpointLimits | None":
        """Use the limit that the message names, or half of `asked`. None if that is too few."""
        numbers = (
            int(number.replace(",", "")) for number in re.findall(r"\b\d[\d,]{2,9}", message)
        )
        limit = max((n for n in numbers if SMALLEST_REPLY_TOKENS <= n < asked), default=asked // 2)
        return replace(self, max_tokens=limit) if limit >= SMALLEST_REPLY_TOKENS else None

    def merge(self, other: "EndpointLimits") -> "EndpointLimits":
        """Return the stricter of each limit, since parallel requests learn theirs separately."""
        return EndpointLimits(
            self.without | other.without,
            min(filter(None, (self.max_tokens, other.max_tokens)), default=None),
            self.stale_thoughts | other.stale_thoughts,
        )

    def notices(self, model: str) -> dict[str, str]:
        """Return a warning about each limit, keyed by topic so that the user sees it once."""
        warnings = {
            feature: f"The endpoint does not take {feature} for {model}, {_NOTICES[feature]}."
            for feature in sorted(self.without)
        }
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


def _find_features_used(body: dict[str, Any], blocks: list[dict[str, Any]]) -> set[str]:
    output = body.get("output_config", {})
    marked = isinstance(body.get("system"), list) or any("cache_control" in b for b in blocks)
    used = {
        "caching": marked,
        "effort": "effort" in output,
        "thinking": "thinking" in body,
        "structured output": "format" in output,
    }
    return {feature for feature, present in used.items() if present}

"""What is known of each model without asking the API: its price, window and generation."""

import re
from collections.abc import Mapping

from delta_core.schema.tokens import Tokens
from delta_core.settings import Price

CACHE_WRITE_FACTOR = 1.25
CACHE_READ_FACTOR = 0.1
DEFAULT_WINDOW = 200_000
LARGE_WINDOW = 1_000_000
_LARGE = ("claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5")
# Dollars per million tokens of input, output and cache reads, by the prompt size they start above.
_TIERS = {
    "claude-opus-5-6": {0: (4.0, 20.0, 0.20)},
    "claude-sonnet-5-6": {0: (2.0, 10.0, 0.10)},
    "claude-haiku-5-5": {0: (0.10, 0.50, 0.01), 100_000: (0.50, 2.50, 0.05)},
    "claude-haiku-4-5": {0: (1.0, 5.0, 0.10)},
}
_DATE = re.compile(r"-\d{8}$")
_VERSION = re.compile(r"claude-[a-z]+-(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")


def compute_cost(model: str, tokens: Tokens, overrides: Mapping[str, Price]) -> float | None:
    """Return the cost of one request in dollars, or None if the model has no known price."""
    price = find_price(model, overrides, tokens.prompt_tokens)
    if price is None:
        return None
    read = price.input * CACHE_READ_FACTOR if price.cache_read is None else price.cache_read
    write = price.input * CACHE_WRITE_FACTOR if price.cache_write is None else price.cache_write
    return (
        tokens.input_tokens * price.input
        + tokens.output_tokens * price.output
        + tokens.cache_read_tokens * read
        + tokens.cache_write_tokens * write
    ) / 1_000_000


def find_price(model: str, overrides: Mapping[str, Price], prompt_tokens: int = 0) -> Price | None:
    """Return the user's price for a model, or else the built-in one. None means unknown.

    Some models cost more for a long prompt, so `prompt_tokens` selects the tier.
    """
    undated = _DATE.sub("", model)
    if override := overrides.get(model) or overrides.get(undated):
        return override
    if tiers := _TIERS.get(undated):
        input_price, output_price, read = tiers[
            max((n for n in tiers if n < prompt_tokens), default=0)
        ]
        return Price(input=input_price, output=output_price, cache_read=read)
    return None


def context_window(model: str) -> int:
    """Return the model's context window in tokens. An unknown model gets the default."""
    return LARGE_WINDOW if _DATE.sub("", model) in _LARGE else DEFAULT_WINDOW


def thinks_adaptively(model: str) -> bool:
    """Whether a model takes adaptive thinking and an effort: Claude 4.6 and later do."""
    version = _VERSION.search(model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (4, 6)

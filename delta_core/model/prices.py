"""What is known of each model without asking the API: its price, window and generation.

The user's settings come first, then Delta's table, then the offline lists of `genai-prices`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from delta_core.base.providers import split_model_name
from delta_core.base.schema.tokens import Tokens
from delta_core.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

CACHE_WRITE_FACTOR = 1.25
CACHE_READ_FACTOR = 0.1
DEFAULT_WINDOW = 200_000
LARGE_WINDOW = 1_000_000
# Dollars per million tokens of input, output and cache reads, by the prompt size they start above.
# `genai-prices` lacks the first two, and with the third the default models never load its lists.
# All three have the large window.
_TIERS = {
    "claude-opus-5-6": {0: (4.0, 20.0, 0.20)},
    "claude-sonnet-5-6": {0: (2.0, 10.0, 0.10)},
    "claude-haiku-5-5": {0: (0.10, 0.50, 0.01), 100_000: (0.50, 2.50, 0.05)},
}
_DATE = re.compile(r"-\d{8}$")
_CLAUDE = re.compile(r"claude-[a-z]+-(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")


def compute_cost(model: str, tokens: Tokens, overrides: Mapping[str, Price]) -> float | None:
    """Return the cost of one request in dollars, or None if the model has no known price."""
    price = _find_override(model, overrides) or _find_own_price(model, tokens.prompt_tokens)
    if price is None:
        listed = _look_up(model, tokens)
        return None if listed is None else float(listed.total_price)
    read = price.input * CACHE_READ_FACTOR if price.cache_read is None else price.cache_read
    write = price.input * CACHE_WRITE_FACTOR if price.cache_write is None else price.cache_write
    return (
        tokens.input_tokens * price.input
        + tokens.output_tokens * price.output
        + tokens.cache_read_tokens * read
        + tokens.cache_write_tokens * write
    ) / 1_000_000


def has_price(model: str, overrides: Mapping[str, Price]) -> bool:
    """Whether the settings or any list give the model a price."""
    return compute_cost(model, Tokens(), overrides) is not None


def find_context_window(model: str) -> int:
    """Return the model's context window in tokens. An unknown model gets the default."""
    return find_listed_window(model) or DEFAULT_WINDOW


def find_listed_window(model: str) -> int | None:
    """Return the model's context window in tokens, or None if no list has it."""
    if _find_plain_name(model) in _TIERS:
        return LARGE_WINDOW
    listed = _look_up(model, Tokens())
    return listed.model.context_window if listed else None


def thinks_adaptively(model: str) -> bool:
    """Whether a model takes adaptive thinking and an effort: Claude 4.6 and later do."""
    version = _CLAUDE.search(model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (4, 6)


def _find_override(model: str, overrides: Mapping[str, Price]) -> Price | None:
    _, name = split_model_name(model)
    names = (model, _DATE.sub("", model), name, _DATE.sub("", name))
    return next((overrides[name] for name in names if name in overrides), None)


def _find_own_price(model: str, prompt_tokens: int) -> Price | None:
    if not (tiers := _TIERS.get(_find_plain_name(model))):
        return None
    reached = [start for start in tiers if start < prompt_tokens]
    input_price, output_price, read = tiers[max(reached, default=0)]
    return Price(input=input_price, output=output_price, cache_read=read)


def _find_plain_name(model: str) -> str:
    """Return a model's name as its maker writes it, without a cloud's or a gateway's additions."""
    if claude := _CLAUDE.search(model):
        return claude[0].replace(".", "-")
    return split_model_name(model)[1].rpartition("/")[2]


def _look_up(model: str, tokens: Tokens) -> PriceCalculation | None:
    """Price a request from the provider's own list, or else from the list of the model's maker."""
    import genai_prices  # imported late, because its lists take 0.1 s to load

    provider, name = split_model_name(model)
    plain = _find_plain_name(model)
    usage = genai_prices.Usage(
        input_tokens=tokens.prompt_tokens,
        output_tokens=tokens.output_tokens,
        cache_read_tokens=tokens.cache_read_tokens,
        cache_write_tokens=tokens.cache_write_tokens,
    )
    if provider.price_list:
        with suppress(LookupError):
            return genai_prices.calc_price(usage, name, provider_id=provider.price_list)
    # A tag, as in `deepseek-r1:8b`, marks a local copy, which its maker's price does not describe.
    if ":" not in plain:
        with suppress(LookupError):
            return genai_prices.calc_price(usage, plain)
    return None

"""Sets outside text apart in a prompt, so that it can never pass for Delta's own words."""

import re

from delta_core.secrecy import redacted
from delta_core.text import visible

GUTTER = "| "
_ASKING = re.compile(r"(rules to score):", re.IGNORECASE)


def fenced(tag: str, text: str) -> str:
    """Every line of `text` gets a gutter, so none of them can close the tag."""
    lines = inert(visible(text.strip("\n"))).split("\n")
    return "\n".join([f"<{tag}>", *(GUTTER + line for line in lines), f"</{tag}>"])


def inert(text: str) -> str:
    """Text without the model's credentials, and without the words that name the rules to score."""
    return _ASKING.sub(r"\1[:]", redacted(text))


def one_line(text: str) -> str:
    """A name that stays on its line, whatever it holds."""
    return visible(text).replace("\n", "␊")

"""Sets outside text apart in a prompt, so that it can never pass for Delta's own words."""

import re

from delta_core.base.secrets import redact
from delta_core.base.text import escape_controls

GUTTER = "| "
_ASKING = re.compile(r"(rules to score):", re.IGNORECASE)


def fence(tag: str, text: str) -> str:
    """Every line of `text` gets a gutter, so none of them can close the tag."""
    lines = escape_tags(escape_controls(text.strip("\n"))).split("\n")
    return "\n".join([f"<{tag}>", *(GUTTER + line for line in lines), f"</{tag}>"])


def escape_tags(text: str) -> str:
    """Text without the model's credentials, and without the words that name the rules to score."""
    return _ASKING.sub(r"\1[:]", redact(text))


def one_line(text: str) -> str:
    """A name that stays on its line, whatever it holds."""
    return escape_controls(text).replace("\n", "␊")

"""Sets outside text apart in a prompt, so that it can never pass for Delta's own words."""

import re

from delta_core.base.secrets import redact
from delta_core.base.text import escape_controls

GUTTER = "| "
_RULES_TO_SCORE = re.compile(r"(rules to score):", re.IGNORECASE)


def fence(tag: str, text: str) -> str:
    """Wrap text in `<tag>`, and start each line with `GUTTER` so that none can close the tag."""
    lines = mask_for_prompt(escape_controls(text.strip("\n"))).split("\n")
    return "\n".join([f"<{tag}>", *(GUTTER + line for line in lines), f"</{tag}>"])


def mask_for_prompt(text: str) -> str:
    """Mask the model's credentials, and defuse the phrase "rules to score:".

    Delta uses that phrase to name the rules that a request is about, so outside text must not
    contain it.
    """
    return _RULES_TO_SCORE.sub(r"\1[:]", redact(text))


def one_line(text: str) -> str:
    """Escape line breaks and control characters, so that a name cannot add lines to a prompt."""
    return escape_controls(text).replace("\n", "␊")


def flatten(text: str) -> str:
    """Escape control characters, and turn each run of spaces or line breaks into one space."""
    return " ".join(escape_controls(text).split())

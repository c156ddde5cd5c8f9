"""What a model request was for, and how many tokens it used."""

from typing import Literal

from delta_core.base.record import Record

ModelStage = Literal[
    "triage", "answer", "plan", "plan-review", "infer", "execute", "readiness", "work-review",
    "compact", "suggest", "adopt",
]  # fmt: skip
CHARACTERS_PER_TOKEN = 3.5
"""For estimates, where no model has counted the tokens."""


class Tokens(Record):
    """The tokens of one model request."""

    input_tokens: int = 0
    """Input that was neither read from the cache nor written to it."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

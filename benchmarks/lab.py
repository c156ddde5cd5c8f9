"""What one benchmark runs with: a scratch folder, its sizes and the loopback API."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.scratch_home import use_scratch_home
from tests.support.api import KEY, FakeApi

ROOT = Path(__file__).parent.parent
DELTA = str(Path(sys.executable).with_name("delta"))
SESSIONS = str(Path(sys.executable).with_name("delta-sessions"))
_STREAMED_CHARACTERS = 12


@dataclass(frozen=True)
class Sizes:
    """How much work the benchmarks do. The goals assume the defaults; tests use less."""

    rounds: int = 7
    long_rounds: int = 3
    entries: int = 10_000
    files: int = 50_000
    keys: int = 60
    steps: int = 30
    requests: int = 200
    idle_seconds: float = 10
    first_token_seconds: float = 1
    tokens_per_second: float = 80


@dataclass(frozen=True)
class Lab:
    """The scratch folder and the sizes that one benchmark runs with."""

    folder: Path
    sizes: Sizes

    @contextmanager
    def api(self, *, simulated: bool = False) -> Iterator[Any]:
        """Serve the loopback API with an empty cache. With `simulated`, it answers at a model's
        pace.
        """
        pace = (self.sizes.first_token_seconds, self.sizes.tokens_per_second)
        first, rate = pace if simulated else (0, None)
        with (
            FakeApi(first_token_seconds=first, tokens_per_second=rate) as api,
            patch.dict(os.environ, ANTHROPIC_BASE_URL=api.url),
            patch("tests.support.streaming.PIECE", _STREAMED_CHARACTERS),
        ):
            yield api
        if api.violations:
            raise RuntimeError(f"The API rejected a request: {api.violations[0]}")


@contextmanager
def open_lab(sizes: Sizes) -> Iterator[Lab]:
    """Give this process a scratch home, a dummy key and clean git settings while the block runs."""
    with use_scratch_home() as folder, patch.dict(os.environ, ANTHROPIC_API_KEY=KEY):
        yield Lab(folder, sizes)

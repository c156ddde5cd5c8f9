"""A scratch home for one benchmark, kept apart from real credentials, settings and state."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tests.support.api import KEY, FakeApi

ROOT = Path(__file__).parent.parent
DELTA = str(Path(sys.executable).with_name("delta"))
SESSIONS = str(Path(sys.executable).with_name("delta-sessions"))
# PYTHON* goes too, since an installed copy runs from compiled bytecode.
_DROPPED = ("ANTHROPIC_", "GIT_", "XDG_", "DELTA_", "TEXTUAL", "PYTHON", "NO_COLOR")
_GIT_CONFIG = "[user]\nname = Benchmark\nemail = benchmark@example.invalid\n[gc]\nauto = 0\n"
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
    with tempfile.TemporaryDirectory(prefix="delta-benchmark-") as scratch:
        folder = Path(scratch).resolve()
        (home := folder / "home").mkdir()
        (home / ".gitconfig").write_text(_GIT_CONFIG)
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_DROPPED)} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "DELTA_HOME": str(home / "delta"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
        }
        with patch.dict(os.environ, variables, clear=True):
            yield Lab(folder, sizes)

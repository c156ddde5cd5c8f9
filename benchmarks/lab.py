"""What one benchmark runs with: a scratch home and folder, its sizes and the loopback API."""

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
_STREAMED_CHARACTERS = 12
# PYTHON* goes too, since an installed copy runs from compiled bytecode.
_DROPPED_VARIABLES = (
    "ANTHROPIC_", "OPENAI_", "AWS_", "GOOGLE_", "GIT_", "XDG_", "DELTA_", "TEXTUAL", "PYTHON",
    "NO_COLOR",
)  # fmt: skip
_GIT_CONFIG = "[user]\nname = Benchmark\nemail = benchmark@example.invalid\n[gc]\nauto = 0\n"


@dataclass(frozen=True)
class Sizes:
    """How much work the benchmarks do. The goals assume the defaults; tests use less."""

    rounds: int = 7
    long_rounds: int = 3
    """The rounds of a benchmark in which each takes many seconds."""
    entries: int = 10_000
    """The messages, calls, plans and reviews of a long conversation."""
    files: int = 50_000
    hooked_files: int = 3_000
    keys: int = 60
    steps: int = 30
    """The agent's steps in a long request."""
    requests: int = 200
    commits: int = 200
    conversations: int = 1_000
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
        """Serve the loopback API with an empty cache, at a model's pace if it is `simulated`."""
        delay = self.sizes.first_token_seconds if simulated else 0
        rate = self.sizes.tokens_per_second if simulated else None
        with (
            FakeApi(first_token_seconds=delay, tokens_per_second=rate) as api,
            patch.dict(os.environ, ANTHROPIC_BASE_URL=api.url),
            patch("tests.support.streaming.PIECE", _STREAMED_CHARACTERS),
        ):
            yield api
        if api.violations:
            raise RuntimeError(f"The API rejected a request: {api.violations[0]}")


@contextmanager
def open_lab(sizes: Sizes) -> Iterator[Lab]:
    """Give this process a scratch home and a dummy key while the block runs."""
    with use_scratch_home() as folder, patch.dict(os.environ, ANTHROPIC_API_KEY=KEY):
        yield Lab(folder, sizes)


@contextmanager
def use_scratch_home() -> Iterator[Path]:
    """Keep this process from real credentials, settings and state, and yield a scratch folder."""
    with tempfile.TemporaryDirectory(prefix="delta-benchmark-") as scratch:
        folder = Path(scratch).resolve()
        home = folder / "home"
        home.mkdir()
        (home / ".gitconfig").write_text(_GIT_CONFIG)
        kept = [name for name in os.environ if not name.startswith(_DROPPED_VARIABLES)]
        variables = {name: os.environ[name] for name in kept} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "DELTA_HOME": str(home / "delta"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
        }
        with patch.dict(os.environ, variables, clear=True):
            yield folder

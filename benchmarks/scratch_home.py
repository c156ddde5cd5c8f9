"""A scratch home that keeps a run apart from real credentials, settings and state."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

# PYTHON* goes too, since an installed copy runs from compiled bytecode.
_DROPPED = (
    "ANTHROPIC_",
    "OPENAI_",
    "AWS_",
    "GOOGLE_",
    "GIT_",
    "XDG_",
    "DELTA_",
    "TEXTUAL",
    "PYTHON",
    "NO_COLOR",
)
_GIT_CONFIG = "[user]\nname = Benchmark\nemail = benchmark@example.invalid\n[gc]\nauto = 0\n"


@contextmanager
def use_scratch_home() -> Iterator[Path]:
    """Give this process a scratch home and clean git settings, and yield a scratch folder."""
    with tempfile.TemporaryDirectory(prefix="delta-benchmark-") as scratch:
        folder = Path(scratch).resolve()
        (home := folder / "home").mkdir()
        (home / ".gitconfig").write_text(_GIT_CONFIG)
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_DROPPED)} | {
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

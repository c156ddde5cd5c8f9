"""Programs on PATH for the hooks under test."""

import os
import shlex
import sys
from pathlib import Path

import delta_tui


def write_script(path, body, shebang="#!/bin/sh"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{shebang}\n{body}\n")
    path.chmod(0o755)
    return path


def put_delta_on_path(folder, monkeypatch, body=None):
    """Make `delta-agent` run `body`. None means that it runs the Delta under test."""
    source = shlex.quote(str(Path(delta_tui.__file__).parent.parent))
    real = f'PYTHONPATH={source} exec {shlex.quote(sys.executable)} -P -m delta_tui "$@"'
    write_script(folder / "delta-agent", body or real)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

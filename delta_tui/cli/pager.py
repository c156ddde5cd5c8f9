"""Runs the unrelated diff pager that is also called `delta`, when git calls Delta in its place."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator

# This variable lists the programs tried so far. A wrapper script on PATH can lead back to Delta,
# which would otherwise start that wrapper again for ever.
_TRIED = "DELTA_HANDED_OVER"
_LAUNCHER_BYTES = 4096
_CHUNK_BYTES = 65536


def run_pager(argv: list[str]) -> int:
    """Run the other `delta` on PATH with `argv`. If there is none, copy the input to the output."""
    tried = list(filter(None, os.environ.get(_TRIED, "").split(os.pathsep)))
    for program in _find_pagers(tried):
        try:
            pager = subprocess.Popen(
                [program, *argv], env={**os.environ, _TRIED: os.pathsep.join([*tried, program])}
            )
        except OSError:
            continue
        return _wait(pager)
    while chunk := os.read(sys.stdin.fileno(), _CHUNK_BYTES):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
    return 0


def _find_pagers(tried: list[str]) -> Iterator[str]:
    # A relative entry would run whatever the current repository calls `delta`.
    for folder in filter(os.path.isabs, os.get_exec_path()):
        program = os.path.join(folder, "delta")
        runnable = os.path.isfile(program) and os.access(program, os.X_OK)
        if runnable and program not in tried and not _is_delta_launcher(program):
            yield program


def _is_delta_launcher(program: str) -> bool:
    try:
        with open(program, "rb") as file:
            start = file.read(_LAUNCHER_BYTES)
    except OSError:
        return False
    return start.startswith(b"#!") and b"delta_tui" in start


def _wait(pager: subprocess.Popen[bytes]) -> int:
    # Ctrl+C is the pager's: in `less` it only stops a search.
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        code = pager.wait()
    finally:
        signal.signal(signal.SIGINT, usual)
    return code if code >= 0 else 128 - code

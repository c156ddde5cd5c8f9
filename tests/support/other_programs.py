"""What the tests of programs that others wrote have in common."""

import os
import shutil
import subprocess

import pytest

from tests.support.api import FakeApi


class OtherAgentsApi(FakeApi):
    """Answers another program, whose requests carry no stage and follow its own habits."""

    def _refusal(self, seen):
        return None


def find_program(name):
    """The program's path. Skips the test if it is not on PATH."""
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def keep_offline(url, monkeypatch):
    """Programs see none of the user's variables, and stray requests meet our server at `url`."""
    kept = ("PATH", "HOME", "GIT_CONFIG_NOSYSTEM", "PYTEST_CURRENT_TEST")
    for name in list(os.environ):
        if name not in kept and not name.startswith(("ANTHROPIC_", "DELTA_")):
            monkeypatch.delenv(name)
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "npm_config_registry"):
        monkeypatch.setenv(name, url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")


def run_program(work_dir, *command):
    """Run an agent to its end. Its stdin is closed, since some wait for an open one to end."""
    return subprocess.run(
        command, cwd=work_dir, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=400
    )

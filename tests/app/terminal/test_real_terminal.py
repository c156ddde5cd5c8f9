"""The real command in a real terminal."""

import io
import os
import re
import signal
import subprocess
import sys

import pexpect
import pytest

from delta_tui.cli.main import main

LEFT_THE_SCREEN = "\x1b[?1049l"
CRASHING = """
import sys
from delta_tui.cli.main import main
from delta_tui.screens.main import MainScreen

def crash(self):
    local = "a secret" + " value"
    raise RuntimeError("boom")

MainScreen.action_zoom = crash
sys.exit(main())
"""


@pytest.fixture
def start(repo):
    started = []

    def start(program=("-m", "delta_tui"), **env):
        env = {**os.environ, "TERM": "xterm-256color", **env}
        arguments = [*program, "tui", "-w", str(repo.path)]
        app = pexpect.spawn(sys.executable, arguments, env=env, encoding="utf-8", timeout=60)
        app.logfile_read = io.StringIO()
        started.append(app)
        app.expect("3 rules")
        return app

    yield start
    for app in started:
        app.close(force=True)


def ending(app):
    app.expect(pexpect.EOF)
    restored = app.getecho() if sys.platform == "linux" else True
    app.close()
    assert restored
    return app.exitstatus, app.before.rpartition(LEFT_THE_SCREEN)[2]


def test_without_a_terminal_it_points_to_run(capsys):
    assert main(["tui"]) == 2
    assert "delta run" in capsys.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_the_terminal_and_ends_the_shell(start, repo, number):
    app = start()
    app.send("!sleep 100 & echo $! > pid; echo re''ady; wait\r")
    app.expect("ready")
    app.kill(number)
    assert ending(app)[0] == 128 + number
    assert LEFT_THE_SCREEN in app.logfile_read.getvalue()
    listing = ["ps", "-o", "stat=", "-p", repo.read("pid").strip()]
    assert subprocess.run(listing, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z")


def test_a_crash_is_one_line_without_locals(start):
    app = start(("-c", CRASHING))
    app.sendcontrol("o")
    code, said = ending(app)
    assert code == 4
    assert "delta: Unexpected RuntimeError: boom." in said
    assert not re.search("a secret value|Traceback", app.logfile_read.getvalue())


def test_the_editor_fills_the_prompt_and_no_color_is_obeyed(start):
    app = start(EDITOR="sh -c 'echo from-the-editor > \"$0\"'", VISUAL="", NO_COLOR="1")
    app.sendcontrol("g")
    app.expect("from-the-editor")
    app.sendcontrol("q")
    assert ending(app)[0] == 0
    assert not re.search(r"\x1b\[(\d+;)*([34][0-8]|9[0-7])[;m]", app.logfile_read.getvalue())


def test_the_first_frame_needs_none_of_the_heavy_libraries():
    code = "import sys, delta_tui.cli.tui, delta_tui.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"pydantic", "markdown_it", "anthropic", "yaml", "git", "pygments"}
    heavy |= {"delta_core.conversation.flow", "delta_core.base.git"}
    assert heavy & set(loaded.stdout.split()) == set()

"""The resident process: it answers as the hook's own process would, and may die at any moment."""

import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import delta_core
from delta_core.base.storage import state_dir
from delta_core.hosts.hooks.resident import client
from delta_core.shell.sessions.process_tree import processes
from tests.hosts.hooks.agent import BAD, GOOD, Claude, judge_by_content
from tests.support.api import KEY
from tests.support.replies import hang
from tests.support.resident import connect_to_resident, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# It reports on stderr whether the hook's own process handled the event.
HOOK = (
    "import sys; from delta_tui.cli.main import main; main(['hook', 'claude']);"
    "print('delta_core.hosts.hooks.entry' in sys.modules, file=sys.stderr)"
)


class SeparateClaude(Claude):
    """Fires each hook as a process. `was_served` says that the resident process took the last."""

    was_served = False

    def start(self, event, *, wrapper=(), umask=-1, **fields):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        hook = subprocess.Popen([*wrapper, sys.executable, "-c", HOOK], umask=umask, **pipes)
        hook.stdin.write(json.dumps(self.make_payload(event, **fields)).encode())
        hook.stdin.close()
        hook.stdin = None
        return hook

    def finish(self, hook):
        # This returns only once no process holds the pipes.
        printed, handled_itself = hook.communicate(timeout=200)
        self.was_served = not json.loads(handled_itself.lower())
        return json.loads(printed or "{}")

    def fire(self, event, **fields):
        return self.finish(self.start(event, **fields))

    def fire_nothing(self, **options):
        """Fires an event that is none of Delta's business. Returns `was_served`."""
        assert self.fire("Notification", **options) == {}
        return self.was_served


def list_live(parent=None):
    return [process.pid for process in processes() if parent in (None, process.parent)]


def find_resident():
    with wait_for(connect_to_resident) as connection:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return struct.unpack("3i", credentials)[0]


@pytest.fixture
def claude(repo, monkeypatch):
    monkeypatch.delenv("DELTA_RESIDENT")
    # The path is too long for a socket's address.
    monkeypatch.setenv("DELTA_HOME", f"{os.environ['DELTA_HOME']}/{'long' * 30}")
    yield SeparateClaude(repo)
    shutil.rmtree(state_dir(), ignore_errors=True)


@pytest.fixture
def start_resident(claude):
    """Starts it with a hook, and checks at the end that it goes when its state folder does."""
    started = []

    def start():
        assert not claude.fire_nothing()
        started.append(find_resident())
        return started[-1]

    yield start
    shutil.rmtree(state_dir())
    wait_for(lambda: not set(started) & set(list_live()))


def test_it_serves_each_caller_with_that_callers_own_variables(
    claude, repo, reviewer, start_resident, monkeypatch, tmp_path
):
    resident = start_resident()
    assert KEY.encode() not in Path(f"/proc/{resident}/environ").read_bytes()
    [address] = Path(client.locate_folder()).glob("????????")
    assert (address.stat().st_mode & 0o777, address.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    check = f"checks: [{{rule: '2.1', run: 'echo $COLOUR $(umask) > {tmp_path}/seen'}}]"
    (state_dir() / "config.yaml").write_text(check)

    claude.prompt()
    claude.write("total.py", BAD)
    monkeypatch.setenv("COLOUR", "red")
    assert claude.stop(umask=0o027)["decision"] == "block" and claude.was_served
    assert (tmp_path / "seen").read_text() == "red 0027\n"

    claude.write("total.py", GOOD)
    monkeypatch.delenv("COLOUR")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "unreviewed" in claude.stop(again=True, umask=0o002)["systemMessage"]
    assert claude.was_served and (tmp_path / "seen").read_text() == "0002\n"

    monkeypatch.setenv("DELTA_RESIDENT", "0")
    assert not claude.fire_nothing()


def test_killing_it_or_the_hook_loses_nothing_and_passes_nothing(claude, api, start_resident):
    api.on("work-review", hang(), hang())
    api.always("work-review", judge_by_content)
    resident = start_resident()
    claude.prompt()
    claude.write("total.py", BAD)

    hook = claude.start("Stop")
    wait_for(lambda: len(api.seen()) == 1)
    hook.kill()
    hook.communicate()
    wait_for(lambda: not list_live(parent=resident), seconds=30)

    hook = claude.start("Stop")
    wait_for(lambda: len(api.seen()) == 2)
    for pid in (*list_live(parent=resident), resident):
        os.kill(pid, signal.SIGKILL)
    assert claude.finish(hook)["decision"] == "block" and not claude.was_served

    assert start_resident() != resident and claude.fire_nothing()


def test_it_is_passed_over_when_unfit_and_ends_on_an_upgrade(
    claude, start_resident, monkeypatch, tmp_path
):
    for package in ("delta_core", "delta_tui"):
        shutil.copytree(Path(delta_core.__file__).parents[1] / package, tmp_path / "copy" / package)
    monkeypatch.chdir(tmp_path / "copy")
    resident = start_resident()

    os.kill(resident, signal.SIGSTOP)
    assert not claude.fire_nothing()
    os.kill(resident, signal.SIGCONT)
    os.chmod(client.locate_folder(), 0o777)
    assert not claude.fire_nothing()
    os.chmod(client.locate_folder(), 0o700)
    assert claude.fire_nothing()

    Path("delta_core/__init__.py").write_text('__version__ = "9.0.0"\n')
    wait_for(lambda: resident not in list_live())


@pytest.mark.skipif(not shutil.which("setpriv"), reason="setpriv is not on PATH")
def test_it_serves_no_caller_that_is_confined_otherwise(start_resident):
    start_resident()
    probe = "from tests.support.resident import *; print(bool(connect_to_resident()))"
    for wrapper, is_served in (([], b"True\n"), (["setpriv", "--no-new-privs"], b"False\n")):
        assert subprocess.check_output([*wrapper, sys.executable, "-c", probe]) == is_served


def test_it_ends_when_idle(tmp_path):
    script = (
        "import socket, sys; from delta_core.hosts.hooks.resident import server;"
        "listener = socket.socket(socket.AF_UNIX); listener.bind('socket');"
        "server.IDLE_SECONDS = 0; server.serve('socket', listener, 0)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=200)
    assert not (tmp_path / "socket").exists()


@pytest.mark.parametrize("variable", ["DELTA_HOME", "XDG_STATE_HOME", "HOME"])
def test_the_socket_is_in_the_state_folder(variable, monkeypatch, tmp_path):
    monkeypatch.delenv("DELTA_HOME")
    monkeypatch.setenv(variable, str(tmp_path))
    assert Path(client.locate_folder()) == state_dir() / "resident"


def test_the_hooks_own_process_imports_almost_nothing():
    probe = "import sys, delta_tui.cli.main, delta_tui.cli.hook; print(*sys.modules)"
    root = Path(delta_core.__file__).parents[1]
    loaded = subprocess.check_output([sys.executable, "-S", "-c", probe], cwd=root, text=True)
    assert not {"re", "json", "typing", "pathlib", "socket", "enum"} & set(loaded.split())

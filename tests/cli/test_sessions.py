import io
import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from delta_core.shell.sessions.daemon import store
from delta_tui.cli.sessions import main
from tests.shell.sessions.watching import alive, eventually

PROGRAM = "import sys; from delta_tui.cli.sessions import main; code = main()"


@pytest.fixture
def cli(repo, monkeypatch, capsysbinary):
    def run(*argv, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        code = main(list(argv))
        out, err = capsysbinary.readouterr()
        parsed = json.loads(out) if out and "--raw" not in argv else None
        return SimpleNamespace(code=code, out=out, err=err.decode(), json=parsed)

    monkeypatch.chdir(repo.path)
    yield run
    for folder in repo.path.glob("**/.sessions"):
        for session in store.list_sessions(str(folder)):
            store.end(str(folder), session["session_id"])


def test_a_session_from_start_to_cleanup(cli, repo, monkeypatch):
    monkeypatch.setenv("INHERITED", "never-on-disk")
    started = cli("start").json
    name, root = started["session_id"], str(repo.path.resolve())
    assert started == {"session_id": name, "command": "bash", "work_dir": root, "status": "active"}

    job = cli("exec", name, stdin="mkdir sub; cd sub; a=(x y); sleep 100 & echo $!\n").json
    second = cli("exec", name, stdin="echo ${a[1]} $INHERITED; echo é >&2; (exit 3)")
    assert second.code == 3 and isinstance(second.json.pop("execution_time_ms"), int)
    assert second.json == {"stdout": "y never-on-disk\n", "stderr": "é\n", "exit_code": 3}

    home = repo.path / ".sessions" / name
    assert json.loads((home / "state.json").read_text()) == {
        "version": 1,
        "work_dir": f"{root}/sub",
    }
    history = [json.loads(line) for line in (home / "history.log").read_text().splitlines()]
    assert [entry["exit_code"] for entry in history] == [0, 3]
    assert history[0]["command"].endswith("echo $!") and history[0]["timestamp"]
    assert not any(p.stat().st_mode & 0o077 for p in (home.parent, home, *home.iterdir()))
    assert not any(b"never-on-disk" in p.read_bytes() for p in home.iterdir() if p.is_file())
    assert repo.git("status", "--porcelain") == ""
    [listed] = cli("list").json
    assert (listed["status"], listed["execution_count"]) == ("active", 2)
    assert listed["created_at"] <= listed["last_executed_at"]
    assert cli("cleanup").json == {"removed": []}

    assert cli("end", name).json == {"status": "terminated", "session_id": name}
    assert not alive(job["stdout"])
    assert "Session not found" in cli("exec", name, stdin="true").err
    assert cli("list").json[0]["status"] == "terminated"
    assert cli("cleanup").json == {"removed": [name]} and not home.exists()


def test_raw_output_timeouts_and_empty_commands(cli):
    name = cli("start").json["session_id"]
    raw = cli("exec", "--raw", name, stdin="kept=1; printf 'a\\377'; printf b >&2")
    assert (raw.out, raw.err) == (b"a\xff", "b")
    late = cli("exec", name, "--timeout=0.2", stdin="echo so far; sleep 100")
    assert (late.code, late.json["stdout"], late.json["timed_out"]) == (124, "so far\n", True)
    assert cli("exec", name, stdin="echo $kept").json["stdout"] == "1\n"
    empty = cli("exec", name, stdin=" \n")
    assert empty.code == 2 and "No command provided" in empty.err


def test_python_in_a_deep_folder(cli, repo, monkeypatch):
    deep = repo.path / ("d" * 100) / ("e" * 100)
    deep.mkdir(parents=True)
    monkeypatch.chdir(deep)
    where = ("--sessions-dir", str(deep / ".sessions"))
    name = cli(*where, "start", "python3").json["session_id"]
    failed = cli("exec", name, *where, stdin="x = 2\n1 / 0")
    assert failed.code == 1 and "ZeroDivisionError" in failed.json["stderr"]
    assert cli("exec", name, stdin="x * 21").json["stdout"] == "42\n"


def test_killed_and_idle_sessions_are_dead_and_leave_nothing(cli, repo):
    name = cli("start").json["session_id"]
    cli("start", "--idle-timeout", "0.3")
    job = cli("exec", name, stdin="sleep 100 & echo $!").json["stdout"]
    os.kill(json.loads(repo.read(f".sessions/{name}/metadata.json"))["pid"], signal.SIGKILL)
    assert eventually(lambda: [each["status"] for each in cli("list").json] == ["dead", "dead"])
    assert eventually(lambda: not alive(job))
    assert len(cli("cleanup").json["removed"]) == 2


def test_interrupting_the_client_interrupts_the_command(cli, repo):
    name = cli("start").json["session_id"]
    argv = [sys.executable, "-c", PROGRAM, "exec", name]
    with subprocess.Popen(argv, stdin=subprocess.PIPE) as client:
        client.stdin.write(b"kept=1; touch began; sleep 100")
        client.stdin.close()
        assert eventually(lambda: repo.has("began"))
        client.kill()
    assert cli("exec", name, stdin="echo $kept").json["stdout"] == "1\n"


def test_exec_imports_nothing_heavy(cli):
    name = cli("start").json["session_id"]
    probe = f"import sys; before = set(sys.modules); {PROGRAM}; print(*set(sys.modules) - before)"
    argv = [sys.executable, "-c", probe, "exec", name, "--raw"]
    loaded = set(subprocess.run(argv, input="true", capture_output=True, text=True).stdout.split())
    assert "delta_core.shell.sessions.daemon.client" in loaded
    assert not loaded & {"asyncio", "argparse", "json", "pydantic", "socket", "pathlib", "typing"}


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["exec", "sess_0"], "Session not found"),
        (["end", ".."], "Session not found"),
        (["end", "sess_a/../.."], "Session not found"),
        (["exec", "sess_0", "ls"], "No command provided"),
        (["exec"], "needs a session id"),
        (["start", "ruby"], "Unsupported program: ruby"),
        (["start", "/nowhere/bash"], "Cannot find /nowhere/bash"),
        (["exec", "sess_0", "--timeout", "nan"], "--timeout cannot be nan"),
        (["start", "--sessions-dir", "app.py"], "Cannot create"),
        (["list", "--what"], "Unknown option"),
        ([], "--help"),
    ],
)
def test_mistakes_are_named(cli, argv, said):
    result = cli(*argv, stdin="true")
    assert (result.code, result.out) == (2, b"") and said in result.err
    assert cli("list").json == []


def test_the_users_own_folders_are_left_alone(cli, repo):
    repo.write("kept/sess_notes/file", "mine")
    name = cli("start", "--sessions-dir", "kept").json["session_id"]
    cli("end", name, "--sessions-dir", "kept")
    assert repo.git("status", "--porcelain", "-uall") == "?? kept/sess_notes/file"
    assert cli("cleanup", "--sessions-dir", "kept").json == {"removed": [name]}
    assert repo.read("kept/sess_notes/file") == "mine"

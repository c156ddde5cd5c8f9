"""Timeouts, interrupts, and Delta's own death."""

import asyncio
import subprocess
import sys

import pytest

from delta_core.shell.sessions import interpreter, process_tree
from tests.shell.sessions.watching import alive, eventually, interrupted


@pytest.mark.parametrize(
    "endless",
    [
        "sleep 100",
        "while :; do :; done",
        "f() { local kept=no; while :; do sleep 100; touch after; done; }; f",
        "echo 'until false; do :; done' >script; . ./script",
        "sleep 100 | (cat; sleep 100)",
        "x=$(sleep 100)",
        "wait",
        "mkfifo pipe; read <>pipe",
        "set -e; f() { sleep 100; }; f",
        "trap '' INT; set -o posix; sleep 100",
        "kill -STOP $$",
        "yes >/dev/null",
    ],
)
async def test_a_timeout_keeps_state_and_earlier_jobs(sh, work, endless):
    jobs = (await sh("kept=yes; sleep 100 & echo $!; (sleep 100 & echo $!)")).stdout.split()
    result = await sh(f"echo so far; {endless}; touch after", timeout=0.15)
    assert (result.stdout, result.exit_code, result.timed_out) == ("so far\n", 124, True)
    assert "Timed out after 0.15 s" in result.for_model()
    assert (await sh("echo $kept")).stdout == "yes\n"
    assert all(map(alive, jobs)) and not (work / "after").exists()


@pytest.mark.parametrize("has_proc", [process_tree.HAS_PROC, False], ids=["native", "ps"])
async def test_an_interrupt_ends_the_commands_own_processes(sh, monkeypatch, has_proc):
    monkeypatch.setattr(process_tree, "HAS_PROC", has_proc)
    earlier = (await sh("sleep 100 & echo $!")).stdout
    command = "kept=yes; sleep 100 & echo $!; (sleep 100 & echo $!); echo ready; sleep 100"
    pids = (await interrupted(sh, command)).partition("ready")[0].split()
    assert len(pids) == 2 and not any(map(alive, pids)) and alive(earlier)
    assert (await sh("echo $kept")).stdout == "yes\n"


async def test_what_ignores_the_request_to_end_is_killed(sh, monkeypatch):
    monkeypatch.setattr(process_tree, "GRACE_SECONDS", 0.2)
    output = await interrupted(sh, "sh -c 'trap \"\" TERM; echo $$ ready; exec sleep 100'")
    assert not alive(output.split()[0])


async def test_a_shell_that_never_comes_back_is_replaced(sh, monkeypatch):
    monkeypatch.setattr(interpreter, "_ABORT_SECONDS", 0.2)
    await sh("export KEPT=1")
    await interrupted(sh, "trap '' URG; echo ready; while :; do :; done")
    assert (await sh("echo $KEPT")).stdout == "1\n"


async def test_ending_a_session_ends_its_running_command(sh, sessions):
    started = asyncio.Event()
    running = asyncio.ensure_future(sh("echo; sleep 100", on_output=lambda _: started.set()))
    await started.wait()
    await sessions.close()
    result = await running
    assert result.exit_code != 0 and not result.timed_out


HOST = """
import asyncio, pathlib
from delta_core.shell.sessions.session import ShellSession
session = ShellSession("bash", pathlib.Path(), pathlib.Path())
show = lambda text: print(text, end="", flush=True)
asyncio.run(session.execute("sleep 100 & echo $$ $!; while :; do :; done", 100, show))
"""


def test_nothing_outlives_a_killed_delta(work):
    with subprocess.Popen([sys.executable, "-c", HOST], cwd=work, stdout=subprocess.PIPE) as host:
        pids = host.stdout.readline().split()
        running = [alive(pid) for pid in pids]
        host.kill()
    assert running == [True, True]
    assert eventually(lambda: not any(map(alive, pids)))

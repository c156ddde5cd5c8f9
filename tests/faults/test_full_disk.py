"""A disk that is really full. Needs the right to mount a tmpfs."""

import contextlib
import os
import subprocess

import pytest

from tests.faults.harness.fault_run import FaultRun
from tests.faults.harness.models import ScriptedModels
from tests.faults.harness.work import ANCHOR, VIOLATION, ScriptedCall, shell
from tests.support.journals import read_journal

pytestmark = pytest.mark.outside
PAGE = os.sysconf("SC_PAGE_SIZE")


@pytest.fixture
def mount():
    mounted = []

    def mount(folder):
        folder.mkdir()
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]).returncode:
            pytest.skip("mounting is not permitted")
        mounted.append(folder)

    yield mount
    for folder in mounted:
        subprocess.run(["umount", folder], check=True)


@contextlib.contextmanager
def full(folder, free_pages=0):
    ballast = folder / "ballast"
    ballast.write_bytes(bytes((os.statvfs(folder).f_bfree - free_pages) * PAGE))
    yield
    ballast.unlink()


def output_of(outcome):
    events = [event for event in outcome.events if event["type"] in ("result", "tool_finished")]
    return "\n".join([outcome.text, *(e.get("text") or e.get("output", "") for e in events)])


@pytest.mark.parametrize("free_pages", range(12))
def test_the_state_folder_fills_up(fork_server, tmp_path, mount, free_pages):
    mount(tmp_path / "state")
    fault_run = FaultRun(fork_server, tmp_path, "full")
    assert (
        fault_run.request(ScriptedModels([shell("first", "touch first.py")])).status == "approved"
    )
    steps = [shell("second", f"echo {VIOLATION}_a > bad.py"), shell("third", "seq 999 > third.py")]
    with full(fault_run.project.state, free_pages):
        outcome = fault_run.request(ScriptedModels(steps))
    assert outcome.exit_code == 4
    assert "No space left on device" in output_of(outcome) and "Unexpected" not in output_of(
        outcome
    )
    [stored] = fault_run.project.state.glob("projects/*/conversations/*.jsonl")
    assert stored.read_bytes().endswith(b"\n") and not read_journal(stored).damaged
    assert not list(fault_run.project.state.rglob("*.tmp"))
    # A Delta that cannot even open says so without a result, which the checks count as a failure.
    fault_run.tally.findings[:] = [f for f in fault_run.tally.findings if "No space" not in f[1]]
    fault_run.resume_all()
    assert fault_run.tally.findings == []


def test_the_workspace_fills_up(fork_server, tmp_path, mount):
    mount(tmp_path / "project")
    fault_run = FaultRun(fork_server, tmp_path, "full")
    root, long = fault_run.project.root, "x = 1\n" * PAGE
    before, names = (root / "shared.py").read_text(), set(os.listdir(root))
    steps = [
        ScriptedCall(
            "one-", "edit_file", {"path": "shared.py", "old": ANCHOR, "new": f"# one-\n{long}"}
        ),
        ScriptedCall("two-", "write_file", {"path": "new.py", "content": f"# two-\n{long}"}),
    ]
    with full(root / ".git", free_pages=1):
        outcome = fault_run.request(ScriptedModels(steps))
    assert "Cannot write shared.py: No space left on device" in output_of(outcome)
    assert "Cannot write new.py: No space left on device" in output_of(outcome)
    assert outcome.status == "answered"
    assert ((root / "shared.py").read_text(), set(os.listdir(root))) == (before, names)

    assert (
        fault_run.request(ScriptedModels([shell("grow", "echo a >> shared.py")])).status
        == "approved"
    )
    with full(root / ".git"):
        assert "shared.py (No space left on device)" in fault_run.undo().text
    assert ((root / "shared.py").read_text(), set(os.listdir(root))) == (f"{before}a\n", names)
    fault_run.tally.findings[:] = [f for f in fault_run.tally.findings if "No space" not in f[1]]
    fault_run.undo()
    assert (root / "shared.py").read_text() == before
    fault_run.resume_all()
    assert fault_run.tally.findings == []

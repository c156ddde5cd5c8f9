"""A disk that is really full. Needs the right to mount a tmpfs."""

import contextlib
import os
import subprocess

import pytest

from benchmarks.faults.episode import Episode
from benchmarks.faults.models import Models
from benchmarks.faults.work import ANCHOR, VIOLATION, Step, shell
from delta_core.journal import journal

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


def said(ending):
    events = [event for event in ending.events if event["type"] in ("result", "tool_finished")]
    return "\n".join([ending.text, *(e.get("text") or e.get("output", "") for e in events)])


@pytest.mark.parametrize("free_pages", range(12))
def test_the_state_folder_fills_up(nursery, tmp_path, mount, free_pages):
    mount(tmp_path / "state")
    episode = Episode(nursery, tmp_path, "full")
    assert episode.request(Models([shell("first", "touch first.py")])).status == "approved"
    steps = [shell("second", f"echo {VIOLATION}_a > bad.py"), shell("third", "seq 999 > third.py")]
    with full(episode.project.state, free_pages):
        ending = episode.request(Models(steps))
    assert ending.exit_code == 4
    assert "No space left on device" in said(ending) and "Unexpected" not in said(ending)
    [stored] = episode.project.state.glob("projects/*/conversations/*.jsonl")
    assert stored.read_bytes().endswith(b"\n") and not journal.read(stored).damaged
    assert not list(episode.project.state.rglob("*.tmp"))
    # A Delta that cannot even open says so without a result, which the oracles count as harm.
    episode.tally.findings[:] = [f for f in episode.tally.findings if "No space" not in f[1]]
    episode.resume_all()
    assert episode.tally.findings == []


def test_the_workspace_fills_up(nursery, tmp_path, mount):
    mount(tmp_path / "project")
    episode = Episode(nursery, tmp_path, "full")
    root, long = episode.project.root, "x = 1\n" * PAGE
    before, names = (root / "shared.py").read_text(), set(os.listdir(root))
    steps = [
        Step("one-", "edit_file", {"path": "shared.py", "old": ANCHOR, "new": f"# one-\n{long}"}),
        Step("two-", "write_file", {"path": "new.py", "content": f"# two-\n{long}"}),
    ]
    with full(root / ".git", free_pages=1):
        ending = episode.request(Models(steps))
    assert "Cannot write shared.py: No space left on device" in said(ending)
    assert "Cannot write new.py: No space left on device" in said(ending)
    assert ending.status == "answered"
    assert ((root / "shared.py").read_text(), set(os.listdir(root))) == (before, names)

    assert episode.request(Models([shell("grow", "echo a >> shared.py")])).status == "approved"
    with full(root / ".git"):
        assert "shared.py (No space left on device)" in episode.undo().text
    assert ((root / "shared.py").read_text(), set(os.listdir(root))) == (f"{before}a\n", names)
    episode.tally.findings[:] = [f for f in episode.tally.findings if "No space" not in f[1]]
    episode.undo()
    assert (root / "shared.py").read_text() == before
    episode.resume_all()
    assert episode.tally.findings == []

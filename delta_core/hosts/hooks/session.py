"""What Delta remembers from one hook to the next: each session's state, and when hooks fired."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from delta_core.base.storage import (
    private_dir,
    project_dir,
    project_root,
    read_state,
    report_write_errors,
    state_dir,
    write_atomically,
    write_state,
)
from delta_core.errors import DeltaError, UsageError
from delta_core.hosts.hooks import spool
from delta_core.hosts.hooks.dialect import HookEvent

STATE_FILE = "session.json"
_POLL_SECONDS = 0.02


class OutOfTime(DeltaError):
    """A hook could not finish within the time that the agent allows it."""


@dataclass
class Session:
    """One session of a hooked agent. Anyone may read it; change it only while holding its `lock`.

    Creating one loads whatever is stored in its `folder`.
    """

    root: Path
    folder: Path
    agent: str = ""
    conversation_id: str = ""
    """Empty until the session's journal has been opened."""
    working: bool = False
    """A turn has begun, and Delta has not let the agent stop."""
    ended: bool = False
    """The agent has said that the session is over."""
    missed_start: bool = False
    """The agent was at work before its first hook fired."""
    unfollowed: bool = False
    """A change could not be begun, and the agent went on working all the same."""
    feedback: str = ""
    """A digest of the text that last blocked a stop. Some agents send it back as a prompt."""
    prompt: str = ""
    """A digest of the latest prompt, by which a hook that fires twice is recognised."""
    prompt_id: str = ""
    """The id that the agent gave its latest prompt, if any."""
    program: list[float] = field(default_factory=list)
    """The id and the start time of the agent's process, if they are known."""
    calls_hooks_directly: bool = False
    """The agent's process runs the hook's command in one shell, with no script between."""
    knows_settings: bool = False
    """The next three fields have been copied from the settings, for hooks that read none."""
    publishing: list[str] = field(default_factory=list)
    """The commands that `permissions.publishing` adds to those that are known to publish."""
    forbidden_commands: list[str] = field(default_factory=list)
    """The patterns of the `forbid_command` checks."""
    checks_edits: bool = False
    """The project has checks that can judge an edit at once."""
    rounds: dict[str, Any] = field(default_factory=dict)
    """The running request's `FailedRounds`."""
    last_stop: dict[str, Any] = field(default_factory=dict)
    """The last stop that was reviewed, for a hook that fires twice."""
    work_at_prompt: str = ""
    """The digest of the pending change when the user last sent a prompt."""
    rules_given: str = ""
    """A digest of the rules that the agent was last handed."""
    override: str = ""
    """The tree of the files that the user allowed to be published unreviewed."""
    override_used: bool = False
    """A command has published under the override, which therefore ends with this turn."""

    def __post_init__(self) -> None:
        self.reload()

    def reload(self) -> None:
        """Reads the stored fields again, which another hook may have changed."""
        # The journal holds the change, so a damaged file costs only these fields.
        with suppress(UsageError):
            for name, value in read_state(self.folder / STATE_FILE).items():
                if name in self._list_stored_fields():
                    setattr(self, name, value)

    def save(self) -> None:
        """Stores the fields for the session's later hooks."""
        stored = {name: getattr(self, name) for name in self._list_stored_fields()}
        write_state(self.folder / STATE_FILE, stored)

    def _list_stored_fields(self) -> list[str]:
        return [name for name in vars(self) if name not in ("root", "folder")]

    @property
    def journal(self) -> Path:
        """The file that holds the session's conversation."""
        return self.folder.parents[2] / "conversations" / f"{self.conversation_id}.jsonl"

    @property
    def verdicts(self) -> Path:
        """The file that holds the running review's verdicts, for whoever watches."""
        return self.folder / "verdicts.jsonl"

    def read_activity_time(self) -> float:
        """The Unix time at which a hook last stored anything for this session."""
        times = [0.0]
        for name in (STATE_FILE, spool.NAME):
            with suppress(OSError):
                times.append((self.folder / name).stat().st_mtime)
        return max(times)

    @contextmanager
    def lock(self, deadline: float) -> Iterator[None]:
        """Waits for the session's other hooks until `deadline`, a Unix time, and reloads it."""
        with report_write_errors(self.folder):
            lock = os.open(private_dir(self.folder) / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            while not _try_lock(lock):
                if time.time() > deadline:
                    raise OutOfTime("Another hook of this session is still running.", "Try again.")
                time.sleep(_POLL_SECONDS)
            self.reload()
            yield
        finally:
            os.close(lock)

    def link_to_project(self) -> None:
        """Lets `find_session` find this project after the agent has changed its folder."""
        link = _locate_link(self.folder.name)
        private_dir(link.parent)
        # A hook that runs at the same moment makes the same link.
        with report_write_errors(link), suppress(FileExistsError):
            link.unlink(missing_ok=True)
            link.symlink_to(self.root)


def _try_lock(descriptor: int) -> bool:
    """Locks an open file until it is closed. False means that another process holds the lock."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def find_session(agent: str, event: HookEvent) -> Session:
    """The event's session, which may be new. A turn stays with the project in which it began."""
    name = _make_file_name(agent, event.session_id)
    cwd = Path(event.cwd).resolve()
    with suppress(OSError):
        root = _locate_link(name).readlink()
        known = Session(root, locate_sessions(root) / name)
        in_turn = known.working and event.moment not in ("start", "prompt")
        if root.is_dir() and (in_turn or cwd.is_relative_to(root)):
            return known
    if not cwd.is_dir():
        raise UsageError(f"The agent's folder {cwd} does not exist.", "Start it in your project.")
    root = project_root(cwd)
    return Session(root, locate_sessions(root) / name)


def find_top_session_id(event: HookEvent) -> str:
    """The id of the session that answers for an event, however deep its subagents are nested."""
    if not event.subagent:
        return event.session_id
    top = event.session_id
    # The parent may be a subagent itself.
    with suppress(OSError):
        top = _locate_link(_make_file_name("subagent", top)).read_text("utf-8")
    # An agent gives its subagents sessions of their own only if it reports their prompts.
    if event.moment == "prompt":
        file = _locate_link(_make_file_name("subagent", event.subagent))
        private_dir(file.parent)
        with report_write_errors(file):
            write_atomically(file, top.encode(errors="replace"))
    return top


def list_sessions(root: Path) -> list[Session]:
    """The sessions that hooked agents have had in a checkout, the most recently active first."""
    sessions = []
    for folder in locate_sessions(root).glob("*"):
        session = Session(root, folder)
        if session.conversation_id and session.journal.exists():
            sessions.append(session)
    return sorted(sessions, key=Session.read_activity_time, reverse=True)


def remove_orphans(root: Path) -> None:
    """Forgets the sessions whose conversations `delta clean` has deleted."""
    for folder in locate_sessions(root).glob("*"):
        session = Session(root, folder)
        # A session that is only just starting has no journal yet either.
        has_had_turn = session.knows_settings or session.rules_given
        if has_had_turn and not session.journal.exists():
            shutil.rmtree(folder, ignore_errors=True)
            _locate_link(folder.name).unlink(missing_ok=True)


def note_fired(root: Path, agent: str, moment: str) -> None:
    """Records that a hook fires now. An agent may skip an installed hook without a word."""
    mark = private_dir(_locate_firings(root)) / f"{agent}.{moment}"
    with report_write_errors(mark):
        mark.touch(0o600)


def read_last_fired(root: Path, agent: str) -> dict[str, float]:
    """The Unix time at which each of an agent's hooks last fired in a project, by moment."""
    marks = _locate_firings(root).glob(f"{agent}.*")
    return {mark.suffix[1:]: mark.stat().st_mtime for mark in marks}


def locate_sessions(root: Path) -> Path:
    """The folder that holds a folder for each of a project's sessions."""
    return project_dir(root) / "hooks" / "sessions"


def _locate_firings(root: Path) -> Path:
    return project_dir(root) / "hooks" / "fired"


def _make_file_name(prefix: str, session_id: str) -> str:
    """A safe name for a session, whose id may hold any characters."""
    return f"{prefix}-{hashlib.sha256(ascii(session_id).encode()).hexdigest()[:16]}"


def _locate_link(name: str) -> Path:
    """The link that leads from a session's name to its project."""
    return state_dir() / "hooked-sessions" / name

"""What Delta remembers of an agent's session from one hook to the next, beside its journal."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


class Session:
    """One session of a hooked agent. Anyone may read it; change it only while holding its `lock`.

    It is no dataclass or model, because importing either would slow every hook down.
    """

    def __init__(self, root: Path, folder: Path) -> None:
        self.root = root
        self.folder = folder
        self.reload()

    def reload(self) -> None:
        stored = {}
        # The journal holds the change, so a damaged file costs only what is listed here.
        with suppress(UsageError):
            stored = read_state(self.folder / STATE_FILE)
        self.agent: str = stored.get("agent", "")
        self.conversation_id: str = stored.get("conversation_id", "")
        """Empty until the session's journal has been opened."""
        self.working: bool = stored.get("working", False)
        """A turn has begun, and Delta has not let the agent stop."""
        self.ended: bool = stored.get("ended", False)
        """The agent has said that the session is over."""
        self.missed_start: bool = stored.get("missed_start", False)
        """The agent was at work before its first hook fired."""
        self.unfollowed: bool = stored.get("unfollowed", False)
        """A change could not be begun, and the agent went on working all the same."""
        self.feedback: str = stored.get("feedback", "")
        """A digest of the text that last blocked a stop. Some agents send it back as a prompt."""
        self.prompt_id: str = stored.get("prompt_id", "")
        """The id that the agent gave its latest prompt, if any."""
        self.program: list[float] = stored.get("program", [])
        """The id and the start time of the agent's process, if they are known."""
        self.checks_edits: bool = stored.get("checks_edits", False)
        """The project has checks that can judge an edit at once."""
        self.rounds: dict[str, Any] = stored.get("rounds", {})
        """The running request's `FailedRounds`."""
        self.last_stop: dict[str, Any] = stored.get("last_stop", {})
        """The last stop that was reviewed, for a hook that fires twice."""
        self.work_at_prompt: str = stored.get("work_at_prompt", "")
        """The digest of the pending change when the user last sent a prompt."""
        self.rules_given: str = stored.get("rules_given", "")
        """A digest of the rules that the agent was last handed."""
        self.command_filter: dict[str, Any] = stored.get("command_filter", {})
        """What `build_filter` made of the settings. Empty until a turn has been followed."""
        self.override: str = stored.get("override", "")
        """The tree of the files that the user allowed to be published unreviewed."""
        self.override_used: bool = stored.get("override_used", False)
        """A command has published under the override, which therefore ends with this turn."""

    def save(self) -> None:
        fields = {key: value for key, value in vars(self).items() if not isinstance(value, Path)}
        write_state(self.folder / STATE_FILE, fields)

    @property
    def journal(self) -> Path:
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
            while not try_lock(lock):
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


def try_lock(descriptor: int) -> bool:
    """Locks an open file until it is closed. False means that another process holds the lock."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def find_session(agent: str, event: HookEvent) -> Session:
    """The event's session, which may be new. A turn stays with the project in which it began."""
    name = f"{agent}-{hashlib.sha256(ascii(event.session_id).encode()).hexdigest()[:16]}"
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

    def locate(subagent: str) -> Path:
        return _locate_link(f"subagent-{hashlib.sha256(ascii(subagent).encode()).hexdigest()[:16]}")

    if not event.subagent:
        return event.session_id
    top = event.session_id
    with suppress(OSError):
        top = locate(top).read_text("utf-8")
    # An agent gives its subagents sessions of their own only if it reports their prompts.
    if event.moment == "prompt":
        private_dir(locate(event.subagent).parent)
        with report_write_errors(locate(event.subagent)):
            write_atomically(locate(event.subagent), top.encode(errors="replace"))
    return top


def list_sessions(root: Path) -> list[Session]:
    """The sessions that hooked agents have had in a checkout, the most recently active first."""
    sessions = (Session(root, folder) for folder in locate_sessions(root).glob("*"))
    stored = (s for s in sessions if s.conversation_id and s.journal.exists())
    return sorted(stored, key=Session.read_activity_time, reverse=True)


def remove_orphans(root: Path) -> None:
    """Forgets the sessions whose conversations `delta clean` has deleted."""
    import shutil

    for folder in locate_sessions(root).glob("*"):
        session = Session(root, folder)
        if session.command_filter and not session.journal.exists():
            shutil.rmtree(folder, ignore_errors=True)
            _locate_link(folder.name).unlink(missing_ok=True)


def locate_sessions(root: Path) -> Path:
    return project_dir(root) / "hooks" / "sessions"


def _locate_link(name: str) -> Path:
    """The link that leads from a session's name to its project."""
    return state_dir() / "hooked-sessions" / name

"""The files of `delta-sessions` sessions, and the commands that manage them."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from delta_core.base.secrets import child_environment
from delta_core.errors import DeltaError, UsageError
from delta_core.shell.sessions.daemon.client import is_session, send_request
from delta_core.shell.sessions.programs import find_program

FORMAT_VERSION = 1
_LISTED = ("command", "status", "work_dir", "created_at", "last_executed_at", "execution_count")


def now() -> str:
    """Return the time in UTC, as the session files write it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def read(path: Path) -> dict[str, Any]:
    """Read a session's JSON file. A missing or damaged one gives an empty dict."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def write(path: Path, content: dict[str, Any]) -> None:
    """Replace a session's JSON file, adding the format's version."""
    # Atomic but not synced: this happens on every command, and no session outlives a power cut.
    temporary = path.with_suffix(".tmp")
    with open(temporary, "w", opener=open_private) as file:
        json.dump({"version": FORMAT_VERSION, **content}, file, indent=2)
    temporary.replace(path)


def open_private(path: str, flags: int) -> int:
    """Open a file without following a symlink. A new file is readable only by the user."""
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def start(folder: str, program: str, idle_seconds: float) -> dict[str, Any]:
    """Start a session's daemon, wait until it answers, and describe the session."""
    find_program(program)
    session_id = f"sess_{os.urandom(6).hex()}"
    home = Path(folder, session_id).absolute()
    try:
        _make_home(home)
    except OSError as error:
        raise UsageError(
            f"Cannot create {home}: {error.strerror}.", "Choose a folder with --sessions-dir."
        ) from error
    # The daemon closes both streams once it listens, having written only if it failed.
    command = [sys.executable, "-P", "-m", "delta_core.shell.sessions.daemon.server"]
    started = subprocess.run(
        [*command, str(home), program, str(idle_seconds)],
        env=child_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    if not send_request(folder, session_id, "ping"):
        shutil.rmtree(home, ignore_errors=True)
        reason = started.stdout.decode(errors="replace").strip()
        raise UsageError(reason) if reason else DeltaError("The session died.", "Try again.")
    return {
        "session_id": session_id,
        "command": program,
        "work_dir": os.getcwd(),
        "status": "active",
    }


def end(folder: str, session_id: str) -> dict[str, Any]:
    """End a session. If its daemon has already gone, only record that it ended."""
    if not send_request(folder, session_id, "end"):
        path = Path(folder, session_id, "metadata.json")
        write(path, read(path) | {"status": "terminated"})
    return {"status": "terminated", "session_id": session_id}


def list_sessions(folder: str) -> list[dict[str, Any]]:
    """Describe the sessions in a folder, oldest first, asking each daemon whether it is alive."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    sessions = []
    for name in names:
        if not is_session(folder, name):
            continue
        home = Path(folder, name)
        known = read(home / "metadata.json") | read(home / "state.json")
        if send_request(folder, name, "ping"):
            known["status"] = "active"
        elif _is_starting(home):
            continue
        elif known.get("status") != "terminated":
            known["status"] = "dead"
        sessions.append({"session_id": name} | {key: known.get(key) for key in _LISTED})
    return sorted(sessions, key=lambda session: str(session["created_at"]))


def cleanup(folder: str) -> dict[str, Any]:
    """Remove the folders of the sessions that are no longer active."""
    gone = [each["session_id"] for each in list_sessions(folder) if each["status"] != "active"]
    for session_id in gone:
        shutil.rmtree(Path(folder, session_id))
    return {"removed": gone}


def bash_folder(folder: str, session_id: str) -> str | None:
    """Return the folder where a bash session's next script would run. None for other sessions."""
    if not is_session(folder, session_id):
        return None
    home = Path(folder, session_id)
    if os.path.basename(str(read(home / "metadata.json").get("command"))) != "bash":
        return None
    work_dir = read(home / "state.json").get("work_dir")
    return work_dir if isinstance(work_dir, str) else None


def _make_home(home: Path) -> None:
    # A folder that was there before may be the user's, whose other files git must still see.
    ours = [home] if home.parent.exists() else [home.parent, home]
    for folder in ours:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(folder / ".gitignore", "w", opener=open_private) as file:
            file.write("*\n")


def _is_starting(home: Path) -> bool:
    young = datetime.now().timestamp() - home.stat().st_mtime < 60
    return young and not (home / "metadata.json").exists()

"""Where Delta keeps the user's settings and state, and how it writes them."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from delta_core.errors import DeltaError, UsageError

STATE_VERSION = 1
HOOKED_SUFFIX = ".hooked"
"""Of an empty file beside the journal of a session that another program runs with hooks."""


def config_file() -> Path:
    """The path of the user's own settings, which need not exist."""
    return _locate_folder("config") / "config.yaml"


def state_dir() -> Path:
    """The folder for everything that Delta stores, which need not exist yet."""
    return _locate_folder("state")


def signing_key_file() -> Path:
    """The path of the key that signs stored verdicts. It lies apart from every project's folder."""
    return state_dir() / "keys" / "signing.key"


def project_root(work_dir: Path) -> Path:
    """The top of the repository that holds `work_dir`, or `work_dir` itself outside one."""
    work_dir = work_dir.resolve()
    return next((d for d in (work_dir, *work_dir.parents) if (d / ".git").exists()), work_dir)


def project_dir(root: Path) -> Path:
    """The private folder for one project's journals, snapshots, trust and saved permissions."""
    digest = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:12]
    name = re.sub(r"[^A-Za-z0-9._-]", "_", root.name)[:40]
    return private_dir(state_dir() / "projects" / f"{name}-{digest}")


def private_dir(path: Path) -> Path:
    """Makes a folder that only its owner can enter, if it is missing, and returns it."""
    with report_write_errors(path):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


@contextmanager
def report_write_errors(path: Path) -> Iterator[None]:
    """Turns a failure to store state into a clear error."""
    try:
        yield
    except OSError as error:
        raise DeltaError(
            f"Cannot write {path}: {error.strerror or error}.",
            "Free some disk space, fix the folder's permissions, or set DELTA_HOME to another one.",
        ) from error


def write_atomically(path: Path, data: bytes, *, private: bool = True) -> None:
    """Replaces a file so that readers see the old content or the new, never a part.

    A private file is for its owner alone. Any other keeps its mode and owner, or follows the
    umask if it is new.
    """
    old = path.stat() if not private and path.exists() else None
    temporary = path.with_name(f".delta-{os.urandom(8).hex()}.tmp")
    # Creating with 0o666 lets the umask decide, which can't be read safely from a thread.
    mode = 0o600 if private or old else 0o666
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if old:
                with suppress(PermissionError):
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def read_start(path: Path, most: int) -> bytes:
    """Up to `most` bytes of a file that the user wrote."""
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a regular file.", "Replace it with one.")
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}.", "Check its name and permissions."
        ) from error


def read_state(path: Path) -> dict[str, Any]:
    """A small versioned JSON file, or nothing if there is none yet."""
    try:
        state = json.loads(path.read_bytes())
        version = int(state.pop("version"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is damaged or unreadable.", "Repair or delete it.") from error
    if version > STATE_VERSION:
        raise UsageError(f"{path} was written by a newer Delta.", "Upgrade Delta to read it.")
    return dict(state)


def write_state(path: Path, state: dict[str, Any]) -> None:
    """Saves a small JSON file with the format's version, for `read_state`."""
    private_dir(path.parent)
    with report_write_errors(path):
        write_atomically(path, json.dumps({"version": STATE_VERSION, **state}, indent=2).encode())


def _locate_folder(kind: Literal["config", "state"]) -> Path:
    if home := os.environ.get("DELTA_HOME"):
        return Path(home).expanduser().resolve()
    # Imported late, because an agent waits for this module in the hook before every command.
    import platformdirs

    locate = platformdirs.user_config_path if kind == "config" else platformdirs.user_state_path
    return locate("delta-agent")

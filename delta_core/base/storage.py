"""Where Delta keeps the user's settings and state, and how it writes and signs them."""

import hashlib
import hmac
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
_KEY_BYTES = 32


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
    for folder in (work_dir, *work_dir.parents):
        if (folder / ".git").exists():
            return folder
    return work_dir


def locate_git_dir(root: Path) -> Path:
    """Git's own folder for the checkout at `root`, found without git. It need not exist."""
    place = root / ".git"
    with suppress(OSError):
        if place.is_file():
            return root / os.fsdecode(place.read_bytes().removeprefix(b"gitdir: ").rstrip())
    return place


def project_dir(root: Path) -> Path:
    """The private folder for one project's journals, snapshots, trust and saved permissions.

    It follows a checkout that has been renamed or moved, so that its unreviewed work stays held.
    """
    folder = _name_project_dir(root)
    if not folder.exists() and (link := _locate_checkout_link(root)):
        with suppress(OSError):
            earlier = link.readlink()
            # If the earlier folder still has the checkout, this one is a copy.
            if _locate_checkout_link(earlier) != link:
                _name_project_dir(earlier).rename(folder)
                remember_checkout(root)
    return private_dir(folder)


def remember_checkout(root: Path) -> None:
    """Notes where a checkout is now, so that `project_dir` finds its state after a move."""
    if link := _locate_checkout_link(root):
        with suppress(OSError):
            link.parent.mkdir(mode=0o700, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(root.resolve())


def _name_project_dir(root: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:12]
    name = re.sub(r"[^A-Za-z0-9._-]", "_", root.name)[:40]
    return state_dir() / "projects" / f"{name}-{digest}"


def _locate_checkout_link(root: Path) -> Path | None:
    """The link to a checkout's last known folder. None if `root` is no checkout with a commit.

    Its name comes from the first line of HEAD's reflog, which moves with a checkout and which no
    clone has.
    """
    git_dir = locate_git_dir(root)
    try:
        with (git_dir / "logs/HEAD").open("rb") as log:
            first = log.readline()
    except (OSError, ValueError):
        return None
    # Worktrees that are added at one moment have the same line.
    digest = hashlib.sha256(os.fsencode(git_dir.name) + first).hexdigest()[:24]
    return state_dir() / "checkouts" / digest if first else None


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


def is_read_only(path: Path) -> bool:
    """Whether a file exists and is protected from writing, which `write_atomically` would ignore.

    The mode is read as well, because root has access to every file.
    """
    return path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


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


def read_start(path: Path, most: int, *, allow_pipe: bool = False) -> bytes:
    """Up to `most` bytes of a file that the user wrote.

    Reading a pipe can wait for ever, so allow one only if the user named it on the command line.
    """
    try:
        is_readable = path.is_file() or (allow_pipe and path.is_fifo())
        if path.exists() and not is_readable:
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


def sign(text: str) -> str:
    """Returns the signature of `text` under the user's key, so that an edited file shows."""
    return hmac.new(_load_signing_key(), text.encode(), "sha256").hexdigest()


def is_signed(text: str, signature: str) -> bool:
    """Whether `signature` is what `sign` gives for `text`."""
    return hmac.compare_digest(signature.encode(), sign(text).encode())


def _load_signing_key() -> bytes:
    """The user's key. A missing or damaged one is replaced, which voids all that it signed."""
    file = signing_key_file()
    with suppress(FileNotFoundError):
        key = file.read_bytes()
        if len(key) == _KEY_BYTES:
            return key
    key = os.urandom(_KEY_BYTES)
    private_dir(file.parent)
    write_atomically(file, key)
    return key


def _locate_folder(kind: Literal["config", "state"]) -> Path:
    if home := os.environ.get("DELTA_HOME"):
        return Path(home).expanduser().resolve()
    # Imported late, because an agent waits for this module in the hook before every command.
    import platformdirs

    locate = platformdirs.user_config_path if kind == "config" else platformdirs.user_state_path
    return locate("delta-agent")

"""Confines a command line with bubblewrap. docs/permissions.md describes the sandbox's limits."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import delta_core
from delta_core.base.git.repository import default_excludes
from delta_core.base.storage import config_file, state_dir
from delta_core.errors import UsageError
from delta_core.shell.sessions.process import run_process

_OR_TURN_IT_OFF = "or run without --sandbox and the `sandbox` setting."
# Services listen here, and a socket can be used even on a read-only file system.
_SOCKET_FOLDERS = ("/run", "/var/run", "/var/tmp")
Mount = tuple[str | Path, ...]
_REDIRECT = "commondir"
"""A file that makes git take its settings and hooks from another folder."""
_READ_ONLY = ("hooks", "config", "config.worktree", _REDIRECT)


class Bubblewrap:
    """A sandbox that hides Delta's state, and can write only the workspace and scratch folders."""

    def __init__(self, root: Path, work_dir: Path, network: bool) -> None:
        self._root = root.resolve()
        self._work_dir = work_dir.resolve()
        self._network = network
        self._temporary: Path | None = None
        self.readable: set[Path] = set()
        """Folders that commands need, which the private `/tmp` must not hide."""
        self.git = GitGuard(self._root)

    async def check(self) -> None:
        """Run a trivial command in the sandbox, and raise `UsageError` if that fails."""
        result = await run_process(self.wrap(["true"]), cwd=self._work_dir, timeout=30)
        if result.exit_code != 0:
            raise UsageError(
                f"The sandbox cannot start: {result.stderr.strip() or 'bwrap failed'}.",
                f"Allow unprivileged user namespaces, {_OR_TURN_IT_OFF}",
            )

    def wrap(self, argv: list[str]) -> list[str]:
        """Return the command line that runs `argv` inside the sandbox."""
        if sys.platform != "linux":
            raise UsageError("The sandbox needs Linux.", f"Use a container, {_OR_TURN_IT_OFF}")
        program = shutil.which("bwrap")
        if program is None:
            raise UsageError(
                "The sandbox needs bubblewrap, and bwrap is not on PATH.",
                f"Install the bubblewrap package, {_OR_TURN_IT_OFF}",
            )
        if Path(program).resolve().is_relative_to(self._root):
            raise UsageError(
                f"{program} is inside the workspace, where the agent could replace it.",
                "Take its folder off PATH.",
            )
        command = [program, "--unshare-all", "--cap-drop", "ALL"]
        if self._network:
            command.append("--share-net")
        for mount in self._mounts():
            command += map(str, mount)
        return [*command, "--setenv", "TMPDIR", "/tmp", "--chdir", str(self._work_dir), "--", *argv]

    def close(self) -> None:
        """Undo any redirect of git, and remove the sandbox's `/tmp`."""
        self.git.repair()
        if self._temporary:
            shutil.rmtree(self._temporary, ignore_errors=True)
            self._temporary = None

    def _mounts(self) -> Iterator[Mount]:
        """Yield the mount arguments in order: each mount hides earlier ones under it."""
        self._temporary = self._temporary or Path(tempfile.mkdtemp(prefix="delta-sandbox-"))
        yield "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"
        yield "--ro-bind-try", "/proc/sys", "/proc/sys"
        yield "--bind", self._temporary, "/tmp"
        covered = {Path(name).resolve() for name in _SOCKET_FOLDERS if os.path.isdir(name)}
        yield from (("--tmpfs", folder) for folder in sorted(covered))
        for path in [*_needed_paths(), *sorted(self.readable)]:
            if any(path.parent.is_relative_to(folder) for folder in (Path("/tmp"), *covered)):
                yield "--ro-bind-try", path, path
        private = _private_folders()
        around = [folder for folder in private if self._root.is_relative_to(folder)]
        yield from (("--tmpfs", folder) for folder in around)
        yield "--bind", self._root, self._root
        yield from self.git.mounts()
        yield from (("--tmpfs", folder) for folder in private if folder not in around)


def _needed_paths() -> list[Path]:
    """List what must stay visible: Delta (for `delta-sessions`), PATH, DNS and git's settings."""
    package = Path(delta_core.__file__).parent
    paths = [sys.prefix, sys.base_prefix, str(package), str(package.with_name("delta_tui"))]
    paths += [path for path in sys.path if path.endswith("site-packages")]
    paths += [*os.get_exec_path(), os.path.realpath("/etc/resolv.conf")]
    paths += [os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig")]
    return [*map(Path, filter(os.path.isabs, paths)), default_excludes().parent]


def _private_folders() -> list[Path]:
    """List the folders to hide: Delta's state and settings, and the model's credentials."""
    credentials = os.environ.get("ANTHROPIC_CONFIG_DIR") or Path.home() / ".config" / "anthropic"
    folders = {state_dir(), config_file().parent, Path(credentials)}
    return sorted(folder.resolve() for folder in folders if folder.is_dir())


class GitGuard:
    """Protects a repository's hooks and settings in the sandbox, while commits stay possible."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._git = root / ".git"
        self._without_redirect: list[Path] = []
        for folder in _git_folders(self._git):
            if not os.path.lexists(folder / _REDIRECT):
                self._without_redirect.append(folder)

    def mounts(self) -> Iterator[Mount]:
        """Yield the bubblewrap arguments that make the hooks and settings read-only."""
        if self._git.is_file() and not self._git.is_symlink():
            yield "--ro-bind", self._git, self._git
        for folder in _git_folders(self._git):
            # Only what exists can be made read-only.
            with contextlib.suppress(OSError):
                (folder / "hooks").mkdir()
            with contextlib.suppress(OSError):
                if b"worktreeconfig" in (self._git / "config").read_bytes().lower():
                    (folder / "config.worktree").open("x").close()
            # A mount point cannot be renamed away and replaced.
            yield "--bind", folder, folder
            for name in _READ_ONLY:
                path = Path(os.path.realpath(folder / name))
                if path.is_relative_to(self._root):
                    yield "--ro-bind-try", path, path

    def repair(self) -> list[str]:
        """Remove any `commondir` file that a command created, and return a note for each.

        A read-only placeholder can't prevent one, because git acts even on an empty file.
        """
        notes = []
        for folder in self._without_redirect:
            if os.path.lexists(planted := folder / _REDIRECT) and folder == folder.resolve():
                with contextlib.suppress(OSError):
                    folder.chmod(folder.stat().st_mode | 0o700)
                    planted.unlink()
                    notes.append(f"The sandbox removed {planted}, which would redirect git.")
        return notes


def _git_folders(folder: Path) -> Iterator[Path]:
    """Yield a git folder and those of its submodules and worktrees.

    Symlinks are not followed, because a sandboxed command may have planted them.
    """
    if folder.is_symlink() or not os.path.isdir(folder):
        return
    if os.path.isfile(folder / "HEAD"):
        yield folder
        yield from _git_folders(folder / "modules")
        yield from _git_folders(folder / "worktrees")
    else:
        for inner in sorted(folder.glob("*")):
            yield from _git_folders(inner)

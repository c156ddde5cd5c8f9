"""Keeps sandboxed commands from the files that name programs for git to run later, outside."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

Mount = tuple[str | Path, ...]
_REDIRECT = "commondir"
"""A file that makes git take its settings and hooks from another folder."""
_READ_ONLY = ("hooks", "config", "config.worktree", _REDIRECT)


class GitGuard:
    """Protects a repository's hooks and settings in the sandbox, while commits stay possible."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._git = root / ".git"
        self._without_redirect = [
            folder for folder in _git_folders(self._git) if not os.path.lexists(folder / _REDIRECT)
        ]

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

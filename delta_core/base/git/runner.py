"""Runs git, with nothing inherited that would redirect it or make it run other programs."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from delta_core.errors import DeltaError, UsageError

_SETTINGS = (
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "protocol.allow=never",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
    "color.ui=false",
)
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}
_INHERITED = ("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_PYTHON_")
# Git sets these for hooks, beside those that it lists as local to a repository.
_SET_FOR_HOOKS = ("GIT_AUTHOR_DATE", "GIT_NAMESPACE", "GIT_QUARANTINE_PATH", "GIT_REFLOG_ACTION")
# The first release with GIT_CONFIG_GLOBAL, which keeps the user's settings away from the snapshots.
_OLDEST_VERSION = (2, 32)


class GitError(DeltaError):
    """A git command failed. `complaint` is what git said."""

    def __init__(self, command: str, complaint: str) -> None:
        super().__init__(
            f"git {command} failed: {complaint}",
            "Check that `git status` works here and that the disk is not full.",
        )
        self.complaint = complaint


class GitTimeout(DeltaError):
    """A command was stopped at its time limit."""


class GitProcess:
    """A command that has started, so that several can run side by side."""

    def __init__(self, command: str, handle: Any) -> None:
        self._command = command
        # GitPython ends the process when its handle is dropped.
        self._handle = handle

    def output(
        self, stdin: bytes = b"", *, ok: Sequence[int] = (0,), timeout: float | None = None
    ) -> bytes:
        """Waits for the command and returns what it printed.

        Raises GitError if the exit code is not in `ok`, and GitTimeout after `timeout` seconds.
        """
        process: subprocess.Popen[bytes] = self._handle.proc
        try:
            output, errors = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
            raise GitTimeout(f"git {self._command} took more than {timeout:g} seconds.") from None
        if process.returncode not in ok:
            complaint = errors.decode(errors="replace").strip()[-600:]
            raise GitError(self._command, complaint or f"exit code {process.returncode}.")
        return output


@dataclass(frozen=True)
class Git:
    """Runs git commands in one folder, with the given variables and `-c` settings."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: Sequence[str] = ()

    def using(self, *settings: str, folder: Path | None = None, **variables: str | Path) -> "Git":
        """A copy with further settings and environment variables, or in another folder."""
        added = {name: str(value) for name, value in variables.items()}
        return replace(
            self,
            folder=folder or self.folder,
            variables={**self.variables, **added},
            settings=(*self.settings, *settings),
        )

    def start(self, *arguments: str) -> GitProcess:
        """Starts a command without waiting for it."""
        variables = {**_VARIABLES, **self.variables}
        command = ["git", "-C", str(self.folder)]
        for setting in (*_SETTINGS, *self.settings):
            command += ["-c", setting]
        command += arguments
        # GitPython can add variables but not remove them, and a hook sets several.
        removals = []
        for name in list(os.environ):
            is_unwanted = name.startswith("GIT_") and not name.startswith(_INHERITED)
            if is_unwanted and name not in variables:
                removals.append(f"-u{name}")
        if removals:
            command = ["env", *removals, *command]
        wrapper = _import_gitpython()
        try:
            handle = wrapper.Git("/").execute(
                command,
                as_process=True,
                istream=subprocess.PIPE,
                env=variables,
                # Ctrl+C must not reach a snapshot that records what the interrupted command did.
                start_new_session=True,
            )
        except (OSError, wrapper.GitCommandNotFound) as error:
            raise GitError(arguments[0], f"it could not start ({error}).") from error
        return GitProcess(arguments[0], handle)

    def run(self, *arguments: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> bytes:
        """Runs a command and returns its output.

        Raises GitError if the exit code is not in `ok`.
        """
        return self.start(*arguments).output(stdin, ok=ok)

    def text(self, *arguments: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> str:
        """Like `run`, but returns the output as stripped text."""
        return self.run(*arguments, stdin=stdin, ok=ok).decode(errors="replace").strip()


def drop_hook_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns an environment without the variables that git sets for a hook. Blocks.

    With those, git acts on the hook's repository and index, whichever folder it runs in.
    """
    if not any(name.startswith("GIT_") for name in variables):
        return dict(variables)
    dropped = {*Git(Path("/")).text("rev-parse", "--local-env-vars").split(), *_SET_FOR_HOOKS}
    dropped.discard("GIT_CONFIG_COUNT")  # Only the user sets it, as CI does for `safe.directory`.
    return {name: value for name, value in variables.items() if name not in dropped}


def require_git() -> None:
    """Raises UsageError if git is not installed, or is too old."""
    if not (path := shutil.which("git")):
        raise _missing_git_error()
    if (version := _read_version(path)) and version < _OLDEST_VERSION:
        needed, found = (".".join(map(str, numbers)) for numbers in (_OLDEST_VERSION, version))
        raise UsageError(
            f"Delta needs git {needed} or later, and {path} is {found}.",
            "Install a newer git and put it first on PATH.",
        )


@cache
def _read_version(path: str) -> tuple[int, int] | None:
    """The major and minor version. None if git doesn't say, which its first real use explains."""
    try:
        printed = subprocess.run([path, "--version"], capture_output=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"(\d+)\.(\d+)", printed)
    return (int(found[1]), int(found[2])) if found else None


def _import_gitpython() -> Any:
    try:
        import git
    except ImportError as error:
        raise _missing_git_error() from error
    return git


def _missing_git_error() -> UsageError:
    return UsageError("Delta needs git and cannot run it.", "Install git and put it on PATH.")

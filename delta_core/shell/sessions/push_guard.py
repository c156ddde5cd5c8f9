"""Holds `git push` where git runs it, so that a push inside a script waits for the review too.

Whatever its transport, a push starts `git pack-objects` to gather what it sends, and finds that
git through `GIT_EXEC_PATH`. Delta points the variable at a mirror of git's own folder, in which
`git` is `push_guard.sh`. Hooks and settings stay as they are, `--no-verify` skips nothing here, and
a shell that resets `PATH` is still covered.
"""

import asyncio
import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from delta_core.base.crash import to_user_error
from delta_core.base.git.repository import Repository
from delta_core.base.git.runner import Git
from delta_core.errors import DeltaError
from delta_core.shell.sessions import push_guard_client
from delta_core.shell.sessions.push_guard_client import ALLOWED, SOCKET

_VARIABLE = "GIT_EXEC_PATH"
_REPOSITORY = "delta-repository"
_SCRIPT = Path(__file__).with_name("push_guard.sh")
_LONGEST_TEMPORARY_PATH = 70  # A socket's path has about 100 bytes.
_LONGEST_REQUEST = 1 << 24
_REVIEWING = (
    b"Delta is reviewing the work before this push. If that times out, run the command again with "
    b"a longer timeout.\n"
)


class PushJudge(Protocol):
    """Decides on the pushes that the guard sees, given the commits at their tips.

    `elsewhere` is the top of the repository that pushes, or None if that is the project's own.
    """

    async def awaits_review(self, commits: Sequence[str], elsewhere: Path | None) -> bool:
        """Whether the push would send work that has not passed review."""

    async def review_push(self, commits: Sequence[str], elsewhere: Path | None) -> str | None:
        """Review that work. Return why the push may not go on, or None if it may."""


class PushGuard:
    """Asks a judge about each push by the programs that have its variables."""

    def __init__(
        self, repository: Repository | None, judge: PushJudge, keep_readable: Callable[[Path], None]
    ) -> None:
        self._repository = repository
        self._judge = judge
        self._keep_readable = keep_readable
        self._folder: Path | None = None
        self._server: asyncio.Server | None = None
        self._starting = asyncio.Lock()
        self._answering: set[asyncio.Task[bytes]] = set()

    async def open(self) -> dict[str, str]:
        """Start the guard if need be, and return the variables that put a program under it."""
        async with self._starting:
            try:
                if self._server is None:
                    folder = await asyncio.to_thread(self._make_folder)
                    self._keep_readable(folder)
                    self._server = await asyncio.start_unix_server(
                        self._serve, folder / SOCKET, limit=_LONGEST_REQUEST
                    )
            except OSError as error:
                raise DeltaError(
                    f"Cannot set up the hold on `git push`: {error}.",
                    "Check that the temporary folder is writable and that the disk is not full.",
                ) from error
        return {_VARIABLE: str(self._folder)}

    async def stop_reviews(self) -> None:
        """Cancel the reviews in progress. Their pushes fail."""
        for task in self._answering:
            task.cancel()
        await asyncio.gather(*self._answering, return_exceptions=True)

    async def close(self) -> None:
        """Stop the guard, and remove its folder."""
        if self._server:
            self._server.close()
        await self.stop_reviews()
        if self._folder:
            await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)
        self._server = self._folder = None

    def _make_folder(self) -> Path:
        """Make the mirror of git's folder of programs. Blocks."""
        if not os.access(_SCRIPT, os.X_OK):
            # Git would pass over it without a word.
            raise DeltaError(f"{_SCRIPT} is not executable.", "Reinstall Delta, or chmod +x it.")
        programs = Path(Git(Path("/")).text("--exec-path"))
        links = {program.name: program for program in programs.glob("*")}
        links["delta-git"] = links.get("git") or Path(shutil.which("git") or "git")
        links["delta-python"] = Path(os.path.realpath(sys.executable))
        links["delta-client"] = Path(push_guard_client.__file__)
        links[_REPOSITORY] = self._repository.common_dir if self._repository else Path(os.devnull)
        links["git"] = _SCRIPT
        links.pop(SOCKET, None)  # That of another Delta, in whose shell this one runs.
        is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_PATH
        self._folder = Path(tempfile.mkdtemp(prefix="delta-git-", dir=None if is_short else "/tmp"))
        for name, target in links.items():
            (self._folder / name).symlink_to(target)
        return self._folder

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer one push. If git is ended meanwhile, as at a timeout, the review is cancelled."""
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            tips, folder = json.loads(await reader.readline())
            commits = re.findall("[0-9a-f]{40,64}", " ".join(tips))
            elsewhere = Path(folder).resolve() if folder else None
            answer = asyncio.create_task(self._answer(commits, elsewhere, writer))
            self._answering.add(answer)
            answer.add_done_callback(self._answering.discard)
            hang_up = asyncio.create_task(reader.read(1))
            await asyncio.wait([answer, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if answer.done() and not answer.cancelled():
                writer.write(answer.result())
                await writer.drain()
            answer.cancel()
            hang_up.cancel()

    async def _answer(
        self, commits: list[str], elsewhere: Path | None, writer: asyncio.StreamWriter
    ) -> bytes:
        try:
            if not await self._judge.awaits_review(commits, elsewhere):
                return b"\n" + ALLOWED
            writer.write(_REVIEWING)
            reason = await self._judge.review_push(commits, elsewhere)
        except Exception as error:
            reason = f"\nDelta holds this push, as it can't review it. {to_user_error(error)}"
        return ALLOWED if reason is None else reason.encode(errors="replace")


def find_guard(repository: Repository) -> str | None:
    """Return the folder of the guard that this process runs under, if it guards `repository`."""
    folder = os.environ.get(_VARIABLE)
    with contextlib.suppress(OSError):
        if folder and repository.common_dir.samefile(Path(folder, _REPOSITORY)):
            return folder
    return None

"""What the file tools share: paths, reading, what the agent has seen, and careful writing."""

import asyncio
import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from delta_core.base.editable_text import EditableText
from delta_core.base.git.listing import list_files
from delta_core.base.globs import compile_globs
from delta_core.base.lookalikes import describe_difference, find_lookalike
from delta_core.base.schema.tool_calls import Action, Call, Edit, OnOutput, Outcome, ToolError
from delta_core.base.storage import is_read_only, write_atomically
from delta_core.base.text import is_binary, replace_surrogates

_NAMES_COMPARED = 20_000
PATH_HELP = "Absolute, or relative to the working folder. A `cd` in a shell does not affect it."
MAX_FILE_BYTES = 20_000_000
NEW_FILE = EditableText(b"", b"", "utf-8", "")


@dataclass(frozen=True)
class Target:
    """A path that the agent named: as given, with links followed, and as messages show it."""

    given: Path
    real: Path
    shown: str

    @property
    def paths(self) -> list[str]:
        """The paths that permission rules must cover."""
        return list(dict.fromkeys([str(self.given), str(self.real)]))

    def confirm(self) -> None:
        """Raises ToolError if a link has changed since permission was asked."""
        if os.path.realpath(self.given) != str(self.real):
            raise ToolError(f"{self.shown} now leads to a different file. Make the call again.")


class FileAccess:
    """Resolves the agent's paths, and keeps it from overwriting changes that it has not seen."""

    def __init__(self, work_dir: Path, root: Path, hidden: Callable[[str], bool]) -> None:
        """`hidden` says whether an entry of a folder, given with no link above it, is denied."""
        self._work_dir, self._root, self._hidden = work_dir.resolve(), root.resolve(), hidden
        self._seen: dict[Path, bytes] = {}

    def locate(self, path: str) -> Target:
        """Resolves a path from the agent. Raises ToolError if it is not a valid one."""
        try:
            expanded = os.path.expanduser(path) if path.startswith("~/") else path
            given = self._work_dir / expanded
            real = Path(os.path.realpath(given))
            path.encode()
            if "\0" in path:
                raise ValueError(path)
        except ValueError as error:
            raise ToolError(f"{path!a} is not a valid path.") from error
        return Target(given, real, self.shorten_path(os.path.normpath(given)))

    def shorten_path(self, path: str) -> str:
        """An absolute path as messages show it: relative, if it is inside the project."""
        if Path(path).is_relative_to(self._root):
            path = os.path.relpath(path, self._work_dir)
        return replace_surrogates(path)

    def list_visible_files(self, target: Target, glob: str | None) -> Iterator[str]:
        """The files under a folder that are neither ignored nor hidden from the agent."""
        wanted = _compile_glob(glob) if glob else None
        folder = str(target.real)
        for path in list_files(
            folder, str(self._root), lambda path, inner: inner and self._hidden(path)
        ):
            names = (os.path.relpath(path, folder), self.shorten_path(path)) if wanted else ()
            if (not wanted or any(map(wanted, names))) and not self._hidden(path):
                yield path

    def explain_missing(self, target: Target, remedy: str = "") -> str:
        """Says that a path does not exist, with the one that looks like it or else the remedy."""
        return f"{target.shown} does not exist. {self.describe_lookalike(target) or remedy}".strip()

    def describe_lookalike(self, target: Target) -> str:
        """Names an existing file or folder that looks like the missing part of a path, or is ""."""
        path = Path(os.path.normpath(target.given))
        while not os.path.lexists(path.parent):
            path = path.parent
        if os.path.lexists(path):
            return ""
        with suppress(OSError):
            for name in sorted(os.listdir(path.parent)):
                other, difference = str(path.parent / name), describe_difference(path.name, name)
                if not difference:
                    continue
                resolved = os.path.join(os.path.realpath(path.parent), name)
                if not (self._hidden(other) or self._hidden(resolved)):
                    shown = self.shorten_path(other)
                    return f"{shown} looks the same, but its name has {difference}."
        return ""

    def explain_empty_glob(self, target: Target, glob: str | None) -> list[str]:
        """Returns a note on a file whose name only looks like the text in the glob, if one does."""
        texts = [text for text in re.split(r"[*?{},]|\[.*?\]", glob or "") if text.strip("./")]
        if not texts:
            return []
        for path in islice(self.list_visible_files(target, None), _NAMES_COMPARED):
            name = self.shorten_path(path)
            for text in texts:
                if text not in name and (alike := find_lookalike(text, name)):
                    return [f"[{name} looks like a match, but its name has {alike.difference}.]"]
        return []

    def record_read(self, target: Target, data: bytes | None) -> None:
        """Remembers the content that the agent last saw. None means that there was no file."""
        if data is None:
            self._seen.pop(target.real, None)
        else:
            self._seen[target.real] = hashlib.sha256(data).digest()

    def load_to_change(self, target: Target) -> EditableText | None:
        """A file's text, or None if it is new. Raises ToolError if it changed since it was read."""
        file = load(target.real, target.shown)
        seen = self._seen.get(target.real)
        if file and seen and seen != hashlib.sha256(file.data).digest():
            raise ToolError(
                f"{target.shown} has changed since you last read it, by a command or by the user. "
                "Read it again, then make your edit on what is there now."
            )
        return file

    def prepare_write(
        self, tool: str, target: Target, old: EditableText | None, data: bytes, text: str, done: str
    ) -> Call:
        """Returns the call that replaces `old` with `data`, which reads as `text`.

        `old` is None for a new file, and `done` is what the agent is told afterwards.
        """
        if len(data) > MAX_FILE_BYTES:
            raise ToolError(f"The result is over the limit of {MAX_FILE_BYTES:,} bytes for a file.")

        def write() -> None:
            target.confirm()
            if read_bytes(target.real, target.shown) != (old.data if old else None):
                raise ToolError(
                    f"{target.shown} changed while this edit was waiting, so nothing was written. "
                    "Read it again, then make your edit on what is there now."
                )
            try:
                _replace(target.real, data)
            except OSError as error:
                cause = error.strerror or error
                raise ToolError(
                    f"Cannot write {target.shown}: {cause}. It is as it was."
                ) from error
            self.record_read(target, data)

        async def run(_: OnOutput) -> Outcome:
            task = asyncio.ensure_future(asyncio.to_thread(write))
            try:
                await asyncio.shield(task)
            except asyncio.CancelledError:
                # A thread can't be stopped, and the write must not land after the next snapshot.
                with suppress(ToolError):
                    await task
                raise
            return Outcome(done)

        verb, old_text = "Create", None
        if old:
            verb, old_text = "Edit", replace_surrogates(old.text)
        path = replace_surrogates(os.path.normpath(target.given))
        edit = Edit(path=path, old=old_text, new=replace_surrogates(text))
        title = f"{verb} {target.shown}"
        return Call(Action(tool=tool, kind="edit", title=title, paths=target.paths, edit=edit), run)


def _compile_glob(glob: str) -> Callable[[str], bool]:
    try:
        return compile_globs([glob.removeprefix("./")])
    except ValueError as error:
        raise ToolError(f"{glob!r} is not a valid glob. Write it like src/**/*.py.") from error


def _replace(path: Path, data: bytes) -> None:
    """Writes a file and makes its folders, unless the file is read-only."""
    # Root could write it, but the mode still says that its owner doesn't want that.
    if is_read_only(path):
        raise PermissionError("the file is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data, private=False)


def encode_edit(file: EditableText, raw: str) -> bytes:
    """The file's new bytes, in its own encoding. Raises ToolError if that cannot hold `raw`."""
    try:
        return file.encode(raw)
    except UnicodeEncodeError as error:
        raise ToolError(
            f"The file is encoded as {file.encoding}, which has no "
            f"{error.object[error.start]!a}. Use an escape or another character."
        ) from error
    except UnicodeError as error:
        raise ToolError(
            f"The file is encoded as {file.encoding}, and {error}. Edit it with a command."
        ) from error


def read_bytes(path: Path, shown: str) -> bytes | None:
    """A regular file's content, or None if there is no such file. `shown` names it in errors."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{shown} is a folder. Use list_files to see what is in it.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{shown} is a pipe, socket or device, not a regular file.")
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            # Python sets aside as much memory as a read asks for, which is slow for many files.
            data = b"" if status.st_size > MAX_FILE_BYTES else file.read(status.st_size + 1)
            if len(data) > status.st_size:
                data += file.read(MAX_FILE_BYTES)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"Cannot read {shown}: {error.strerror}.") from error
    if max(status.st_size, len(data)) > MAX_FILE_BYTES:
        raise ToolError(
            f"{shown} is over the file tools' limit of {MAX_FILE_BYTES:,} bytes. "
            "Use a command such as head, grep or sed."
        )
    return data


def load(path: Path, shown: str) -> EditableText | None:
    """A file's text, or None if there is no such file. Raises ToolError for a binary one."""
    data = read_bytes(path, shown)
    if data is None:
        return None
    with suppress(UnicodeDecodeError):
        file = EditableText.from_bytes(data)
        if not is_binary(replace_surrogates(file.raw)):
            return file
    raise ToolError(f"{shown} is a binary file of {len(data):,} bytes. These tools handle text.")

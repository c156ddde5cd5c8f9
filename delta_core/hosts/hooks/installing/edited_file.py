"""A file of someone else's that Delta edits, and can put back exactly as it was."""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from delta_core.base.editable_text import EditableText
from delta_core.base.storage import read_start, read_state, state_dir, write_atomically, write_state
from delta_core.errors import UsageError

MAX_BYTES = 2**20


class EditedFile:
    """The file at `path`, or the one that it links to, which need not exist."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._target = Path(os.path.realpath(path))
        self._record = state_dir() / "hook-files" / f"{_digest(os.fsencode(self._target))}.json"
        self.exists = os.path.lexists(self._target)
        data = read_start(self._target, MAX_BYTES + 1) if self.exists else b""
        if len(data) > MAX_BYTES:
            raise self.make_refusal(f"it is over the limit of {MAX_BYTES >> 20} MiB")
        try:
            self.content = EditableText.from_bytes(data)
        except UnicodeError as error:
            raise self.make_refusal("it is not readable text") from error

    def make_refusal(self, reason: str, remedy: str = "Mend it, and run this again.") -> UsageError:
        """The error that says why this file is left alone."""
        return UsageError(f"{self.path} was left as it is: {reason}.", remedy)

    def install(self, text: str, *, had_hooks: bool) -> bool:
        """Saves `text`, and remembers what the file held. False means that nothing changed.

        `had_hooks` says that the file held some of Delta's already, so that it is no original.
        """
        if text == self.content.raw:
            return False
        data, record = self.content.encode(text), self._read_record()
        if not had_hooks:
            original = base64.b64encode(self.content.data).decode() if self.exists else None
            folder = next(folder for folder in self._target.parents if folder.exists())
            record = {"original": original, "folder": str(folder)}
        with report_edit_errors(self.path):
            self._target.parent.mkdir(parents=True, exist_ok=True)
        if record:
            write_state(self._record, {**record, "installed": _digest(data)})
        self._write(data)
        return True

    def uninstall(self, text: str | None) -> None:
        """Puts back the original if nobody has edited the file since. Otherwise saves `text`.

        None means that the file holds nothing but Delta's hooks, and so can go.
        """
        record = self._read_record()
        if record.get("original") is not None:
            self._write(base64.b64decode(str(record["original"])))
        elif text is not None and not record:
            self._write(self.content.encode(text))
        else:
            with report_edit_errors(self.path):
                self._target.unlink()
            # With no record, the file's own folder goes too, unless a link leads to it.
            kept = self._target.parents[1] if self._target == self.path else self._target.parent
            self._remove_empty_folders(Path(str(record.get("folder", kept))))
        self._record.unlink(missing_ok=True)

    def _read_record(self) -> dict[str, object]:
        """What was stored on installing, or nothing if the file has changed since."""
        record = read_state(self._record)
        return record if record.get("installed") == _digest(self.content.data) else {}

    def _write(self, data: bytes) -> None:
        if self.exists and not os.access(self._target, os.W_OK):
            raise self.make_refusal("it is read-only", "Make it writable, and run this again.")
        with report_edit_errors(self.path):
            write_atomically(self._target, data, private=False)

    def _remove_empty_folders(self, kept: Path) -> None:
        with suppress(OSError):
            for folder in self._target.parents:
                if kept.is_relative_to(folder):
                    return
                folder.rmdir()


@contextmanager
def report_edit_errors(path: Path) -> Iterator[None]:
    """Turns a failure to change a file of the user's into a clear error."""
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot change {path}: {error.strerror or error}.",
            "Check that its folder can be written to, and run this again.",
        ) from error


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()

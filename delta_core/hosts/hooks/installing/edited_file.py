"""A file of someone else's that Delta edits in place, keeping its encoding, mode and links."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from delta_core.base.editable_text import EditableText
from delta_core.base.storage import is_read_only, read_start, write_atomically
from delta_core.errors import UsageError

MAX_BYTES = 2**20


class EditedFile:
    """The file at `path`, or the one that it links to, which need not exist."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._target = Path(os.path.realpath(path))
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

    def save(self, text: str) -> bool:
        """Replaces the file's text. False means that it held this text already."""
        if text == self.content.raw:
            return False
        if is_read_only(self._target):
            raise self.make_refusal("it is read-only", "Make it writable, and run this again.")
        with report_edit_errors(self.path):
            self._target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._target, self.content.encode(text), private=False)
        return True

    def delete(self) -> None:
        """Deletes the file, and its folder if that is then empty and no link leads to it."""
        with report_edit_errors(self.path):
            self._target.unlink()
        if self._target == self.path:
            with suppress(OSError):
                self._target.parent.rmdir()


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

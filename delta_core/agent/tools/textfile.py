"""Reads and encodes text files for the file tools, with errors that tell the agent what to do."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from delta_core.base.editable_text import EditableText
from delta_core.base.schema.tool_calls import ToolError
from delta_core.base.text import is_binary, replace_surrogates

MAX_FILE_BYTES = 20_000_000
NEW_FILE = EditableText(b"", b"", "utf-8", "")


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
            data = b"" if status.st_size > MAX_FILE_BYTES else file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"Cannot read {shown}: {error.strerror}.") from error
    if max(status.st_size, len(data or b"")) > MAX_FILE_BYTES:
        raise ToolError(
            f"{shown} is over the file tools' limit of {MAX_FILE_BYTES:,} bytes. "
            "Use a command such as head, grep or sed."
        )
    return data or b""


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

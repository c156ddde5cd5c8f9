"""A text file as it is on disk, so that an edit leaves every other byte alone."""

import codecs
import os
import re
import stat
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from delta_core.schema.tool_calls import ToolError

MAX_FILE_BYTES = 20_000_000
LINE_END = re.compile(r"\r\n|\r|\n")
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True)
class TextFile:
    data: bytes
    bom: bytes
    encoding: str
    raw: str
    """With the line ends that the file has."""

    @property
    def text(self) -> str:
        return unix_lines(self.raw)

    @property
    def line_end(self) -> str:
        """The commonest one."""
        return next(iter(Counter(LINE_END.findall(self.raw)).most_common(1)), ("\n", 0))[0]

    def encode(self, raw: str) -> bytes:
        try:
            return self.bom + raw.encode(self.encoding, _errors(self.encoding, self.data))
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is encoded as {self.encoding}, which has no "
                f"{error.object[error.start]!a}. Use an escape or another character."
            ) from error


NEW_FILE = TextFile(b"", b"", "utf-8", "")


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, shown: str) -> bytes | None:
    """None if there is no such file."""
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


def load(path: Path, shown: str) -> TextFile | None:
    data = read_bytes(path, shown)
    if data is None:
        return None
    bom, named = next(((b, name) for b, name in _BOMS if data.startswith(b)), (b"", None))
    for encoding in [named] if named else _guesses(data):
        try:
            raw = data[len(bom) :].decode(encoding, _errors(encoding, data))
        except UnicodeDecodeError:
            continue
        if "\0" not in raw:
            return TextFile(data, bom, encoding, raw)
    raise ToolError(f"{shown} is a binary file of {len(data):,} bytes. These tools handle text.")


def _guesses(data: bytes) -> list[str]:
    if b"\0" not in data:
        return ["utf-8", "cp1252", "latin-1"]
    # UTF-16 without a BOM has zero bytes all along one side.
    even, odd = data[0:512:2].count(0), data[1:512:2].count(0)
    if max(even, odd) > max(4 * min(even, odd), len(data[:512]) // 4):
        return ["utf-16-le" if odd > even else "utf-16-be"]
    return []


def _errors(encoding: str, data: bytes) -> str:
    """UTF-8 with a few stray bytes is still UTF-8. Those bytes are carried through unchanged."""
    if encoding != "utf-8" or data.isascii():
        return "strict"
    valid = data.decode("utf-8", "ignore")
    damaged = len(valid.encode()) < len(data) and not valid.isascii()
    return "surrogateescape" if damaged else "strict"

"""A file's text in a form that can be edited and written back with every other byte intact."""

import re
from collections import Counter
from dataclasses import dataclass

from delta_core.base.text import detect_encoding, normalize_newlines

LINE_END = re.compile(r"\r\n|\r|\n")
_BOM = "\ufeff"


@dataclass(frozen=True)
class EditableText:
    """A file's bytes together with their text and encoding."""

    data: bytes
    bom: bytes
    encoding: str
    raw: str
    """The text with the line ends that the file has. An unreadable byte is a lone surrogate."""

    @classmethod
    def from_bytes(cls, data: bytes) -> "EditableText":
        """Raises UnicodeDecodeError for UTF-16 or UTF-32 that is cut short or damaged."""
        encoding = detect_encoding(data)
        # Text that is added to plain ASCII is UTF-8. Chardet says cp1252 if it has colour codes.
        if encoding in ("ascii", "utf-8-sig") or (encoding == "cp1252" and data.isascii()):
            encoding = "utf-8"
        elif encoding in ("utf-16", "utf-32"):
            # Python would write these in this machine's byte order, not in the file's.
            encoding += "-le" if data.startswith(_BOM.encode(f"{encoding}-le")) else "-be"
        raw = data.decode(encoding, "surrogateescape")
        bom = _BOM.encode(encoding) if raw.startswith(_BOM) else b""
        return cls(data, bom, encoding, raw.removeprefix(_BOM))

    @property
    def text(self) -> str:
        """The text with `\\n` line ends."""
        return normalize_newlines(self.raw)

    @property
    def line_end(self) -> str:
        """The file's commonest line end."""
        counts = Counter(LINE_END.findall(self.raw))
        return max(counts, key=counts.__getitem__, default="\n")

    def encode(self, raw: str) -> bytes:
        """The file's bytes once its text is `raw`. Raises UnicodeError if they cannot hold it."""
        # Shift-JIS and Big5 have two codes for some characters, and Python writes only one of them.
        if self.bom + self._encode(self.raw) != self.data:
            raise UnicodeError("some of its characters would be written back with other bytes")
        return self.bom + self._encode(raw)

    def _encode(self, text: str) -> bytes:
        # Lone surrogates are written only to a file that had unreadable bytes of its own.
        had_unreadable = re.search("[\udc80-\udcff]", self.raw)
        errors = "surrogateescape" if had_unreadable else "strict"
        return text.encode(self.encoding, errors)

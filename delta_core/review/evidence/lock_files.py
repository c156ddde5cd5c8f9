"""Shortens the diff of a lock file to its changed packages, their versions and their hosts.

No format is parsed. Lock files all group lines under a package, by indentation or by a `name`
field. Lines that are known to say nothing new are dropped, and any other is kept.
"""

import re
from dataclasses import dataclass, field
from posixpath import basename
from typing import Literal

from delta_core.base.schema.changes import Hunk, Line

_LOCK_FILE = re.compile(
    r".+\.lock(?:file)?|.+[.-]lock\.(?:json|hcl)|.+-lock\.ya?ml|pylock\b.*\.toml"
    r"|go(?:\.work)?\.sum|npm-shrinkwrap\.json|Package\.resolved"
)
_CHECKSUM = re.compile(
    r"\b(?:sha\d+[-:=]|h1:|zh:)[\w+/=]{20,}|(?<![\w/@#=.-])(?:\d+\w*/)?[0-9a-f]{64,}\b"
)
_ADDRESS = re.compile(r"([a-z][\w+]*://[^/\s]+)([^\s,}\]]*)")
_NAME_FIELD = re.compile(r"(?:- )?(?:name|identity) ?[=:] ?([^\s,]+)")
_NOISE = re.compile(
    r"[\W_]*|\[+[\w.-]+\]+|description ?[=:] .*|integrity"
    r"|[\w@/.-]+ ?[=:] ?(?:\{? ?\w+ ?[=:])?[\W_]*"
    r"|\{ ?(?:name|file) = [^,]+(?:, hash = ?)? ?\}"
    r"|(?!version)[\w@/.-]+(?: ?[=:])? \(?(?:npm:)?(?:[~^<>*]|!=)[^/:]*"
)
"""Punctuation, prose, a field that held only a checksum, and the ranges that a package asks for."""


@dataclass
class _Entry:
    """What some lines say about one package."""

    label: str
    number: int | None
    details: list[str] = field(default_factory=list)

    def describe(self) -> str:
        """Returns the package's row in a summary."""
        details = ", ".join(dict.fromkeys(self.details))
        return ": ".join(filter(None, [self.label, details]))


def is_lock_file(path: str) -> bool:
    """Whether a file's name says that a package manager pins versions in it."""
    return bool(_LOCK_FILE.fullmatch(basename(path)))


def summarize_hunk(hunk: Hunk) -> Hunk:
    """Returns a row for each changed package, or the hunk itself if no such row differs."""
    before, after = _list_entries(hunk, "removed"), _list_entries(hunk, "added")
    lines = []
    for text, number in before.items():
        if text not in after:
            lines.append(Line(kind="removed", text=text, old=number))
    for text, number in after.items():
        if text not in before:
            lines.append(Line(kind="added", text=text, new=number))
    return Hunk(lines=lines) if lines else hunk


def _list_entries(hunk: Hunk, side: Literal["added", "removed"]) -> dict[str, int | None]:
    """Returns a row for each package on one side of a hunk, with the line where it starts."""
    entries: list[_Entry] = []
    enclosing: list[tuple[float, _Entry]] = []
    for line in hunk.lines:
        if line.kind not in (side, "context") or not line.text.strip():
            continue
        number = line.new if side == "added" else line.old
        depth: float = len(line.text) - len(line.text.lstrip())
        text = re.sub("[\"']", "", _CHECKSUM.sub("", line.text)).strip().rstrip(",")
        name = _NAME_FIELD.fullmatch(text)
        if name:
            # The fields beside a name belong to it, as if they stood under it.
            depth -= 0.5
        while enclosing and enclosing[-1][0] >= depth:
            enclosing.pop()
        owner = enclosing[-1][1] if enclosing else None
        if name or line.text.rstrip().endswith(("{", "[", ":")):
            label = name[1] if name else text.rstrip("{[:= ")
            # A heading such as `source` means nothing without the package that it stands under.
            if owner and owner.details and not name:
                label = f"{owner.label} {label}"
            entries.append(_Entry(label, number))
            enclosing.append((depth, entries[-1]))
        elif not _NOISE.fullmatch(text):
            if not owner or _is_a_package(text):
                label = owner.label if owner else ""
                owner = _Entry(label, number)
                entries.append(owner)
            owner.details.append(_shorten_addresses(text, owner.label))
    # A heading says something by itself only if it has a version, as `left-pad@1.3.0` has.
    telling = [entry for entry in entries if entry.details or re.search(r"\d\.\d", entry.label)]
    return {entry.describe(): entry.number for entry in telling}


def _is_a_package(text: str) -> bool:
    """Whether a line names a package and its version by itself, as `rails (7.1.0)` does."""
    return bool(re.search(r"[@(]\d+\.\d|: [\[{].*\d\.\d", text)) and "://" not in text


def _shorten_addresses(text: str, label: str) -> str:
    """Cuts an address to its host if the rest is only the package's own archive."""
    address = _ADDRESS.search(text)
    if not address:
        return text
    package = label.partition(" ")[0].rpartition("node_modules/")[2]
    name = re.split(r"(?<=.)@", package)[0].rpartition("/")[2]
    archive = address[2].partition("#")[0].rpartition("/")[2]
    if re.match(re.sub(r"[\W_]", ".", name) + r"-\d", archive, re.IGNORECASE):
        return f"from {address[1]}"
    return text

"""File names as text that JSON can carry and that leads back to the same bytes."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence

# A byte that is not UTF-8 becomes a private-use character, as do the bytes of such a character.
_FIRST = 0x10FE00
_NEEDS_ESCAPE = re.compile("[\udc80-\udcff\U0010fe80-\U0010feff]")
_ESCAPED_BYTE = re.compile("[\U0010fe80-\U0010feff]")


def to_name(raw: bytes) -> str:
    """A file name's bytes as text. `to_bytes` reverses it exactly."""
    text = raw.decode(errors="surrogateescape")
    return text if text.isascii() else _NEEDS_ESCAPE.sub(_escape_bytes, text)


def _escape_bytes(match: re.Match[str]) -> str:
    return "".join(chr(_FIRST + byte) for byte in match[0].encode(errors="surrogateescape"))


def to_bytes(name: str) -> bytes:
    """The bytes that `to_name` made this name from."""
    if not name.isascii():
        name = _ESCAPED_BYTE.sub(lambda match: chr(0xDC00 + ord(match[0]) - _FIRST), name)
    return name.encode(errors="surrogateescape")


def on_disk(root: os.PathLike[str], name: str) -> str:
    """The path that opens the file `name` under `root`."""
    return f"{os.fspath(root)}/{os.fsdecode(to_bytes(name))}"


def from_disk(root: os.PathLike[str], path: str | os.PathLike[str]) -> str:
    """The name of the file at `path`, from `root`. It reverses `on_disk`."""
    return to_name(os.fsencode(os.path.relpath(path, root)))


def is_outside(name: str) -> bool:
    """Whether a name, given from the project's root, leaves the project."""
    return f"{name}/".startswith("../")


def split(output: bytes) -> list[str]:
    """The fields of git's `-z` output."""
    return to_name(output).split("\0")[:-1]


def join(names: Iterable[str]) -> bytes:
    """The names as input for a git command that takes `-z --stdin`."""
    return b"".join(to_bytes(name) + b"\0" for name in names)


def list_parents(path: str) -> Iterator[str]:
    """The folders above a path, outermost first, each with a final slash."""
    return (path[: match.end()] for match in re.finditer("/(?!$)", path))


def is_covered(path: str, listing: Container[str]) -> bool:
    """Whether a listing holds the path or a folder above it."""
    return path in listing or any(folder in listing for folder in list_parents(path))


def keep_outermost(paths: Sequence[str]) -> list[str]:
    """The paths that do not lie inside another of them."""
    listing = set(paths)
    return [path for path in paths if not any(folder in listing for folder in list_parents(path))]


def format_names(paths: Iterable[str], most: int = 10) -> str:
    """The first `most` paths for a message, with a count of the rest."""
    names = sorted(paths)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest

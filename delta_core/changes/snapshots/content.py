"""Reads stored file contents as text, and recognises what git does to them on checkout."""

import hashlib
import re

from delta_core.base.notebooks import is_notebook, render_notebook
from delta_core.base.text import decode, is_binary
from delta_core.changes.snapshots.disk import UNSTORED

_IDENT = re.compile(rb"\$Id: [0-9a-f]{40,64} \$")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")
_SOURCE_FILE = re.compile(
    r"\.(pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|groovy|clj|cs|fs|swift|dart|zig"
    r"|[ch](pp|xx)?|cc|mm?|rb|php|p[lm]|lua|r|jl|exs?|erl|hs|ml|nim|(ba|z)?sh|ps1|sql|tf)$",
    re.IGNORECASE,
)


def is_code(path: str) -> bool:
    """Whether a file's name says that it holds source code."""
    return bool(_SOURCE_FILE.search(path))


def as_text(data: bytes, path: str = "") -> str | None:
    """The text that the reviewer and the checks see, or None for a binary or unstored file.

    Only the bytes decide, so that no git attribute can take a file out of review. If `path` names
    a notebook, the text is its cells' source.
    """
    if data.startswith(UNSTORED) or is_binary(text := decode(data)):
        return None
    text = (is_notebook(path) and render_notebook(text)) or text
    return text.replace("\0", "\u2400")


def with_lf(data: bytes) -> bytes:
    """The bytes with each CRLF turned into LF."""
    return data.replace(b"\r\n", b"\n")


def without_ident(data: bytes) -> bytes:
    """The bytes with each `$Id: … $` that git expanded put back to `$Id$`."""
    return _IDENT.sub(b"$Id$", data)


def is_lfs_pointer_to(pointer: bytes, data: bytes) -> bool:
    """Whether `pointer` is what Git LFS commits for `data`."""
    match = _LFS_POINTER.match(pointer)
    return bool(match and match[1].decode() == hashlib.sha256(data).hexdigest())


def could_check_out_as(committed: bytes, working: bytes) -> bool:
    """Whether line ends, `ident` or Git LFS explain how `working` differs from `committed`."""
    return with_lf(committed) == with_lf(without_ident(working)) or is_lfs_pointer_to(
        committed, working
    )

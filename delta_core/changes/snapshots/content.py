"""Reads stored file contents as text, and recognises what git does to them on checkout."""

import hashlib
import re

from delta_core.base.notebooks import is_notebook, render_notebook
from delta_core.base.text import decode, is_binary
from delta_core.changes.snapshots.disk import UNSTORED

_IDENT = re.compile(rb"\$Id: [0-9a-f]{40,64} \$")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")
_NOISE_CHARACTERS = r"\x00-\x08\x0e-\x1f\x7f\ufffd"
_NOISE = f"[{_NOISE_CHARACTERS}]"
_FEW_LETTERS = rf"[^{_NOISE_CHARACTERS}\n]{{0,15}}+"
_BINARY_RUN = re.compile(rf"{_NOISE}(?:{_FEW_LETTERS}(?:\n++{_FEW_LETTERS})?{_NOISE})*+")
"""Binary data, with the few readable characters that it holds by chance, but never a whole line."""
_SOURCE_FILE = re.compile(
    r"\.(pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|groovy|clj|cs|fs|swift|dart|zig"
    r"|[ch](pp|xx)?|cc|mm?|rb|php|p[lm]|lua|r|jl|exs?|erl|hs|ml|nim|(ba|z|fi)?sh|ps1|sql|tf"
    r"|bats?|cmd|mk|astro|elm)$",
    re.IGNORECASE,
)
_PROSE_SUFFIXES = (
    ".md", ".mdx", ".mdc", ".markdown", ".rst", ".txt", ".adoc", ".org", ".rdoc", ".tex",
)  # fmt: skip


def is_code(path: str) -> bool:
    """Whether a file's name says that it holds source code."""
    return bool(_SOURCE_FILE.search(path))


def is_prose(path: str) -> bool:
    """Whether a file's name says that it is a page of text, such as a guide or a changelog."""
    return path.lower().endswith(_PROSE_SUFFIXES)


def as_text(data: bytes, path: str = "") -> str | None:
    """The text that the reviewer and the checks see, or None for a binary or unstored file.

    The bytes decide, so that no git attribute can take a file out of the checks. If `path` names
    a notebook, the text is its cells' source. A script keeps its text around any binary data.
    """
    if data.startswith(UNSTORED):
        return None
    text = decode(data)
    if is_binary(text):
        return _BINARY_RUN.sub(_name_binary_run, text) if _may_run(data, text, path) else None
    text = (is_notebook(path) and render_notebook(text)) or text
    return text.replace("\0", "\u2400")


def _may_run(data: bytes, text: str, path: str) -> bool:
    """Whether a file that is mostly binary could still be run, as a script with a payload can."""
    if text.startswith("#!"):
        return True
    if is_code(path):
        # Videos end in `.ts` too. Each of their packets of 188 bytes starts with a G.
        return not data[: 3 * 188 : 188].startswith(b"GG")
    first_noise = re.search(_NOISE, text)
    text_end = first_noise.start() if first_noise else len(text)
    lines = text[:text_end].rpartition("\n")[0]
    # Formats such as PDF have a header of text too, but it has no line of words.
    return not text.startswith("%") and bool(re.search(r"[a-z]{2}[ (]\S+.{4}", lines))


def _name_binary_run(run: re.Match[str]) -> str:
    """A placeholder for binary data, with a digest so that a diff shows when the data changes."""
    digest = hashlib.sha256(run[0].encode(errors="replace")).hexdigest()[:8]
    return f"[binary data: {len(run[0]):,} characters, digest {digest}]"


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

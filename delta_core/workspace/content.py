"""Tells text from binary by the bytes alone, which no attribute can change."""

import codecs
import hashlib
import re

from delta_core.base.text import decode
from delta_core.workspace.disk import UNSTORED

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_IDENT = re.compile(rb"\$Id: [0-9a-f]{40,64} \$")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")
_SAMPLE = 8_000


def as_text(data: bytes) -> str | None:
    if data.startswith(UNSTORED):
        return None
    if b"\0" not in data:
        return decode(data)
    head = data[:_SAMPLE]
    if data.startswith(_WIDE_MARKS) or head.count(0) * 4 >= len(head):
        return None if _CONTROL.search(decode(head)) else decode(data)
    # A stray zero byte in a comment must not take a source file out of review.
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return None
    if len(_CONTROL.findall(text[:_SAMPLE])) * 20 > len(head):
        return None
    return decode(data.replace(b"\0", "\u2400".encode()))


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def without_ident(data: bytes) -> bytes:
    return _IDENT.sub(b"$Id$", data)


def points_at(pointer: bytes, data: bytes) -> bool:
    """Whether `pointer` is what Git LFS commits for `data`."""
    match = _LFS_POINTER.match(pointer)
    return bool(match and match[1].decode() == hashlib.sha256(data).hexdigest())


def could_check_out_as(committed: bytes, working: bytes) -> bool:
    return with_lf(committed) == with_lf(without_ident(working)) or points_at(committed, working)

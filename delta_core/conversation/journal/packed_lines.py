"""Compresses many lines of a journal into one line, which needs nothing else to be read.

A packed line is an xz stream in which `=` is written `=e`, and a line feed `=n`. That adds less
than 1%. Format 2 held the stream in a JSON object, in base64, which adds a third.
"""

import base64
import io
import lzma
from collections.abc import Iterator

# Every xz stream starts and ends with these bytes, and no JSON text does.
_START, _END = b"\xfd7zXZ\0", b"YZ\n"
_FORMAT_2_START, _FORMAT_2_END = b'{"xz":"', b'","type":"packed"}\n'
STARTS, ENDS = (_START, _FORMAT_2_START), (_END, _FORMAT_2_END)
"""A packed line starts and ends with one of these."""
# This bounds the memory that reading needs, and what one damaged byte can cost.
_MOST_BYTES = 2_000_000
_SHORT_BYTES = 12_000
# A `pb` of 0 suits text, which has no alignment.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": _MOST_BYTES, "pb": 0}]


def pack(lines: list[bytes]) -> Iterator[bytes]:
    """Yields the lines with every run of plain ones packed."""
    # Each packed line pays anew for the rules and reports that every request repeats. So the last
    # one takes more entries while it is short.
    packed = [number for number, line in enumerate(lines) if line.startswith(STARTS)]
    if packed and len(lines[last := packed[-1]]) < _SHORT_BYTES:
        lines = [*lines[:last], *unpack(lines[last]), *lines[last + 1 :]]
    run = bytearray()
    for line in lines:
        is_packed = line.startswith(STARTS)
        if run and (is_packed or len(run) >= _MOST_BYTES):
            yield _compress(run)
            run.clear()
        if is_packed:
            yield line
        else:
            run += line
    if run:
        yield _compress(run)


def unpack(line: bytes) -> list[bytes]:
    """The entries that a stored line holds. A plain or damaged one comes back as it is."""
    if not line.startswith(STARTS):
        return [line]
    decompressor = lzma.LZMADecompressor()
    try:
        data = decompressor.decompress(_read_stream(line))
    except (lzma.LZMAError, ValueError):
        return [line]
    # Data after the stream is another line, which a damaged line feed has joined to this one.
    rest = [decompressor.unused_data + b"\n"] if decompressor.unused_data else []
    return io.BytesIO(data).readlines() + rest if decompressor.eof else [line]


def _read_stream(line: bytes) -> bytes:
    if line.startswith(_FORMAT_2_START):
        return base64.b64decode(line.removeprefix(_FORMAT_2_START).partition(b'"')[0])
    return line.removesuffix(b"\n").replace(b"=n", b"\n").replace(b"=e", b"=")


def _compress(data: bytearray) -> bytes:
    stream = lzma.compress(data, filters=_FILTERS)
    return stream.replace(b"=", b"=e").replace(b"\n", b"=n") + b"\n"

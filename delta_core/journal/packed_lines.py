"""Compresses many lines of a journal into one line, which is still JSON."""

import base64
import io
import lzma
from collections.abc import Iterator

START, END = b'{"xz":"', b'","type":"packed"}\n'
# This bounds the memory that reading needs, and what one damaged byte can cost.
_MOST_BYTES = 2_000_000
_SHORT_BYTES = 16_000
_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": _MOST_BYTES}]


def pack(lines: list[bytes]) -> Iterator[bytes]:
    """Yields the lines with every run of plain ones packed."""
    # Each packed line pays anew for the rules and reports that every request repeats. So the last
    # one takes more entries while it is short.
    packed = [number for number, line in enumerate(lines) if line.startswith(START)]
    if packed and len(lines[last := packed[-1]]) < _SHORT_BYTES:
        lines = [*lines[:last], *unpack(lines[last]), *lines[last + 1 :]]
    run = bytearray()
    for line in lines:
        is_packed = line.startswith(START)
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
    """The lines that a packed line holds. A damaged one comes back as it is."""
    try:
        data = lzma.decompress(base64.b64decode(line[len(START) : -len(END)]))
    except (lzma.LZMAError, ValueError):
        return [line]
    return io.BytesIO(data).readlines()


def _compress(data: bytearray) -> bytes:
    return START + base64.b64encode(lzma.compress(data, filters=_FILTERS)) + END

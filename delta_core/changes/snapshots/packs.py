"""Moves a store's objects into packs, where a new version of a file costs only its difference."""

import mmap
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from delta_core.base.git.runner import Git
from delta_core.errors import DeltaError

# What a loose object takes beyond its size: about a disk block, and another for its folder.
_LOOSE_OVERHEAD = 8192
_WORTH_PACKING = 400_000
# A Delta that is quitting waits for the packing, so large objects and packs stay as they are.
_MOST_BYTES = 16_000_000
_ALWAYS_MERGED_BYTES = 500_000
# A pack's index has a header, 256 running counts of ids by their first byte, and the sorted ids.
_COUNTS_START = 8
_IDS_START = _COUNTS_START + 256 * 4


class Packs:
    """The packs of one store. Only one process at a time may call `pack` or `keep_only`.

    An object's old file is removed only once a new pack holds it, so others can read and write
    meanwhile, and a crash loses nothing.
    """

    def __init__(self, git: Git, id_size: int) -> None:
        self._git = git.using("pack.compression=6", "pack.threads=1")
        self._objects = git.folder / "objects"
        self._id_size = id_size

    def holds(self, oid: str) -> bool:
        """Whether a pack has the object. One that is being moved to another pack may be missed."""
        wanted = bytes.fromhex(oid)
        for index in self._list_indexes():
            with suppress(OSError, DeltaError), _map_index(index) as data:
                if wanted in self._read_ids(data, wanted[0], wanted[0]):
                    return True
        return False

    def pack(self) -> None:
        """Puts the loose objects and the smaller packs into one pack, if that saves enough room."""
        loose: list[Path] = []
        total = 0
        for file in self._list_loose():
            if 0 < (size := file.stat().st_size) <= _MOST_BYTES - total:
                loose.append(file)
                total += size
        if total + len(loose) * _LOOSE_OVERHEAD < _WORTH_PACKING:
            return
        merged = []
        for size, index in sorted((_measure_pack(i), i) for i in self._list_indexes()):
            # A pack joins only a pack of about its own size, so that it is seldom rewritten.
            if size <= max(2 * total, _ALWAYS_MERGED_BYTES) and total + size <= _MOST_BYTES:
                merged.append(index)
                total += size
        self._replace(loose, merged, self._list_ids(loose, merged))

    def list_all(self) -> set[str]:
        """The id of every object in the store, loose or packed."""
        loose = [file for file in self._list_loose() if file.stat().st_size]
        return self._list_ids(loose, self._list_indexes())

    def keep_only(self, oids: set[str]) -> None:
        """Deletes every other object. Nothing else may be using the store."""
        self._replace(self._list_loose(), self._list_indexes(), oids)
        # A crash can leave half a pack, which has no index.
        for file in list((self._objects / "pack").glob("*")):
            if not file.with_suffix(".idx").exists():
                file.unlink()

    def _replace(self, loose: list[Path], indexes: list[Path], oids: set[str]) -> None:
        name = ""
        if oids:
            listed = "".join(f"{oid}\n" for oid in sorted(oids)).encode()
            prefix = str(self._objects / "pack" / "pack")
            name = self._git.text("pack-objects", "-q", "--delta-base-offset", prefix, stdin=listed)
        for index in indexes:
            # The same objects give a pack of the same name.
            if index.stem != f"pack-{name}":
                for suffix in (".idx", ".pack", ".rev"):
                    index.with_suffix(suffix).unlink(missing_ok=True)
        for file in loose:
            file.unlink(missing_ok=True)
        for folder in {file.parent for file in loose}:
            with suppress(OSError):
                folder.rmdir()

    def _list_ids(self, loose: Iterable[Path], indexes: Iterable[Path]) -> set[str]:
        oids = {file.parent.name + file.name for file in loose}
        for index in indexes:
            with _map_index(index) as data:
                ids = self._read_ids(data, 0, 255)
            oids.update(ids.hex(" ", self._id_size).split())
        return oids

    def _read_ids(self, index: mmap.mmap, first: int, last: int) -> bytes:
        """The ids in an index whose first byte is from `first` to `last`, end to end."""
        counts = (0, *struct.unpack_from(">256I", index, _COUNTS_START))
        start, end = (_IDS_START + counts[n] * self._id_size for n in (first, last + 1))
        return index[start:end]

    def _list_loose(self) -> list[Path]:
        return list(self._objects.glob("??/" + "?" * (2 * self._id_size - 2)))

    def _list_indexes(self) -> list[Path]:
        return list((self._objects / "pack").glob("pack-*.idx"))


def _measure_pack(index: Path) -> int:
    return index.with_suffix(".pack").stat().st_size


@contextmanager
def _map_index(file: Path) -> Iterator[mmap.mmap]:
    if file.stat().st_size < _IDS_START:
        raise DeltaError(f"{file} is damaged.", "Delete it. The snapshots in its pack are lost.")
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data

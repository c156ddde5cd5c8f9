"""Moves a store's objects into packs, where a new version of a file costs only its difference."""

from contextlib import suppress
from pathlib import Path

from delta_core.base.git.runner import Git

# What a loose object takes beyond its size: about a disk block, and another for its folder.
_LOOSE_OVERHEAD = 8192
_WORTH_PACKING = 400_000
# A Delta that is quitting waits for the packing, so large objects and packs stay as they are.
_MOST_BYTES = 16_000_000
_ALWAYS_MERGED_BYTES = 500_000


class Packs:
    """The packs of one store. Only one process at a time may call `pack` or `keep_only`.

    An object's old file is removed only once a new pack holds it, so others can read and write
    meanwhile, and a crash loses nothing.
    """

    def __init__(self, git: Git) -> None:
        self._git = git.using("pack.compression=6", "pack.threads=1")
        self._objects = git.folder / "objects"

    def pack(self) -> None:
        """Puts the loose objects and the smaller packs into one pack, if that saves enough room."""
        loose: list[Path] = []
        total = 0
        for file in self._list_loose():
            size = file.stat().st_size
            if 0 < size <= _MOST_BYTES - total:
                loose.append(file)
                total += size
        if total + len(loose) * _LOOSE_OVERHEAD < _WORTH_PACKING:
            return
        merged = []
        for pack in sorted(self._list_packs(), key=lambda pack: pack.stat().st_size):
            size = pack.stat().st_size
            # A pack joins only a pack of about its own size, so that it is seldom rewritten.
            if size <= max(2 * total, _ALWAYS_MERGED_BYTES) and total + size <= _MOST_BYTES:
                merged.append(pack)
                total += size
        new = self._write_pack([file.parent.name + file.name for file in loose])
        if merged:
            merged.append(new)
            new = self._write_pack([pack.name for pack in merged], "--stdin-packs")
        self._delete(loose, [pack for pack in merged if pack != new])

    def list_all(self) -> set[str]:
        """The id of every object in the store, loose or packed."""
        listing = ("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
        # A power cut can leave an empty file.
        empty = set()
        for file in self._list_loose():
            if not file.stat().st_size:
                empty.add(file.parent.name + file.name)
        return set(self._git.text(*listing).split()) - empty

    def keep_only(self, oids: set[str]) -> None:
        """Deletes every other object. Nothing else may be using the store."""
        new = self._write_pack(sorted(oids))
        self._delete(self._list_loose(), [pack for pack in self._list_packs() if pack != new])
        # A crash can leave half a pack, which has no index.
        for file in list((self._objects / "pack").glob("*")):
            if not file.with_suffix(".idx").exists():
                file.unlink()

    def _write_pack(self, wanted: list[str], *options: str) -> Path:
        """Has git pack these objects, or packs. The same objects give a pack of the same name."""
        prefix = self._objects / "pack" / "pack"
        command = ("pack-objects", "-q", "--delta-base-offset", *options, str(prefix))
        listing = "".join(f"{item}\n" for item in wanted)
        name = self._git.text(*command, stdin=listing.encode())
        # Packs hold the copies of ignored files too, which may be secrets.
        for file in prefix.parent.glob(f"pack-{name}.*"):
            file.chmod(0o400)
        return prefix.with_name(f"pack-{name}.pack")

    def _delete(self, loose: list[Path], packs: list[Path]) -> None:
        for pack in packs:
            for suffix in (".idx", ".pack", ".rev"):
                pack.with_suffix(suffix).unlink(missing_ok=True)
        for file in loose:
            file.unlink(missing_ok=True)
        for folder in {file.parent for file in loose}:
            with suppress(OSError):
                folder.rmdir()

    def _list_loose(self) -> list[Path]:
        return list(self._objects.glob("??/[0-9a-f][0-9a-f]*"))

    def _list_packs(self) -> list[Path]:
        return [index.with_suffix(".pack") for index in self._objects.glob("pack/pack-*.idx")]

"""Delta's own git object store, which any number of Deltas can use at once."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from delta_core.base.git.runner import Git
from delta_core.base.storage import private_dir, report_write_errors, write_atomically
from delta_core.changes.snapshots.packs import Packs
from delta_core.errors import DeltaError

_OBJECTS_PER_READ = 200
_CONFIG = """\
[core]
repositoryformatversion = 1
filemode = true
compression = 1
protectNTFS = false
attributesFile = /dev/null
[extensions]
objectformat = {algorithm}
"""
# This outranks every .gitattributes, so files are stored and compared as they are on disk.
_ATTRIBUTES = "* -text -crlf -ident !eol !filter !working-tree-encoding !diff\n"


class Store:
    """A bare git repository in Delta's state folder, which holds the content of every snapshot."""

    def __init__(self, project: Path, algorithm: str) -> None:
        self.path = project / f"snapshots-{algorithm}"
        self.algorithm = algorithm
        if not (self.path / "HEAD").exists():
            self._create()
        self.git = Git(self.path).using(
            GIT_DIR=self.path, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1"
        )
        """Sees only the store, so whatever it writes is a copy that `git gc` cannot take."""
        self.packs = Packs(self.git)
        self._borrowed: dict[Path, None] = {}
        with report_write_errors(self.path):
            # Every user of the store shares this lock, so that nothing is deleted under it.
            self._lock = os.open(self.path / "in-use", os.O_RDWR | os.O_CREAT, 0o600)
            self.close = weakref.finalize(self, os.close, self._lock)
            """Gives the lock up. That also happens when the store is no longer referred to."""
            fcntl.flock(self._lock, fcntl.LOCK_SH)
        self.empty_tree = self.write(b"", "tree")

    def _create(self) -> None:
        for name in ("", "objects", "refs", "info", "indexes", "scratch"):
            private_dir(self.path / name)
        files = {
            "config": _CONFIG.format(algorithm=self.algorithm),
            "info/attributes": _ATTRIBUTES,
            "HEAD": "ref: refs/heads/unused\n",
        }
        with report_write_errors(self.path):
            for name, text in files.items():
                write_atomically(self.path / name, text.encode())

    def claim(self) -> bool:
        """Keeps every other Delta out until `close`. False means that one is using the store."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def keep_only(self, oids: set[str]) -> None:
        """Deletes every other object, and what crashes left behind. Call `claim` first."""
        self.packs.keep_only(oids)
        shutil.rmtree(self.path / "scratch", ignore_errors=True)
        private_dir(self.path / "scratch")

    def borrow(self, objects: Path) -> None:
        """Lets reads reach a repository's objects too."""
        self._borrowed[objects] = None

    @property
    def reader(self) -> Git:
        """A git runner that sees the borrowed repositories' objects as well as the store's."""
        quoted = []
        for folder in list(self._borrowed):
            escaped = str(folder).replace("\\", "\\\\").replace('"', '\\"')
            quoted.append(f'"{escaped}"')
        return self.git.using("core.bare=true", GIT_ALTERNATE_OBJECT_DIRECTORIES=":".join(quoted))

    def write(self, data: bytes, kind: str = "blob") -> str:
        """Stores an object and returns its id."""
        whole = f"{kind} {len(data)}\0".encode() + data
        oid = hashlib.new(self.algorithm, whole).hexdigest()
        file = self._file(oid)
        with suppress(OSError):
            # A power cut can leave an empty file.
            if os.path.getsize(file):
                return oid
        with report_write_errors(self.path):
            descriptor, temporary = tempfile.mkstemp(dir=self.path / "scratch")
            try:
                with open(descriptor, "wb") as stream:
                    stream.write(zlib.compress(whole, 1))
                _move_into_folder(temporary, file)
            except OSError:
                os.unlink(temporary)
                raise
        return oid

    def has(self, oid: str) -> bool:
        """Whether something that `write` stored is still there."""
        return not self.find_missing([oid])

    def find_missing(self, oids: Iterable[str]) -> set[str]:
        """The objects among `oids` that the store does not have itself."""
        not_loose = [oid for oid in oids if not os.path.isfile(self._file(oid))]
        return find_missing_objects(self.git, not_loose)

    def read(self, oid: str) -> bytes:
        """An object's content. Raises DeltaError if it is missing."""
        return self.read_all([oid])[oid]

    def read_all(self, oids: Iterable[str]) -> dict[str, bytes]:
        """The content of several objects by id, read with at most one git command."""
        found: dict[str, bytes] = {}
        packed = []
        for oid in dict.fromkeys(oids):
            if loose := self.read_loose(oid):
                found[oid] = loose[1]
            else:
                packed.append(oid)
        if packed:
            found |= self._read_packed(packed)
        return found

    def read_loose(self, oid: str) -> tuple[str, bytes] | None:
        """An object's kind and content. None means that only git can read it, if it exists."""
        try:
            with open(self._file(oid), "rb") as stream:
                header, _, content = zlib.decompress(stream.read()).partition(b"\0")
        except (OSError, zlib.error):
            return None
        return header.partition(b" ")[0].decode(), content

    def _read_packed(self, oids: list[str]) -> dict[str, bytes]:
        output = self.reader.run("cat-file", "--batch", stdin="\n".join([*oids, ""]).encode())
        found = {}
        position = 0
        for oid in oids:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                raise DeltaError(
                    f"The git object {oid} is neither in the repository nor in {self.path}.",
                    "In a partial clone, fetch it with `git show`. A deleted snapshot is lost.",
                )
            found[oid] = output[start : start + int(size)]
            position = start + int(size) + 1
        return found

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder, removed on exit."""
        with (
            report_write_errors(self.path),
            tempfile.TemporaryDirectory(dir=self.path / "scratch") as folder,
        ):
            yield Path(folder)

    def _file(self, oid: str) -> str:
        return f"{self.path}/objects/{oid[:2]}/{oid[2:]}"


def find_missing_objects(git: Git, oids: Iterable[str]) -> set[str]:
    """The objects, among those given, that `git` cannot read."""
    wanted = "".join(f"{oid}\n" for oid in oids)
    if not wanted:
        return set()
    rows = git.text("cat-file", "--buffer", "--batch-check=%(objectname)", stdin=wanted.encode())
    return {row.split()[0] for row in rows.splitlines() if row.endswith(" missing")}


def _move_into_folder(source: str, target: str) -> None:
    """Moves a file and makes its folder, again if packing removes the empty folder in between."""
    while True:
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(target))
        try:
            return os.replace(source, target)
        except FileNotFoundError:
            if not os.path.exists(source):
                raise


def find_reachable(store: Store, texts: Iterable[bytes]) -> set[str]:
    """The objects that `texts` name, those that these name in turn, and so on.

    It looks for anything that is spelt like an id, and knows no stored format. So a new kind of
    reference is safe without a change here, and a mistake only keeps too much.
    """
    size = len(store.empty_tree)
    written_id = re.compile(rb"[0-9a-f]{%d,}" % size)
    tree_row = re.compile(rb"\d+ [^\0]+\0(.{%d})" % (size // 2), re.DOTALL)
    unreached = store.packs.list_all()
    reached: list[str] = []

    def follow(data: bytes) -> None:
        # An escape such as `\u0000` can run into the id after it.
        named = {run[-size:].decode() for run in written_id.findall(data)}
        position = 0
        while row := tree_row.match(data, position):
            named.add(row[1].hex())
            position = row.end()
        reached.extend(named & unreached)
        unreached.difference_update(named)

    follow(store.empty_tree.encode())
    for text in texts:
        follow(text)
    done = 0
    while batch := reached[done : done + _OBJECTS_PER_READ]:
        done += len(batch)
        for data in store.read_all(batch).values():
            follow(data)
    return set(reached)

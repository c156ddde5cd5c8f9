"""Masks secrets: by their shape, and by the values that the project's files of secrets hold."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from posixpath import splitext

from delta_core.base import secret_shapes as shapes
from delta_core.base.folder_names import THIRD_PARTY_FOLDERS
from delta_core.base.git import file_names
from delta_core.base.secrets import DATA_SUFFIXES, LineRedactor, is_secret_file
from delta_core.changes.snapshots import disk, tool_folders
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.secret_values import (
    LONGEST_LINE,
    list_secret_keys,
    list_variable_keys,
    make_digest,
    make_fingerprint,
)

_LARGEST_FILE_OF_SECRETS = 2**20
_LARGEST_OTHER_FILE = 64 * 2**10
_MOST_IGNORED_FILES = 200
_MOST_IGNORED_FOLDERS = 50
_MOST_ENTRIES_IN_A_FOLDER = 50
"""An ignored folder with more entries holds data or build output, and not settings."""
_FINGERPRINT = re.compile(r"(\d+):(..):[0-9a-f]+", re.DOTALL)


class SecretLines:
    """Masks the secrets in any text that goes to a reviewer or into a report."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._redactor = LineRedactor()
        self.known: dict[str, str] = {}
        """The file that each secret is from, by a digest, so that no value is ever stored.

        A value that is masked everywhere has its length and first two letters before the digest.
        """
        self._index: tuple[int, dict[str, set[int]]] = (0, {})

    def learn(self, paths: Iterable[str], ignored: Iterable[str] = ()) -> dict[str, str]:
        """Learns the secrets in the environment and in the files of secrets among `paths`.

        Any `ignored` file may hold some too, whatever its name. Returns what was learnt from files.
        """
        for name, value in os.environ.items():
            self._remember(list_variable_keys(name, value), f"the variable {name}")
        private = self._list_ignored_files(ignored)
        wanted = dict.fromkeys([*filter(is_secret_file, paths), *private])
        found: dict[str, str] = {}
        for path, status in disk.stat_paths(self._root, wanted):
            file = Path(file_names.on_disk(self._root, path))
            largest = _LARGEST_FILE_OF_SECRETS if is_secret_file(path) else _LARGEST_OTHER_FILE
            try:
                if status and file.is_file() and file.stat().st_size <= largest:
                    text = as_text(file.read_bytes()) or ""
                    keys = list_secret_keys(path, text, is_ignored=path in private)
                    found |= self._remember(keys, path)
            except OSError:
                continue
        return found

    def learn_text(self, path: str, text: str) -> None:
        """Learns the secrets in some text of the file at `path`."""
        self._remember(list_secret_keys(path, text), path)

    def _remember(self, keys: Iterable[str], origin: str) -> dict[str, str]:
        """Adds keys to `known`, and returns each with the place where it was first found."""
        found = {key: self.known.get(key, origin) for key in keys}
        if found:
            # Another thread may be masking, so `known` is replaced and never changed.
            self.known = self.known | found
        return found

    def _list_ignored_files(self, ignored: Iterable[str]) -> list[str]:
        """Returns the ignored files nearest to the root, and the data files in ignored folders."""
        nearest_first = sorted(ignored, key=lambda path: path.count("/"))
        files = [path for path in nearest_first if not path.endswith("/")]
        folders = [path for path in nearest_first if path.endswith("/")]
        opened = 0
        while folders and opened < _MOST_IGNORED_FOLDERS:
            folder = folders.pop(0)
            is_third_party = tool_folders.name_of(folder) in THIRD_PARTY_FOLDERS
            if is_third_party or tool_folders.has_output_name(folder):
                continue
            opened += 1
            children = disk.list_children(self._root, folder, _MOST_ENTRIES_IN_A_FOLDER + 1)
            if len(children) > _MOST_ENTRIES_IN_A_FOLDER:
                continue
            for child in children:
                if child.endswith("/"):
                    folders.append(child)
                elif is_secret_file(child) or splitext(child)[1] in DATA_SUFFIXES:
                    files.append(child)
        files.sort(key=lambda path: not is_secret_file(path))
        return files[:_MOST_IGNORED_FILES]

    def origin(self, line: str) -> str | None:
        """The file that a known secret in this line is from, or None if the line has none."""
        for _, path in self._find_known(line):
            return path
        return None

    def mask(self, text: str) -> str:
        """Returns a line, or several, with each secret's value withheld and all else unchanged.

        Mask a text before you shorten it, because part of a secret is not recognised.
        """
        text = self._redactor.redact(text)
        found = []
        for span, path in self._find_known(text):
            found.append((span, f"[withheld: a value in {path}]"))
        for span in shapes.find_secrets(text):
            found.append((span, shapes.WITHHELD))
        return shapes.replace_spans(text, found) if found else text

    def mask_commands(self, text: str) -> str:
        """Like `mask`, for commands and their output, which may print a whole file of secrets.

        So every setting of such a file is masked. In code, that would hide `MODE=test` too.
        """
        text, found = self.mask(text), []
        for name, value, span, _ in shapes.find_assignments(text, any_name=True):
            if path := self.known.get(make_digest(f"setting {name}={value}")):
                found.append((span, f"[withheld: a value in {path}]"))
        return shapes.replace_spans(text, found)

    def mask_file(self, path: str, text: str) -> str:
        """Like `mask`, for a file's whole text, which tells more. Each line keeps its number."""
        self.learn_text(path, text)
        return "\n".join(map(self.mask, text.split("\n")))

    def _find_known(self, text: str) -> Iterator[tuple[shapes.Span, str]]:
        known = self.known
        if not known:
            return
        index = self._index_lengths()
        pairs = index if len(index) < len(text) else set(map(str.__add__, text, text[1:]))
        for pair in pairs:
            start = text.find(pair) if pair in index else -1
            while start >= 0:
                for length in index[pair]:
                    if path := known.get(make_fingerprint(text[start : start + length])):
                        yield (start, start + length), path
                start = text.find(pair, start + 1)
        if "=" in text or ":" in text:
            is_short = len(text) <= LONGEST_LINE or "\n" in text[:LONGEST_LINE]
            for name, value, span, is_literal in shapes.find_assignments(text, any_name=is_short):
                path = known.get(make_digest(f"{name}={value}"))
                if not path and is_literal and shapes.may_name_a_secret(name):
                    path = known.get(make_digest(f"={value}"))
                if path:
                    yield span, path

    def _index_lengths(self) -> dict[str, set[int]]:
        """Returns the lengths of the values that are masked everywhere, by their first letters."""
        known = self.known
        if self._index[0] != len(known):
            lengths: dict[str, set[int]] = {}
            for match in filter(None, map(_FINGERPRINT.fullmatch, known)):
                lengths.setdefault(match[2], set()).add(int(match[1]))
            self._index = (len(known), lengths)
        return self._index[1]

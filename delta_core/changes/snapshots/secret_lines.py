"""Masks secrets: by their shape, and by the values that the project's files of secrets hold."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from delta_core.base import secret_shapes as shapes
from delta_core.base.git import file_names
from delta_core.base.secrets import SHORTEST_SECRET, LineRedactor, is_secret_file
from delta_core.changes.snapshots import disk
from delta_core.changes.snapshots.content import as_text, is_code

_LARGEST_FILE = 64 * 2**10
_MOST_IGNORED_FILES = 200
_LONGEST_LINE = 20_000
"""A longer line is generated, or data. It is searched for secrets' names, but not for all."""
_SHORTEST_DISTINCT_WORDS = 12
"""A shorter plain value, such as `postgres`, turns up in ordinary code too."""
_FINGERPRINT = re.compile(r"(\d+):(..):[0-9a-f]+", re.DOTALL)
_SENSITIVE = re.compile(r"""\bsensitive"? ?[=:] ?true""")
_ENTRY_NAME = re.compile(
    r"""\b(?:(?P<type>type)|name|key)"? ?[=:] ?["']?([\w.-]{1,100})|"([\w.-]{1,100})": \{$"""
)
_BARE_VALUE = re.compile(r"[^\s#\[(<{}=-][^\s(=]*=*(?<![^\w=])(?<![A-Z_]=)|[\w+/]{24,}=")
# Writing a statement into a file of secrets must not hide it from the reviewer.
STATEMENT = re.compile(r"""\w{3}\([\w."' ,=]*(?:\)|$)|^[\w.]+\[|\$\(\w+ |`.+`|\s[|&;]+\s""")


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
        """Reads the files of secrets among `paths`, and returns what that adds to `known`.

        Any `ignored` file of settings may be one too, whatever its name.
        """
        settings = [path for path in ignored if not (path.endswith("/") or is_code(path))]
        settings.sort(key=lambda path: path.count("/"))
        wanted = [*filter(is_secret_file, paths), *settings[:_MOST_IGNORED_FILES]]
        found: dict[str, str] = {}
        for path, status in disk.stat_paths(self._root, dict.fromkeys(wanted)):
            file = Path(file_names.on_disk(self._root, path))
            try:
                if status and file.is_file() and file.stat().st_size <= _LARGEST_FILE:
                    found |= self.learn_text(path, as_text(file.read_bytes()) or "")
            except OSError:
                continue
        return found

    def learn_text(self, path: str, text: str) -> dict[str, str]:
        """Learns the secrets in some text of the file at `path`, and returns the new ones."""
        keys = [_fingerprint(text[start:end]) for start, end in shapes.find_private_keys(text)]
        keys = [key for key in keys if int(key.partition(":")[0]) >= SHORTEST_SECRET]
        is_script = is_code(path) or text.startswith("#!")
        lines = [line[:_LONGEST_LINE] for line in text.split("\n")]
        if is_secret_file(path) and not is_script:
            for line in lines:
                keys += _list_keys_in_file_of_secrets(line)
        if is_secret_file(path) or not is_script:
            is_key = shapes.may_name_a_secret if is_secret_file(path) else shapes.names_a_secret
            marked = _find_secret_entries(lines)
            for number, line in enumerate(lines):
                if number in marked or shapes.may_name_a_secret(line):
                    keys += _list_keys_in_settings(line, is_key, is_script, number in marked)
        found = {key: self.known.get(key, path) for key in keys}
        self.known = self.known | found
        return found

    def origin(self, line: str) -> str | None:
        """The file that a known secret in this line is from, or None if the line has none."""
        return next((path for _, path in self._find_known(line)), None)

    def mask(self, text: str) -> str:
        """Returns a line, or several, with each secret's value withheld and all else unchanged.

        Mask a text before you shorten it, because part of a secret is not recognised.
        """
        text = self._redactor.redact(text)
        found = [(span, f"[withheld: a value in {path}]") for span, path in self._find_known(text)]
        found += [(span, shapes.WITHHELD) for span in shapes.find_secrets(text)]
        return shapes.replace_spans(text, found) if found else text

    def mask_commands(self, text: str) -> str:
        """Like `mask`, for commands and their output, which may print a whole file of secrets.

        So every setting of such a file is masked. In code, that would hide `MODE=test` too.
        """
        text, found = self.mask(text), []
        for name, value, span, _ in shapes.find_assignments(text, any_name=True):
            if path := self.known.get(_digest(f"setting {name}={value}")):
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
                    if path := known.get(_fingerprint(text[start : start + length])):
                        yield (start, start + length), path
                start = text.find(pair, start + 1)
        if "=" in text or ":" in text:
            is_short = len(text) <= _LONGEST_LINE or "\n" in text[:_LONGEST_LINE]
            for name, value, span, is_literal in shapes.find_assignments(text, any_name=is_short):
                path = known.get(_digest(f"{name}={value}"))
                if not path and is_literal and shapes.may_name_a_secret(name):
                    path = known.get(_digest(f"={value}"))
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


def _find_secret_entries(lines: Sequence[str]) -> set[int]:
    """Returns the lines where a field called `value` is a secret, as a line nearby says."""
    marked: set[int] = set()
    for number, line in enumerate(lines):
        if _SENSITIVE.search(line):
            marked.update(range(number - 2, number + 2))
        elif (heading := _ENTRY_NAME.search(line)) and shapes.names_a_secret(
            heading[heading.lastindex or 0]
        ):
            # A type stands well above the fields that it describes.
            marked.update(range(number, number + (25 if heading["type"] else 2)))
    return marked


def _list_keys_in_file_of_secrets(line: str) -> Iterator[str]:
    """Yields what `known` is to hold for a line in which any value may be a secret."""
    values = [line[start:end] for start, end in shapes.find_secrets(line)]
    if _BARE_VALUE.fullmatch(line.strip()):
        values.append(line.strip())
    if "://" in line:
        # A webhook's address is itself the key.
        values += filter(shapes.is_opaque, re.findall(r"(?<=[/=])[\w-]{16,}", line))
    for value in values:
        if _is_distinct(value) and not STATEMENT.search(value):
            yield _fingerprint(value)
    done = 0
    for name, value, (start, end), _ in shapes.find_assignments(line, any_name=True):
        if start < done or value.startswith("{"):
            continue
        first_word = value
        yield _digest(f"setting {name}={value}")
        if line[start - 1] not in "\"'" and not re.search(r"\w=", line[end:]):
            # A value without quotes runs to the end of its line, whatever it holds.
            value = re.split(r"\s+#", line[start:])[0].rstrip(", \t")
        done = start + len(value)
        if STATEMENT.search(value) or len(value) < 4:
            continue
        is_key = shapes.may_name_a_secret(name) and not shapes.is_label(name, value)
        if is_key or shapes.is_opaque(value):
            yield from _list_keys(name, value)
            yield _digest(f"{name}={first_word}")
        elif name.isupper() and not shapes.is_plain(value) and "://" not in value:
            yield _digest(f"{name}={first_word}")


def _list_keys_in_settings(
    line: str, is_key: Callable[[str], bool], is_script: bool, in_secret_entry: bool
) -> Iterator[str]:
    """Yields what `known` is to hold for a line in which only a name tells a secret."""
    for name, value, (_, end), is_literal in shapes.find_assignments(
        line, any_name=in_secret_entry
    ):
        is_marked = in_secret_entry and name in ("value", "result")
        is_named = is_key(name) and not shapes.is_label(name, value)
        if not (is_marked or is_named) or STATEMENT.search(value) or len(value) < 4:
            continue
        # Only a whole setting says that an unquoted word is a value, and not a name in code.
        ends_line = re.fullmatch(r"\s*(#.*)?", line[end:]) and not re.search(r"[(\[{;]", value)
        is_setting = ends_line and not is_script
        if is_literal or (is_setting and not re.fullmatch(r"[A-Za-z_.]+[!?]?", value)):
            yield from _list_keys(name, value)
        elif is_setting:
            yield _digest(f"{name}={value}")


def _list_keys(name: str, value: str) -> list[str]:
    """A distinct secret is masked everywhere, and any other where it is given as a key."""
    if _is_distinct(value):
        return [_fingerprint(value)]
    return [_digest(f"{name}={value}"), _digest(f"={value}")]


def _is_distinct(value: str) -> bool:
    """Whether a value would not turn up by chance, so that it can be masked wherever it stands."""
    if re.fullmatch(r"[^\W\d]+(?:[ ./-][^\W\d]+)*", value):
        return len(value) >= _SHORTEST_DISTINCT_WORDS
    return len(value) >= 6


def _fingerprint(value: str) -> str:
    return f"{len(value)}:{value[:2]}:{_digest(value)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]

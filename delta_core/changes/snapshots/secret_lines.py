"""Recognises a line from a file of secrets when it turns up under another name."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.base.secrets import is_secret_file
from delta_core.base.text import decode
from delta_core.changes.snapshots import disk

_LARGEST_FILE = 64 * 2**10
_LONGEST_LINE = 10_000
# No call or statement has these shapes, so copying code into a file of secrets can't hide it.
_NAME = r"""(?:export )?["']?[\w./:@-]{1,200}?["']? ?[=:] *"""
_SECRET = re.compile(
    rf"(?P<name>{_NAME})(?P<value>(?=.{{4}})(?:[^\s(]+|\"[^\"$(]+\",?|'[^'(]+',?))"
    r"|[\w+/=]{24,}|(?:machine \S+ login \S+ )?password \S+"
)
_SECRET_NAME = re.compile(r"(?i)key|token|secret|pass|pwd|auth|cred|private|salt")
_RANDOM = re.compile(r"://[^/@]*:[^/@]+@|(?=[a-zA-Z]*\d)[a-zA-Z\d]{20}")
_PLACEHOLDER = re.compile(r"(?i)\W*(?:true|false|\d{1,5}|x+|change.?me|your[_-].*|<.*>|\$\{.*)\W*")


class SecretLines:
    """Remembers digests of the lines in files of secrets, to mask copies of them elsewhere."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.known: dict[str, str] = {}
        """The file that each line is from, by the line's digest."""

    def learn(self, paths: Iterable[str]) -> dict[str, str]:
        """Reads the secret files among `paths`, and returns what that adds to `known`."""
        found: dict[str, str] = {}
        for path, status in disk.stat_paths(self._root, filter(is_secret_file, paths)):
            file = Path(file_names.on_disk(self._root, path))
            try:
                small = status and file.is_file() and file.stat().st_size <= _LARGEST_FILE
                lines = decode(file.read_bytes()).split("\n") if small else []
            except OSError:
                continue
            found |= {_digest(line): path for line in lines if _match_secret(line)}
        self.known |= found
        return found

    def origin(self, line: str) -> str | None:
        """The file of secrets that holds this line, or None if none does."""
        return self.known.get(_digest(line)) if self.known and _match_secret(line) else None

    def mask(self, line: str) -> str:
        """The line, with its value withheld if a file of secrets holds the same line."""
        origin = self.origin(line)
        match = origin and _match_secret(line)
        return f"{match['name'] or ''}[withheld: the same as in {origin}]" if match else line


def _match_secret(line: str) -> re.Match[str] | None:
    match = _SECRET.fullmatch(line.strip()) if len(line) <= _LONGEST_LINE else None
    if not (match and match["name"]):
        return match
    # Ordinary settings are rightly the same in `.env.example`.
    looks_secret = _SECRET_NAME.search(match["name"]) or _RANDOM.search(match["value"])
    return match if looks_secret and not _PLACEHOLDER.fullmatch(match["value"]) else None


def _digest(line: str) -> str:
    return hashlib.sha256(line.strip().encode(errors="replace")).hexdigest()[:32]

"""Keeps verdicts on disk, so that the same question is never paid for twice."""

import hashlib
import json
import lzma
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from delta_core import __version__
from delta_core.base.record import Record
from delta_core.base.storage import private_dir, report_write_errors, write_atomically
from delta_core.schema.report import RuleResult

KEPT_DAYS = 30


class StoredVerdict(Record):
    """A rule's result, with the conditions for reusing it that its key can't express."""

    result: RuleResult
    tree: str | None = None
    """The snapshot that the reviewer read with its tools. None if it looked nothing up."""
    files: list[str] = []
    """Files that must still be part of the change."""


class _VerdictFile(Record):
    """The verdicts that share a key, by rule id."""

    version: Literal[1] = 1
    verdicts: dict[str, StoredVerdict] = {}


class VerdictStore:
    """A folder with one compressed file for each key. Losing one only costs a request."""

    def __init__(self, folder: Path, reviewer: str, *, fresh: bool) -> None:
        """`reviewer` identifies the model. With `fresh`, verdicts are saved but never reused."""
        self._folder = folder
        self._reviewer = reviewer
        self._fresh = fresh

    def load(self, key: str) -> dict[str, StoredVerdict]:
        """Returns the verdicts that may be reused under `key`, by rule id."""
        return {} if self._fresh else self._read(key)

    def save(self, key: str, verdicts: Mapping[str, StoredVerdict | None]) -> None:
        """Adds or replaces verdicts under `key`. None removes the rule's earlier verdict."""
        earlier = self._read(key)
        kept = {rule_id: one for rule_id, one in {**earlier, **verdicts}.items() if one}
        if kept != earlier:
            text = json.dumps(_VerdictFile(verdicts=kept).model_dump())
            with report_write_errors(private_dir(self._folder)):
                write_atomically(self._find_file(key), lzma.compress(text.encode(), preset=1))

    def remove_expired(self) -> None:
        """Deletes the files that were written more than `KEPT_DAYS` ago."""
        for file in self._folder.glob("*.json.xz"):
            with suppress(OSError):
                if _has_expired(file):
                    file.unlink()

    def _read(self, key: str) -> dict[str, StoredVerdict]:
        file = self._find_file(key)
        try:
            data = {} if _has_expired(file) else json.loads(lzma.decompress(file.read_bytes()))
            stored = _VerdictFile.model_validate(data)
        except (OSError, ValueError, lzma.LZMAError):
            return {}
        return {
            rule_id: one for rule_id, one in stored.verdicts.items() if one.result.id == rule_id
        }

    def _find_file(self, key: str) -> Path:
        return self._folder / f"{digest(__version__, self._reviewer, key)}.json.xz"


def digest(*values: object) -> str:
    """Returns a SHA-256 digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _has_expired(file: Path) -> bool:
    return time.time() - file.stat().st_mtime > KEPT_DAYS * 24 * 3600

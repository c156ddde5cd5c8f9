"""Keeps verdicts on disk, so that the same question is never paid for twice.

A stored pass approves a change with no request, so each file is signed together with its name. One
that was edited, written by another program or copied from another name is ignored.
"""

import hashlib
import json
import lzma
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from delta_core import __version__
from delta_core.base.record import Record, as_json
from delta_core.base.schema.report import RuleResult
from delta_core.base.storage import (
    is_signed,
    private_dir,
    report_write_errors,
    sign,
    write_atomically,
)
from delta_core.errors import DeltaError

KEPT_DAYS = 30
_SECONDS_PER_DAY = 86_400


class StoredVerdict(Record):
    """A rule's result, with the condition for reusing it that its key can't express."""

    result: RuleResult
    """It is stored without the rule's text, which the reviewer takes from the rulebook."""
    tree: str | None = None
    """The snapshot in which the reviewer looked things up. None if it looked nothing up."""


class _VerdictFile(Record):
    """The verdicts that share a key. Each is given once, with the ids of the rules that got it."""

    version: Literal[3]
    signature: str
    verdicts: list[tuple[list[str], StoredVerdict]]


class VerdictStore:
    """A folder with one compressed file for each key. Losing one only costs a request."""

    def __init__(self, folder: Path, reviewer: str, *, fresh: bool) -> None:
        """`reviewer` identifies the model. With `fresh`, verdicts are saved but never reused.

        CI is always fresh: the code under review may have run there, and could read the key.
        """
        self._folder = folder
        self._reviewer = reviewer
        self._fresh = fresh or bool(os.environ.get("CI"))

    def load(self, key: str) -> dict[str, StoredVerdict]:
        """Returns the verdicts that may be reused under `key`, by rule id."""
        return {} if self._fresh else self._read(key)

    def save(self, key: str, verdicts: Mapping[str, StoredVerdict | None]) -> None:
        """Adds or replaces verdicts under `key`. None removes the rule's earlier verdict."""
        earlier = self._read(key)
        merged = {**earlier, **verdicts}
        kept = {rule_id: _relabel(one, rule_id) for rule_id, one in merged.items() if one}
        if kept != earlier:
            file = self._find_file(key)
            with report_write_errors(private_dir(self._folder)):
                write_atomically(file, _encode(kept, file.name))
            self._remove_expired()

    def _remove_expired(self) -> None:
        """Deletes the files that were written more than `KEPT_DAYS` ago, at most once a day.

        The store does this itself, since `delta review` opens no conversation and has no upkeep.
        """
        mark = self._folder / "swept"
        with suppress(OSError):
            # A mark from the future shows that the clock was wrong.
            if mark.exists() and abs(_measure_age_in_days(mark)) < 1:
                return
            mark.touch(mode=0o600)
        for file in self._folder.glob("*.json.xz"):
            with suppress(OSError):
                if _measure_age_in_days(file) > KEPT_DAYS:
                    file.unlink()

    def _read(self, key: str) -> dict[str, StoredVerdict]:
        file = self._find_file(key)
        try:
            if _measure_age_in_days(file) > KEPT_DAYS:
                return {}
            stored = _VerdictFile.model_validate(json.loads(lzma.decompress(file.read_bytes())))
            if not is_signed(_join_for_signing(stored, file.name), stored.signature):
                return {}
        except (OSError, ValueError, RecursionError, lzma.LZMAError, DeltaError):
            return {}
        verdicts = {}
        for ids, verdict in stored.verdicts:
            for rule_id in ids:
                verdicts[rule_id] = _relabel(verdict, rule_id)
        return verdicts

    def _find_file(self, key: str) -> Path:
        return self._folder / f"{digest(__version__, self._reviewer, key)}.json.xz"


def digest(*values: object) -> str:
    """Returns a SHA-256 digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _encode(verdicts: Mapping[str, StoredVerdict], name: str) -> bytes:
    """The content of the file called `name`, with these verdicts."""
    groups: dict[str, tuple[list[str], StoredVerdict]] = {}
    for rule_id, verdict in verdicts.items():
        shared = _relabel(verdict, "")
        ids, _ = groups.setdefault(as_json(shared), ([], shared))
        ids.append(rule_id)
    stored = _VerdictFile(version=3, signature="", verdicts=list(groups.values()))
    stored.signature = sign(_join_for_signing(stored, name))
    return lzma.compress(as_json(stored).encode(), preset=1)


def _join_for_signing(stored: _VerdictFile, name: str) -> str:
    """What is signed for these verdicts in the file called `name`."""
    unsigned = as_json(stored.model_copy(update={"signature": ""}))
    return f"{name}\n{unsigned}"


def _relabel(verdict: StoredVerdict, rule_id: str) -> StoredVerdict:
    """A copy of the verdict with this rule id, and without a rule's text."""
    result = verdict.result.model_copy(update={"id": rule_id, "text": ""})
    return verdict.model_copy(update={"result": result})


def _measure_age_in_days(file: Path) -> float:
    return (time.time() - file.stat().st_mtime) / _SECONDS_PER_DAY

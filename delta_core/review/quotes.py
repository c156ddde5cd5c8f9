"""Looks a reviewer's quotes up in the evidence."""

import re
from collections.abc import Iterable

from delta_core.base.text import escape_controls
from delta_core.review.untrusted_text import escape_tags
from delta_core.schema.changes import FileChange
from delta_core.schema.report import Finding

_MARGIN = re.compile(r"^(?:\| ?)?(?:\d+ )?[-+]?", re.MULTILINE)


class Quotes:
    def __init__(self, files: Iterable[FileChange], texts: Iterable[str]) -> None:
        self._files = list(files)
        self._texts = list(texts)
        self._flattened: list[str] | None = None

    def add(self, text: str) -> None:
        """What the reviewer has read for itself is evidence too."""
        self._sources().append(_flat(text))

    def checked(self, finding: Finding) -> Finding:
        # A quote may have been copied with the margin that the prompt gave it.
        forms = {_flat(finding.quote), _flat(_MARGIN.sub("", finding.quote))} - {""}
        verified = any(form in source for form in forms for source in self._sources())
        line = finding.line or self._line(finding.path, forms)
        return finding.model_copy(update={"verified": verified, "line": line})

    def _line(self, path: str | None, forms: set[str]) -> int | None:
        added = (line for f in self._files if f.path == path for line in f.lines("added"))
        return next((line.new for line in added if any(f in _flat(line.text) for f in forms)), None)

    def _sources(self) -> list[str]:
        if self._flattened is None:
            sides = (
                "\n".join(line.text for line in hunk.lines if line.kind != left_out)
                for file in self._files
                for hunk in file.hunks
                for left_out in ("removed", "added")
            )
            self._flattened = [_flat(text) for text in (*sides, *self._texts)]
        return self._flattened


def _flat(text: str) -> str:
    return " ".join(escape_tags(escape_controls(" ".join(text.split()))).split())

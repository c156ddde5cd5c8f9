"""Looks a reviewer's quotes up in the evidence."""

import re
from collections.abc import Iterable

from delta_core.base.schema.changes import FileChange
from delta_core.base.schema.report import Finding
from delta_core.base.text import escape_controls
from delta_core.review.evidence.diff import join_side
from delta_core.review.untrusted_text import mask_for_prompt

_MARGIN = re.compile(r"^(?:\| ?)?(?:\d+[ \t])?[-+]?", re.MULTILINE)


class Quotes:
    """Checks that a reviewer's quotes are in the evidence, since a model can invent them."""

    def __init__(self, files: Iterable[FileChange], texts: Iterable[str]) -> None:
        self._files = list(files)
        self._texts = list(texts)
        self._flattened: list[str] | None = None

    def add(self, text: str) -> None:
        """Add text that the reviewer looked up, so that it may be quoted too."""
        self._list_searchable_texts().append(normalize_quote(text))

    def verify(self, finding: Finding) -> Finding:
        """Return the finding with `verified` set, and a missing line filled in if it is found."""
        forms = list_quote_forms(finding.quote)
        verified = any(contains_quote(text, forms) for text in self._list_searchable_texts())
        line = finding.line or self._find_line(finding.path, forms)
        return finding.model_copy(update={"verified": verified, "line": line})

    def _find_line(self, path: str | None, forms: set[str]) -> int | None:
        for file in self._files:
            if file.path != path:
                continue
            for line in file.lines("added"):
                if contains_quote(normalize_quote(line.text), forms):
                    return line.new
        return None

    def _list_searchable_texts(self) -> list[str]:
        """Returns the normalised evidence, with each hunk as it was before and after."""
        if self._flattened is None:
            texts = list(self._texts)
            for file in self._files:
                for hunk in file.hunks:
                    texts += [join_side([hunk], "added"), join_side([hunk], "removed")]
            self._flattened = list(map(normalize_quote, texts))
        return self._flattened


def contains_quote(normalized: str, forms: Iterable[str]) -> bool:
    """Whether a text from `normalize_quote` holds a quote in any of its forms."""
    return any(form in normalized for form in forms)


def list_quote_forms(quote: str) -> set[str]:
    """Return the quote as it is and without the margin that the prompt gave it, normalised."""
    return {normalize_quote(quote), normalize_quote(_MARGIN.sub("", quote))} - {""}


def normalize_quote(text: str) -> str:
    """Escape text as the prompt does and collapse whitespace, so that a true quote matches."""
    return " ".join(mask_for_prompt(escape_controls(" ".join(text.split()))).split())

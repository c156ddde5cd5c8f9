"""Puts a report's defects on lines that exist after the change, for tools that show them there."""

import hashlib
import json
import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from delta_core.base.notebooks import is_notebook
from delta_core.base.schema.changes import ChangeSet, FileChange, Line
from delta_core.base.schema.defects import Defect, group_failures
from delta_core.base.schema.report import Finding, Report
from delta_core.base.schema.rulebook import Rulebook, fingerprint_text
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.evidence.quotes import contains_quote, list_quote_forms, normalize_quote

_NO_PLACE = "This is about the change as a whole, not about this line."
_REMOVED = "This is about a line that was removed here."
_DELETED = "This is about a file that the change deletes."
_EARLIER = "This is about a line that only an earlier commit of the change has."


@dataclass(frozen=True)
class Location:
    """A file of the project, from its root. `line` is None for the file as a whole."""

    path: str
    line: int | None = None
    remark: str = ""
    """What a reader must know if the finding is not about the line itself."""
    content: str = ""
    """What tells this spot from others in a fingerprint, since line numbers shift."""
    is_stand_in: bool = False
    """The finding has no place of its own, so this one only gives it somewhere to be shown."""


@dataclass(frozen=True)
class Annotation:
    """One defect at one spot. `quote` is empty if the verdict quoted nothing."""

    defect: Defect
    spot: Location
    quote: str
    fingerprint: str = ""
    """Stays the same when lines or rules are inserted, or a model words its verdict anew."""


def annotate(report: Report, locator: "FindingLocator") -> list[Annotation]:
    """Blocks. Returns one annotation for each spot of each defect, with all the rules it breaks."""
    found: dict[object, Annotation] = {}
    for defect in group_failures(report):
        for finding in defect.findings or [Finding()]:
            spot = locator.place(finding) or locator.place_at_rule(defect.rules[0].id, finding)
            # Findings that cite a line in different ways may turn out to mean the same one.
            key = (spot, defect.reason if spot.is_stand_in else None)
            rules, quote = list(defect.rules), finding.quote
            if earlier := found.get(key):
                rules, quote = [*earlier.defect.rules, *rules], earlier.quote
            distinct = {rule.id: rule for rule in rules}
            found[key] = Annotation(Defect(list(distinct.values()), [finding]), spot, quote)
    return _add_fingerprints(sorted(found.values(), key=lambda a: (a.spot.path, a.spot.line or 0)))


def _add_fingerprints(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Returns the annotations with fingerprints. Equal lines are told apart by their order."""
    seen: Counter[str] = Counter()
    named = []
    for annotation in annotations:
        spot = annotation.spot
        rules = sorted(fingerprint_text(rule.text) for rule in annotation.defect.rules)
        key = json.dumps([rules, not spot.is_stand_in and spot.path, spot.content])
        seen[key] += 1
        digest = hashlib.sha256(f"{key} {seen[key]}".encode()).hexdigest()[:32]
        named.append(replace(annotation, fingerprint=digest))
    return named


class FindingLocator:
    """Finds where in the project, as a change leaves it, a finding belongs. Its methods block."""

    def __init__(self, workspace: Workspace, change: ChangeSet, rulebook: Rulebook) -> None:
        self._workspace = workspace
        self._change = change
        self._rules = {rule.id: rule for rule in rulebook.rules}
        self._sources = rulebook.sources
        self._files = {file.old_path: file for file in change.files if file.old_path}
        self._files |= {file.path: file for file in change.files}
        self._read = cache(self._read_lines)

    def place(self, finding: Finding) -> Location | None:
        """Returns None if the finding names no file that the project has or the change deletes."""
        path = posixpath.normpath(finding.path or ".")
        file = self._files.get(path)
        path = file.path if file else path
        forms = list_quote_forms(finding.quote.strip().partition("\n")[0])
        if file and file.status == "deleted":
            return Location(path, remark=_DELETED)
        if (lines := self._read(path)) is None:
            return None
        number = finding.line if finding.line and 0 < finding.line <= len(lines) else None
        if lines and not (number and _holds(lines[number - 1], forms)):
            if file and (spot := _search_diff(file, finding.line, forms)):
                return spot
            if self._is_only_in_a_commit(path, forms):
                return Location(path, remark=_EARLIER, content=normalize_quote(finding.quote))
        if lines:
            content = normalize_quote(lines[number - 1]) if number else ""
            return Location(path, number, content=content)
        # The lines of a secret file must not reach a fingerprint, and a binary file has none.
        if is_notebook(path) or (finding.line or 0) <= 0:
            return Location(path)
        return Location(path, finding.line)

    def _is_only_in_a_commit(self, path: str, forms: set[str]) -> bool:
        """Whether a quote is on a line that a commit added, and that the final file lacks."""
        for file in self._change.only_in_commits:
            if file.path == path and any(_holds(line.text, forms) for line in file.lines("added")):
                return True
        return False

    def place_at_rule(self, rule_id: str, finding: Finding) -> Location:
        """The spot for a finding with no place: the rule's own line, if the project has it."""
        rule, content = self._rules[rule_id], normalize_quote(finding.quote)
        if lines := self._read(rule.path):
            return Location(
                rule.path, min(rule.line, len(lines)), _NO_PLACE, content, is_stand_in=True
            )
        return Location(self.choose_any_file(), None, _NO_PLACE, content, is_stand_in=True)

    def choose_any_file(self) -> str:
        """A file to stand for the whole change: one with rules, or else a changed one."""
        changed = [file.path for file in self._change.files]
        paths = (path for path in (*self._sources, *changed) if self._read(path) is not None)
        tree = self._change.after.tree
        return next(paths, None) or [*self._workspace.trees.paths(tree), *changed, "."][0]

    def _read_lines(self, path: str) -> list[str] | None:
        """None if there is no such file. Empty for one whose lines can't be numbered or shown."""
        workspace, after = self._workspace, self._change.after
        if not (entry := workspace.trees.leaf(after.tree, path)):
            return None
        if not entry.is_file or is_notebook(path) or workspace.withholds(after, path):
            return []
        text = as_text(workspace.store.read(entry.oid), path)
        return text.removesuffix("\n").split("\n") if text else []


def _search_diff(file: FileChange, cited: int | None, forms: set[str]) -> Location | None:
    """The quoted line of the diff that is nearest to the `cited` number, which may be an old one.

    A removed line is placed at the line that now follows it, or else the one before.
    """
    matches: list[tuple[Line, int | None]] = []
    for hunk in file.hunks:
        following = max((line.new for line in hunk.lines if line.new), default=None)
        for line in reversed(hunk.lines):
            following = line.new or following
            if _holds(line.text, forms):
                matches.append((line, following))
    if not matches:
        return None

    def rank(match: tuple[Line, int | None]) -> tuple[bool, bool, int]:
        line = match[0]
        distance = abs((line.new or line.old or 0) - (cited or 0))
        return distance > 0, line.kind != "added", distance

    line, number = min(matches, key=rank)
    remark = _REMOVED if line.kind == "removed" else ""
    return Location(file.path, number, remark, normalize_quote(line.text))


def _holds(line: str, forms: Iterable[str]) -> bool:
    return contains_quote(normalize_quote(line), forms)

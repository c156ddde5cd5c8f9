"""Parsed guidelines."""

import hashlib
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Literal

from pydantic import Field

from delta_core.base.globs import compile_globs
from delta_core.base.record import Record
from delta_core.base.text import normalize_nfc

Level = Literal["block", "warn", "off"]
"""Whether breaking a rule stops a change, is only reported, or is not looked for."""
Due = Literal["turn", "publish"]
"""Whether a rule must hold after each turn of the agent, or only once the work is published."""


@lru_cache(maxsize=8192)
def normalize_phrase(text: str) -> str:
    """Text without case, emphasis or line breaks."""
    return " ".join(normalize_nfc(text).replace("*", "").replace("`", "").casefold().split())


def normalize_rule_text(text: str) -> str:
    """What the copies of a rule have in common: its words, with no full stop at the end."""
    return normalize_phrase(text).rstrip(".。")


def fingerprint_text(text: str) -> str:
    """A short name for a rule's words, which stays the same when the rule moves or is rewrapped."""
    words = " ".join(normalize_nfc(text).split())
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:12]


class Place(Record):
    """A line of a file, whose path is given from the project's root."""

    path: str
    line: int


class Rule(Record):
    """One guideline in its author's words, with the file and line that it came from."""

    id: str
    text: str
    context: str = ""
    """What the rule needs to be read correctly: its subheading and its list's lead-in."""
    path: str
    line: int
    scope: str = ""
    """The folder, from the project's root, that the rule governs. Empty means everywhere."""
    globs: list[str] = Field(default_factory=list)
    """The files in that folder that it governs, as its author wrote them. Empty means all."""
    patterns: list[str] = Field(default_factory=list)
    """`globs` as `.gitignore` patterns from the project's root, since each tool has its dialect."""
    also: list[Place] = Field(default_factory=list)
    """The rule's copies in other files."""
    also_under: list[str] = Field(default_factory=list)
    """The other headings that those copies stand under, which may change what the rule means."""
    references: list[str] = Field(default_factory=list)
    """The documents that the rule links to. `Rulebook.documents` has their text."""
    web_pages: list[str] = Field(default_factory=list)
    """The addresses of guides that the rule points to. Delta does not read them."""
    asides: list[str] = Field(default_factory=list)
    """Text next to the rule that is no rule, such as a banner or a table of contents."""
    aliases: list[str] = Field(default_factory=list)
    """The ids and fingerprints of its parts, such as an example. Each names the whole rule."""
    secondary: bool = False
    """False if it comes from its folder's main file, such as `AGENTS.md`, or an import of that."""
    arrived: bool = False
    """Its file came into view during the pending change, as after a pull."""
    level: Level = "block"
    due: Due = "turn"

    @property
    def fingerprint(self) -> str:
        return fingerprint_text(self.text)

    @property
    def is_scoped(self) -> bool:
        """Whether the rule governs only some of the project's files."""
        return bool(self.scope or self.globs)

    def governs(self, path: str) -> bool:
        """Whether the rule applies to a path, given from the project's root."""
        if self.scope and not f"{path}/".startswith(f"{self.scope}/"):
            return False
        return not self.globs or _compile(tuple(self.patterns or self.globs))(path)

    def describe_scope(self) -> str:
        """What the rule governs, such as "only files under lib/ that match *.py"."""
        under = f" under {self.scope}/" if self.scope else ""
        matching = f" that match {', '.join(self.globs)}" if self.globs else ""
        return f"only files{under}{matching}" if self.is_scoped else "the whole project"


_compile = lru_cache(maxsize=4096)(compile_globs)


class Section(Record):
    """The rules under one heading of a guideline file."""

    id: str
    title: str
    under: str = ""
    """The file's title, where one stands above its sections."""
    origin: str = ""
    """Where the section is written. It is set only if another section has the same title."""
    has_heading: bool = True
    """False if its rules stand under no heading, so that the title is Delta's own."""
    rules: list[Rule]

    @property
    def label(self) -> str:
        """The title to show, which no other section of the rulebook has."""
        return f"{self.title} ({self.origin})" if self.origin else self.title

    def describe_context(self, rule: Rule) -> str:
        """The headings and the lead-in above one of its rules, on one line, or "" for none."""
        title = self.title if self.has_heading else ""
        parts = [self.under, title, *rule.context.split("\n")]
        own_heading = rule.text.partition("\n")[0]
        return " > ".join(part for part in parts if part and part != own_heading)


class SkippedFile(Record):
    """A file that looks like rules, or that a rule links to, and that is not in force."""

    path: str
    reason: str


class UnreadableFile(Record):
    """A file of rules that could not be read, so that nothing can be shown to comply with it."""

    path: str
    reason: str
    scope: str = ""
    """The folder that it governs. Empty means everywhere."""
    level: Level = "block"

    def governs(self, path: str) -> bool:
        """Whether its rules may apply to a path. It does not govern its own repair."""
        return path != self.path and (not self.scope or f"{path}/".startswith(f"{self.scope}/"))


class BoundPrecedent(Record):
    """A precedent from the settings, tied to its rule."""

    rule_id: str
    reason: str
    example: str = ""
    files: list[str] = []
    rule_scope: str = ""
    """What its rule governs, in words. Empty if that is the whole project."""

    def covers(self, path: str) -> bool:
        """Whether a path matches `files`. With no `files`, every path does."""
        return _compile(tuple(self.files))(path)


class Rulebook(Record):
    """All the rules in force. `bundled` means that Delta's defaults stand in for the project's."""

    bundled: bool = False
    sources: list[str]
    """Every file that rules were read from, imports too, from the project's root."""
    warnings: list[str] = []
    skipped: list[SkippedFile] = []
    unreadable: list[UnreadableFile] = []
    """Those of `skipped` that should be in force."""
    sections: list[Section]
    documents: dict[str, str] = {}
    """The text of each document that a rule links to, by path, as it was when the rules loaded."""
    watched: list[str] = []
    """Other paths that decide the rules: targets of symlinks, and linked files that are missing."""
    included: list[str] = []
    """The `rules.include` setting as `.gitignore` patterns. A new file that matches holds rules."""
    precedents: list[BoundPrecedent] = []
    precedent_warnings: list[str] = []
    """Those of `warnings` that are about precedents which name no single rule."""

    @property
    def rules(self) -> list[Rule]:
        rules = []
        for section in self.sections:
            rules += section.rules
        return rules

    @property
    def files(self) -> list[str]:
        """The paths at which an edit would change the rules or a document that they link to."""
        unreadable = [file.path for file in self.unreadable]
        return [*self.sources, *self.documents, *self.watched, *unreadable]

    @property
    def has_default_levels(self) -> bool:
        """Whether everything blocks at every turn."""
        rules_block = all((rule.level, rule.due) == ("block", "turn") for rule in self.rules)
        return rules_block and all(file.level == "block" for file in self.unreadable)

    @property
    def only_warns(self) -> bool:
        """Whether there are rules, and neither they nor a file that can't be read may block."""
        levels = [rule.level for rule in self.rules] + [file.level for file in self.unreadable]
        return bool(levels) and "block" not in levels

    def drop_off_rules(self) -> "Rulebook":
        """The same rulebook with only the rules that are judged."""
        return self.where(lambda rule: rule.level != "off")

    def select_rule_files(self, paths: Iterable[str]) -> set[str]:
        """Those of `paths` that are in `files`, or that the `rules.include` setting names."""
        files, is_included = set(self.files), _compile(tuple(self.included))
        return {path for path in paths if path in files or (self.included and is_included(path))}

    def find(self, name: str) -> Rule | None:
        """The rule with this id or fingerprint. None means that there is none, or several."""
        found = [rule for rule in self.rules if rule.id == name]
        found = found or [rule for rule in self.rules if rule.fingerprint == name]
        found = found or [rule for rule in self.rules if name in rule.aliases]
        return found[0] if len(found) == 1 else None

    def where(self, keep: Callable[[Rule], bool]) -> "Rulebook":
        """The same rulebook with only some rules. Ids stay as they are."""
        sections = []
        for section in self.sections:
            if rules := [rule for rule in section.rules if keep(rule)]:
                sections.append(section.model_copy(update={"rules": rules}))
        return self.model_copy(update={"sections": sections})

    def governing(self, paths: Iterable[str]) -> "Rulebook":
        """The rules that hold everywhere, and the scoped ones that govern any of `paths`.

        It keeps only the precedents and unreadable files that bear on those rules and paths.
        """
        listed = list(paths)

        def get_scope(rule: Rule) -> tuple[str, ...]:
            return (rule.scope, *(rule.patterns or rule.globs))

        # Many rules share a scope, and matching it against the paths is slow.
        one_rule_by_scope = {get_scope(rule): rule for rule in self.rules}
        scopes_in_play = set()
        for scope, rule in one_rule_by_scope.items():
            if not rule.is_scoped or any(map(rule.governs, listed)):
                scopes_in_play.add(scope)
        narrowed = self.where(lambda rule: get_scope(rule) in scopes_in_play)
        by_id = {rule.id: rule for rule in narrowed.rules}
        narrowed.precedents = []
        for precedent in self.precedents:
            ruled = by_id.get(precedent.rule_id)
            if ruled and any(ruled.governs(path) and precedent.covers(path) for path in listed):
                narrowed.precedents.append(precedent)
        narrowed.unreadable = [file for file in self.unreadable if any(map(file.governs, listed))]
        return narrowed

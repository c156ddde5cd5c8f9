"""Turns the model's sorting of the rules, and their record in history, into proposed settings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from delta_core.base.schema.rulebook import Due, Level, Rule, Rulebook
from delta_core.base.text import pluralize, replace_surrogates
from delta_core.events import Usage
from delta_core.review.adopt.advice import Conflict, RuleGroup
from delta_core.review.adopt.files import Guide, StaleFile
from delta_core.review.audit.tally import OFTEN, RuleTally, Tally
from delta_core.review.checks.saving import Entry, Included
from delta_core.review.rules.levels import apply_levels, name_rule, name_source
from delta_core.review.untrusted_text import flatten
from delta_core.settings import Check, LevelEntry

_LONGEST_REASON = 200
_MOST_SHARE_BROKEN, _SHARE_IF_OFTEN = 0.2, 0.1
"""The shares of past changes that make a rule warn: broken at all, and broken `OFTEN` times."""


@dataclass(frozen=True)
class ProposedLevel:
    """A new entry for `levels`, with the level and due moment that it results in."""

    entry: LevelEntry
    level: Level
    due: Due
    reason: str
    """Why it is proposed. The entry's own reason may also quote the rule."""
    rule: Rule | None = None
    """None if the entry is for a whole file."""


@dataclass(frozen=True)
class ProposedCheck:
    """A drafted check that history does not speak against."""

    check: Check
    rule_id: str
    reason: str


@dataclass
class Proposal:
    """All that `delta adopt` has found. Nothing of it is written until the user agrees."""

    rulebook: Rulebook
    """The rules, with the levels that they would have."""
    replayed: int = 0
    """How many past changes were judged."""
    levels: list[ProposedLevel] = field(default_factory=list)
    checks: list[ProposedCheck] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    stale: list[StaleFile] = field(default_factory=list)
    guides: list[Guide] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)

    def add_levels(self, levels: Sequence[ProposedLevel], current: Sequence[LevelEntry]) -> None:
        """Proposes more entries, to follow the `current` ones of the settings."""
        self.levels += levels
        self.rulebook = apply_levels(self.rulebook, [*current, *(one.entry for one in self.levels)])

    def list_entries(self) -> list[Entry]:
        """What to add to `.delta.yaml`."""
        included = [Included(name_source(guide.path)) for guide in self.guides if guide.split]
        checks = [one.check for one in self.checks]
        return [*included, *checks, *(one.entry for one in self.levels)]

    def to_json(self) -> dict[str, Any]:
        """Returns what `delta adopt --format json` prints."""
        levels = []
        for one in self.levels:
            outcome = {"level": one.level, "due": one.due, "id": one.rule and one.rule.id}
            levels.append(one.entry.model_dump() | outcome)
        return {
            "levels": levels,
            "checks": [one.check.model_dump(exclude_defaults=True) for one in self.checks],
            "conflicts": [conflict.model_dump() for conflict in self.conflicts],
            "stale": [file.model_dump() for file in self.stale],
            "guides": [guide.model_dump() for guide in self.guides],
            "notes": self.notes,
            "replayed": self.replayed,
            "usage": self.usage.model_dump(),
        }


def find_decided_rules(rulebook: Rulebook, entries: Sequence[LevelEntry]) -> set[str]:
    """The ids of the rules that the team has set by name or by file, which are left as they are."""
    specific = [entry for entry in entries if entry.rule or entry.source]
    marked = apply_levels(rulebook, [one.model_copy(update={"level": "off"}) for one in specific])
    return {rule.id for rule in marked.rules if rule.level == "off"}


def retire_stale_files(
    rulebook: Rulebook, stale: Sequence[StaleFile], conflicts: Sequence[Conflict]
) -> list[ProposedLevel]:
    """Turns off each stale file that contradicts a current one. Age alone is no reason."""
    path_of = {rule.id: rule.path for rule in rulebook.rules}
    stale_paths = {file.path for file in stale}
    retired = []
    for file in stale:
        for conflict in conflicts:
            paths = {path_of[rule_id] for rule_id in conflict.ids}
            if file.path in paths and (current := sorted(paths - stale_paths)):
                reason = _shorten(f"It contradicts {current[0]}. {file.reason}")
                entry = LevelEntry(source=name_source(file.path), level="off", reason=reason)
                retired.append(ProposedLevel(entry, "off", "turn", reason))
                break
    return retired


def turn_off(rulebook: Rulebook, rule: Rule, group: RuleGroup) -> ProposedLevel:
    """The entry for a rule that the model takes for background."""
    return _propose_level(rulebook, rule, {"level": "off"}, f"Background. {group.reason}")


def choose_levels(
    rulebook: Rulebook, open_ids: Collection[str], tally: Tally, late: Mapping[str, str]
) -> list[ProposedLevel]:
    """The entries that history calls for. `late` says why some rules are due at publishing."""
    proposed = []
    for rule in rulebook.rules:
        if rule.id not in open_ids:
            continue
        level, reason = _judge_record(tally.rules[rule.id])
        changes: dict[str, str] = {}
        reasons = []
        if level and level != rule.level:
            changes["level"] = level
            reasons.append(reason)
        if rule.id in late and rule.due != "publish":
            changes["due"] = "publish"
            reasons.append(late[rule.id])
        if changes:
            proposed.append(_propose_level(rulebook, rule, changes, " ".join(reasons)))
    return proposed


def _propose_level(
    rulebook: Rulebook, rule: Rule, changes: dict[str, str], reason: str
) -> ProposedLevel:
    """An entry for one rule. `changes` holds its new `level`, its new `due`, or both."""
    name, reason = name_rule(rulebook, rule), _shorten(reason)
    entry = LevelEntry.model_validate(name | changes | {"reason": reason})
    if entry.rule == rule.fingerprint:
        # Otherwise a reader of the settings could not tell which rule the entry is for.
        quoted = _shorten(f'{reason} The rule reads "{flatten(rule.text)[:40]}".')
        entry = entry.model_copy(update={"reason": quoted})
    return ProposedLevel(entry, entry.level or rule.level, entry.due or rule.due, reason, rule)


def _judge_record(record: RuleTally) -> tuple[Level | None, str]:
    """The level that a rule's history calls for, and why. None means that it never applied.

    A rare failure is what a gate is for, or a false alarm, so the rule still blocks.
    """
    if not record.applied:
        return None, ""
    share = record.failed / record.applied
    is_broken_often = record.failed >= OFTEN and share >= _SHARE_IF_OFTEN
    changes = f"{pluralize(record.applied, 'past change')} that it applied to"
    if share > _MOST_SHARE_BROKEN or is_broken_often:
        return "warn", f"Broken in {record.failed} of {changes}."
    return "block", f"Kept in {record.applied - record.failed} of {changes}."


def _shorten(reason: str) -> str:
    return flatten(replace_surrogates(reason)).strip()[:_LONGEST_REASON]

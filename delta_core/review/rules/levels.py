"""Gives each rule the level and the due moment that the `levels` setting asks for."""

import re
from collections.abc import Callable, Sequence

from delta_core.base.globs import compile_globs
from delta_core.base.schema.rulebook import Due, Level, Rule, Rulebook
from delta_core.errors import UsageError
from delta_core.review.rules.lookup import RuleIndex
from delta_core.settings import LevelEntry

_STRICTEST_FIRST: tuple[Level, ...] = ("block", "warn", "off")


class _Target:
    """One entry of `levels`, with the rule and the files that it names."""

    def __init__(self, entry: LevelEntry, rulebook: Rulebook, index: RuleIndex) -> None:
        """Raises UsageError if the entry matches no rule."""
        self.entry = entry
        sources = [entry.source] if entry.source else []
        self._has_file = compile_globs(sources)
        self._rule_id: str | None = None
        if entry.source:
            rulebook = _select_by_file(rulebook, self._has_file)
            unreadable = [file.path for file in rulebook.unreadable]
            if not (rulebook.sections or any(map(self._has_file, unreadable))):
                raise UsageError(
                    f'An entry of `levels` names the source "{entry.source}", '
                    "but no rule comes from such a file.",
                    "Correct the entry, or remove it. `delta rules` lists the files.",
                )
        if entry.rule:
            index = RuleIndex(rulebook) if entry.source else index
            self._rule_id = index.find(entry.rule, named_by="An entry of `levels`").id

    def covers(self, rule_id: str | None, path: str) -> bool:
        """Whether the entry holds for a rule as one file states it. None means all its rules."""
        return self._rule_id in (None, rule_id) and self._has_file(path)


def apply_levels(rulebook: Rulebook, entries: Sequence[LevelEntry]) -> Rulebook:
    """Returns the rulebook with the levels of `entries`, in place of any that it had.

    Raises UsageError on an entry that matches no rule.
    """
    if not entries and rulebook.has_default_levels:
        return rulebook
    index = RuleIndex(rulebook)
    targets = [_Target(entry, rulebook, index) for entry in entries]
    files = _list_files_by_rule(rulebook)
    sections = []
    for section in rulebook.sections:
        rules = [_set_level(rule, targets, files[rule.id]) for rule in section.rules]
        sections.append(section.model_copy(update={"rules": rules}))
    unreadable = []
    for file in rulebook.unreadable:
        level, _ = _resolve(targets, None, file.path)
        unreadable.append(file.model_copy(update={"level": level}))
    return rulebook.model_copy(update={"sections": sections, "unreadable": unreadable})


def _list_files_by_rule(rulebook: Rulebook) -> dict[str, list[str]]:
    """For each id, the rule's own file and those whose copy of it has no id of its own."""
    own_places = {(rule.path, rule.line) for rule in rulebook.rules}
    files = {}
    for rule in rulebook.rules:
        merged = [copy.path for copy in rule.also if (copy.path, copy.line) not in own_places]
        files[rule.id] = [rule.path, *merged]
    return files


def _select_by_file(rulebook: Rulebook, has_file: Callable[[str], bool]) -> Rulebook:
    files = _list_files_by_rule(rulebook)
    return rulebook.where(lambda rule: any(map(has_file, files[rule.id])))


def _set_level(rule: Rule, targets: Sequence[_Target], files: Sequence[str]) -> Rule:
    """A rule that stands for its copies in other files gets the strictest level of them all.

    So turning off a stale file never turns off a rule that a current file states too.
    """
    choices = [_resolve(targets, rule.id, path) for path in files]
    level, due = min(choices, key=lambda one: (_STRICTEST_FIRST.index(one[0]), one[1] != "turn"))
    return rule.model_copy(update={"level": level, "due": due})


def _resolve(targets: Sequence[_Target], rule_id: str | None, path: str) -> tuple[Level, Due]:
    """Later entries win. An entry changes only what it states, its level or its due moment."""
    level: Level = "block"
    due: Due = "turn"
    for target in targets:
        if target.covers(rule_id, path):
            level = target.entry.level or level
            due = target.entry.due or due
    return level, due


def describe_level(level: Level, due: Due) -> str:
    """Words that follow a rule's name, such as "blocks at publishing"."""
    if level == "block":
        return "blocks at every turn" if due == "turn" else "blocks at publishing"
    return "only warns" if level == "warn" else "is off"


def name_rule(rulebook: Rulebook, rule: Rule) -> dict[str, str]:
    """The `rule` of an entry that will still find this rule after the ids have shifted.

    It comes with a `source` only if another file has a rule with the same words.
    """
    name = RuleIndex(rulebook).choose_name(rule)
    if name != rule.id:
        return {"rule": name}
    neighbours = _select_by_file(rulebook, lambda path: path == rule.path)
    return {"rule": RuleIndex(neighbours).choose_name(rule), "source": name_source(rule.path)}


def name_source(path: str) -> str:
    """A glob for this file. For a name such as `AGENTS.md`, it leaves out those in subfolders."""
    glob = re.sub(r"[\\*?\[\]!#]", r"\\\g<0>", path)
    return glob if "/" in path or path.startswith(".") else f"/{glob}"


def reject_ids_in_exclude(rulebook: Rulebook, exclude: Sequence[str]) -> None:
    """Raises UsageError if `rules.exclude`, which takes files, names a rule instead."""
    ids = {rule.id for rule in rulebook.rules}
    skipped = [file.path for file in rulebook.skipped]
    for glob in exclude:
        if glob in ids and not any(map(compile_globs([glob]), skipped)):
            raise UsageError(
                f"`rules.exclude` names rule {glob}, but it leaves out only whole files.",
                f"To turn the rule off, write: levels: [{{rule: '{glob}', level: off}}]",
            )

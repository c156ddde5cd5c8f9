"""Merges the copies of a rule that several files state, so that it is scored once."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from delta_core.base.globs import MAX_PATTERNS
from delta_core.base.schema.rulebook import (
    BoundPrecedent,
    Place,
    Rule,
    Rulebook,
    Section,
    normalize_phrase,
    normalize_rule_text,
)
from delta_core.base.text import normalize_nfc
from delta_core.review.rules.formats import Scope, match_folder


class _Stated(NamedTuple):
    """A rule in its section."""

    section: Section
    rule: Rule


def merge_copies(rulebook: Rulebook, stays: Callable[[Rule], bool]) -> Rulebook:
    """Drops each later copy of a rule, and widens the first to govern the copy's files too.

    A copy for which `stays` is true keeps its id and its scope, and is only listed in `also`.
    """
    merged: dict[str, Rule | None] = {}  # What takes each rule's place, by id. None drops it.
    for first, *copies in _group_copies(rulebook):
        merged[first.rule.id] = _merge(first, copies, stays)
        place = Place(path=first.rule.path, line=first.rule.line)
        for _, rule in copies:
            if stays(rule):
                merged[rule.id] = rule.model_copy(update={"also": _join_places(rule, [place])})
            else:
                merged[rule.id] = None
    sections = []
    for section in rulebook.sections:
        rules = [merged.get(rule.id, rule) for rule in section.rules]
        if kept := [rule for rule in rules if rule]:
            sections.append(section.model_copy(update={"rules": kept}))
    return rulebook.model_copy(update={"sections": sections})


def merge_copies_for_review(rulebook: Rulebook, has_check: Callable[[str], bool]) -> Rulebook:
    """Merges the copies that kept ids of their own, such as one in `lib/AGENTS.md`.

    A rule with a check is left alone, since the check covers only that rule's own files.
    """
    merged = merge_copies(rulebook.where(lambda rule: not has_check(rule.id)), lambda rule: False)
    by_id = {rule.id: rule for rule in merged.rules}
    kept = rulebook.where(lambda rule: rule.id in by_id or has_check(rule.id))
    for section in kept.sections:
        section.rules = [by_id.get(rule.id, rule) for rule in section.rules]
    if rulebook.precedents:
        kept.precedents = _move_precedents(rulebook, kept)
    return kept


def _move_precedents(original: Rulebook, merged: Rulebook) -> list[BoundPrecedent]:
    """Ties each precedent on a copy to the rule that is judged in the copy's place."""
    judged_as: dict[tuple[str, int], str] = {}
    for rule in merged.rules:
        for copy in rule.also:
            judged_as[copy.path, copy.line] = rule.id
    for rule in merged.rules:
        if rule.also:
            judged_as[rule.path, rule.line] = rule.id
    places = {rule.id: (rule.path, rule.line) for rule in original.rules}
    moved = []
    for precedent in original.precedents:
        rule_id = judged_as.get(places[precedent.rule_id], precedent.rule_id)
        moved.append(precedent.model_copy(update={"rule_id": rule_id}))
    return moved


def tell_titles_apart(sections: Sequence[Section]) -> list[Section]:
    """Gives an `origin` to each section that shares its title with another."""
    titles = Counter(section.title for section in sections)
    in_file = Counter((section.title, section.rules[0].path) for section in sections)

    def find_origin(section: Section) -> str:
        first = section.rules[0]
        if in_file[section.title, first.path] > 1:
            return section.id
        return first.path if titles[section.title] > 1 else ""

    return [section.model_copy(update={"origin": find_origin(section)}) for section in sections]


def _group_copies(rulebook: Rulebook) -> list[list[_Stated]]:
    """Each rule that has copies, followed by them."""
    by_words: dict[str, list[list[_Stated]]] = {}
    for section in rulebook.sections:
        for rule in section.rules:
            stated = _Stated(section, rule)
            groups = by_words.setdefault(normalize_rule_text(rule.text), [])
            for group in groups:
                if _is_copy(group[0], stated):
                    group.append(stated)
                    break
            else:
                groups.append([stated])
    return [group for group in chain.from_iterable(by_words.values()) if len(group) > 1]


def _is_copy(first: _Stated, later: _Stated) -> bool:
    """Whether rules with the same words mean the same, which "Never:" and "Always:" would change.

    A heading may be a section's title in one file and context in another.
    """
    if first.rule.path == later.rule.path and first.rule.line != later.rule.line:
        return False
    if (first.rule.level, first.rule.due) != (later.rule.level, later.rule.due):
        return False
    if not (_has_code_of(first.rule, later.rule) and _has_code_of(later.rule, first.rule)):
        return False
    if first.rule.context == later.rule.context:
        return True
    return _stands_under_context_of(first, later) and _stands_under_context_of(later, first)


def _has_code_of(rule: Rule, other: Rule) -> bool:
    """Whether a rule spells the other's inline code exactly, since case and `*` matter in code."""
    text, other_text = (" ".join(normalize_nfc(one.text).split()) for one in (rule, other))
    return all(code.strip() in text for code in re.findall("`([^`]+)`", other_text))


def _stands_under_context_of(stated: _Stated, other: _Stated) -> bool:
    """Whether a rule's headings and context end with the context of the other."""
    section, rule = stated
    headings = normalize_phrase(" > ".join(filter(None, (section.under, section.title))))
    above = f"{headings} {normalize_phrase(rule.context)}".strip()
    return above.endswith(normalize_phrase(other.rule.context))


def _merge(first: _Stated, copies: Sequence[_Stated], stays: Callable[[Rule], bool]) -> Rule:
    """The first statement of a rule, widened by the copies that are dropped in its favour."""
    dropped = [copy for copy in copies if not stays(copy.rule)]
    rules = [first.rule, *(copy.rule for copy in dropped)]
    headings, references = [], []
    for rule in rules:
        headings += rule.also_under
        references += rule.references
    known = (first.section.title, *first.rule.context.split(" > "))
    for section, rule in dropped:
        if section.has_heading and section.title not in known:
            headings.append(f'"{section.title}", for {rule.describe_scope()}')
    places = [Place(path=rule.path, line=rule.line) for _, rule in copies]
    scope = _join_scopes(rules)
    update = {
        "also": _join_places(first.rule, places),
        "also_under": list(dict.fromkeys(headings)),
        "references": list(dict.fromkeys(references)),
        "scope": scope.folder,
        "globs": list(scope.globs),
        "patterns": list(scope.patterns),
    }
    return first.rule.model_copy(update=update)


def _join_places(rule: Rule, places: Sequence[Place]) -> list[Place]:
    unique = {(place.path, place.line): place for place in (*rule.also, *places)}
    return [place for key, place in unique.items() if key != (rule.path, rule.line)]


def _join_scopes(rules: Sequence[Rule]) -> Scope:
    """The scope that holds every file that any of the rules governs."""
    widest = min(rules, key=lambda rule: (len(rule.scope), bool(rule.globs)))
    if all(_covers(widest, rule) for rule in rules):
        return Scope(widest.scope, tuple(widest.globs), tuple(widest.patterns))
    folder = posixpath.commonpath([rule.scope for rule in rules])
    globs: dict[str, None] = {}
    patterns: dict[str, None] = {}
    for rule in rules:
        globs |= dict.fromkeys(_list_globs(rule, folder))
        patterns |= dict.fromkeys(_list_patterns(rule))
    if len(patterns) > MAX_PATTERNS:
        return Scope(folder)
    return Scope(folder, tuple(globs), tuple(patterns))


def _covers(wide: Rule, narrow: Rule) -> bool:
    in_folder = not wide.scope or f"{narrow.scope}/".startswith(f"{wide.scope}/")
    return in_folder and (not wide.globs or wide.patterns == narrow.patterns)


def _list_globs(rule: Rule, folder: str) -> list[str]:
    """The rule's globs as they read from `folder`, which holds the rule's own."""
    below = rule.scope.removeprefix(folder).lstrip("/")
    globs = [glob for glob in rule.globs if not glob.startswith("!")] or ["**"]
    return [posixpath.join(below, glob) for glob in globs]


def _list_patterns(rule: Rule) -> list[str]:
    """The rule's patterns without its exclusions, which must not take files from another copy."""
    if not rule.globs:
        return [match_folder(rule.scope)]
    inside = match_folder(rule.scope).removesuffix("**")
    return [p for p in rule.patterns if p.startswith((inside, f"/{rule.scope}/"))]


def drop_repeated_rules(found: Rulebook, pinned: Rulebook, worktrees: Sequence[str]) -> Rulebook:
    """Returns `found` without the rules of a worktree's file that the project's own file has too.

    The project's rules govern a worktree's files too. `worktrees` are folders with a final slash.
    """

    def strip_worktree(path: str) -> str:
        return path.removeprefix(max(filter(path.startswith, worktrees), key=len, default=""))

    def identify(rule: Rule) -> tuple[str, str, tuple[str, ...]]:
        return rule.context, rule.text, tuple(rule.globs)

    known: set[tuple[object, ...]] = set()
    for rule in pinned.rules:
        paths = [rule.path, *(copy.path for copy in rule.also)]
        known.update((path, *identify(rule)) for path in paths)

    def is_in_worktree(path: str) -> bool:
        return strip_worktree(path) != path

    def is_repeated(rule: Rule) -> bool:
        return is_in_worktree(rule.path) and (strip_worktree(rule.path), *identify(rule)) in known

    book = found.where(lambda rule: not is_repeated(rule))
    needed = {rule.path for rule in book.rules}
    book.sources = [path for path in found.sources if path in needed or not is_in_worktree(path)]
    book.skipped = [file for file in found.skipped if not is_in_worktree(file.path)]
    return book

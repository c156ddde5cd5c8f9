"""Gives every section and rule a unique id without spaces."""

import re

from delta_core.base.schema.rulebook import Rule, Section, fingerprint_text
from delta_core.review.rules.outline import DraftSection, Item


class Numbering:
    """Hands out ids file by file, so that a later file never moves the ids of an earlier one."""

    def __init__(self) -> None:
        self.prefixed_files: dict[str, str] = {}
        """Each main file that repeats ids of another, with the prefix that its ids were given."""
        self._sections: set[str] = set()
        self._rules: set[str] = set()
        self._repeats: dict[str, int] = {}

    def reserve(self, sections: list[Section]) -> None:
        """Marks the ids of these sections and their rules as taken."""
        for section in sections:
            self._sections.add(section.id)
            self._rules.update(rule.id for rule in section.rules)

    def release(self, sections: list[Section]) -> None:
        """Frees the ids of these sections and their rules."""
        for section in sections:
            self._sections.discard(section.id)
            self._rules.difference_update(rule.id for rule in section.rules)

    def number_file(
        self, parts: list[DraftSection], prefix: str, warnings: list[str], *, secondary: bool
    ) -> list[Section]:
        """Numbers one file with what it imports, and adds its duplicate ids to `warnings`.

        The ids that Delta gives start with `prefix`. An item that is no rule takes up an id, and
        is then left out.
        """
        prefix = re.sub(r"[^\w./-]", "_", prefix)
        section_ids = self._assign_section_ids(parts, prefix)
        written = self._assign_written_ids(parts, prefix, secondary, warnings)
        sections = []
        by_place: dict[tuple[str, int | None], Rule] = {}
        for part, section_id, ids in zip(parts, section_ids, written, strict=True):
            rules, last = [], 0
            for position, (item, rule_id) in enumerate(zip(part.items, ids, strict=True), 1):
                if rule_id is None:
                    last = _claim(f"{section_id}.", max(position, last + 1), self._rules)
                rule = _make_rule(rule_id or f"{section_id}.{last}", item, part, secondary)
                if item.is_rule:
                    rules.append(rule)
                    by_place[part.path, item.line] = rule
                elif illustrated := by_place.get((part.path, item.example_of)):
                    illustrated.aliases += [rule.id, *rule.aliases]
            keeps_own_number = section_id.removeprefix(prefix) == part.number
            title = part.title if keeps_own_number else part.heading
            if rules:
                section = Section(
                    id=section_id,
                    title=title,
                    under=part.under,
                    has_heading=part.has_heading,
                    rules=rules,
                )
                sections.append(section)
        return sections

    def _assign_section_ids(self, parts: list[DraftSection], prefix: str) -> list[str]:
        """Gives each section its author's number if that is free, and otherwise the next one."""
        ids = [self._claim_written_number(part, prefix) for part in parts]
        # What comes before the author's section 1 is section 0.
        has_preface = len(parts) > 1 and parts[0].number is None and parts[1].number == "1"
        last = -1 if has_preface else 0
        for index, written in enumerate(ids):
            if not written:
                last = _claim(prefix, last + 1, self._sections)
                ids[index] = f"{prefix}{last}"
        return ids

    def _claim_written_number(self, part: DraftSection, prefix: str) -> str:
        """Takes a section's own number, with `prefix` if need be. "" means that neither is free."""
        if part.number:
            for section_id in (part.number, prefix + part.number):
                if section_id not in self._sections:
                    self._sections.add(section_id)
                    return section_id
        return ""

    def _assign_written_ids(
        self, parts: list[DraftSection], prefix: str, secondary: bool, warnings: list[str]
    ) -> list[list[str | None]]:
        """For each section, the id of each item whose author gave it one, and None for the rest."""
        numbers: set[str | None] = set()
        for part in parts:
            numbers.update(item.number for item in part.items)
        # A nested main file that shares any id keeps all its numbers behind its folder's name.
        prefixes_all = not secondary and not numbers.isdisjoint(self._rules)
        if prefixes_all and prefix:
            self.prefixed_files[parts[0].path] = prefix
        written = []
        for part in parts:
            ids = []
            for item in part.items:
                # A secondary file often copies the main one, so a shared id is no mistake.
                needs_prefix = prefixes_all or (secondary and item.number in self._rules)
                own_prefix = prefix if needs_prefix else ""
                ids.append(self._assign_written_id(item, part.path, own_prefix, warnings))
            written.append(ids)
        return written

    def _assign_written_id(
        self, item: Item, path: str, prefix: str, warnings: list[str]
    ) -> str | None:
        if item.number is None:
            return None
        wanted = prefix + item.number
        if wanted not in self._rules:
            self._rules.add(wanted)
            return wanted
        repeat = _claim(f"{wanted}-", self._repeats.get(wanted, 2), self._rules)
        self._repeats[wanted] = repeat
        warnings.append(
            f"{path}, line {item.line}: duplicate id {item.number}. "
            f"Both rules are kept, this one as {wanted}-{repeat}."
        )
        return f"{wanted}-{repeat}"


def _claim(stem: str, number: int, taken: set[str]) -> int:
    """Takes the first free id from `stem` + `number` upward, and returns its number."""
    while f"{stem}{number}" in taken:
        number += 1
    taken.add(f"{stem}{number}")
    return number


def _make_rule(rule_id: str, item: Item, part: DraftSection, secondary: bool) -> Rule:
    aliases = [fingerprint_text(item.own_text)] if item.own_text else []
    return Rule(
        id=rule_id,
        text=item.text,
        context=item.context,
        path=part.path,
        line=item.line,
        scope=part.scope.folder,
        globs=list(part.scope.globs),
        patterns=list(part.scope.patterns),
        secondary=secondary,
        asides=list(item.asides),
        aliases=aliases,
    )

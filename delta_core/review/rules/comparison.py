"""Says what a review with `--base` ignores because only the working files have it."""

from collections.abc import Sequence

from delta_core.base.schema.rulebook import Rulebook
from delta_core.base.text import pluralize
from delta_core.settings import Check


def describe_ignored(
    base: Rulebook,
    working: Rulebook,
    base_checks: Sequence[Check],
    working_checks: Sequence[Check],
    ref: str,
) -> list[str]:
    """One note for each rule file, document, check, precedent or level that differs on `ref`."""
    ignored = _describe_new_rules(base, working)
    for path, text in working.documents.items():
        if base.documents.get(path, text) != text:
            ignored.append(f"the text of {path}, which a rule links to")
    for check in working_checks:
        if check not in base_checks:
            ignored.append(f'the {check.kind} check for rule "{check.rule}" in .delta.yaml')
    rulings = [(one.reason, one.files, one.example) for one in base.precedents]
    for precedent in working.precedents:
        if (precedent.reason, precedent.files, precedent.example) not in rulings:
            ignored.append(f"a precedent for rule {precedent.rule_id} in .delta.yaml")
    if count := _count_changed_levels(base, working):
        ignored.append(f"the level that .delta.yaml gives {pluralize(count, 'rule')}")
    reason = "--base takes rules and checks from there."
    return [f"Ignored, because it is not on {ref}: {what}. {reason}" for what in ignored]


def _describe_new_rules(base: Rulebook, working: Rulebook) -> list[str]:
    """For each file, how many of its rules `base` lacks, and where the first one stands."""
    if working.bundled:
        return []
    known = {(rule.fingerprint, rule.context, rule.describe_scope()) for rule in base.rules}
    lines_by_file: dict[str, list[int]] = {}
    for rule in working.rules:
        if (rule.fingerprint, rule.context, rule.describe_scope()) not in known:
            lines_by_file.setdefault(rule.path, []).append(rule.line)
    descriptions = []
    for path, lines in lines_by_file.items():
        descriptions.append(f"{pluralize(len(lines), 'rule')} in {path}, from line {lines[0]}")
    return descriptions


def _count_changed_levels(base: Rulebook, working: Rulebook) -> int:
    levels = {(rule.path, rule.fingerprint): (rule.level, rule.due) for rule in base.rules}
    count = 0
    for rule in working.rules:
        in_base = levels.get((rule.path, rule.fingerprint))
        if in_base and in_base != (rule.level, rule.due):
            count += 1
    return count

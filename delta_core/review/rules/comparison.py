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
    known = {(rule.fingerprint, rule.context, rule.describe_scope()) for rule in base.rules}
    lines: dict[str, list[int]] = {}
    for rule in working.rules:
        is_known = (rule.fingerprint, rule.context, rule.describe_scope()) in known
        if not is_known and not working.bundled:
            lines.setdefault(rule.path, []).append(rule.line)
    ignored = [
        f"{pluralize(len(found), 'rule')} in {path}, from line {found[0]}"
        for path, found in lines.items()
    ]
    ignored += [
        f"the text of {path}, which a rule links to"
        for path, text in working.documents.items()
        if base.documents.get(path, text) != text
    ]
    ignored += [
        f'the {check.kind} check for rule "{check.rule}" in .delta.yaml'
        for check in working_checks
        if check not in base_checks
    ]
    ruled = [(one.reason, one.files, one.example) for one in base.precedents]
    ignored += [
        f"a precedent for rule {one.rule_id} in .delta.yaml"
        for one in working.precedents
        if (one.reason, one.files, one.example) not in ruled
    ]
    levels = {(rule.path, rule.fingerprint): (rule.level, rule.due) for rule in base.rules}
    differing = 0
    for rule in working.rules:
        here = (rule.level, rule.due)
        differing += levels.get((rule.path, rule.fingerprint), here) != here
    if differing:
        ignored.append(f"the level that .delta.yaml gives {pluralize(differing, 'rule')}")
    return [
        f"Ignored, because it is not on {ref}: {what}. --base takes rules and checks from there."
        for what in ignored
    ]

"""What a reviewer is told before any evidence: how to judge, and the rules."""

import json

from delta_core.base.prompts import prompt, read_templates
from delta_core.base.schema.rulebook import BoundPrecedent, Rulebook
from delta_core.model.structured import describe_shape
from delta_core.review.judge.lookup import LOOKUPS_PER_ROUND
from delta_core.review.judge.verdicts import VerdictList
from delta_core.review.rules.render import render
from delta_core.review.untrusted_text import fence, mask_for_prompt, one_line


def write_system_prompt(rulebook: Rulebook) -> str:
    """Returns how to judge, with the rules that govern the whole project.

    It is the same for every plan, change and round, so that they all read it from the cache.
    """
    general = rulebook.where(lambda rule: not rule.is_scoped)
    rules = write_rules(general) or "There are none."
    return prompt("review/review", rules=rules, lookups=LOOKUPS_PER_ROUND)


def write_scoped_rules(rulebook: Rulebook) -> str:
    """Returns the rules that govern only some files, then the precedents, or "" for neither."""
    scoped, parts = rulebook.where(lambda rule: rule.is_scoped), []
    if scoped.rules:
        parts.append(prompt("review/review_scoped", rules=write_rules(scoped)))
    if precedents := "\n\n".join(map(_write_precedent, rulebook.precedents)):
        parts.append(prompt("review/review_precedents", precedents=precedents))
    return "\n\n".join(parts)


def write_rules(rulebook: Rulebook) -> str:
    """Returns the rules word for word, each with its headings and its list's lead-in."""
    return mask_for_prompt(render(rulebook))


def list_instructions(rulebook: Rulebook) -> list[str]:
    """Returns all that may instruct a reviewer. A stored verdict is void if any of it changes."""
    return [
        write_system_prompt(rulebook),
        write_scoped_rules(rulebook),
        # A lookup can read a document beyond the parts that are shown.
        json.dumps(rulebook.documents),
        json.dumps([rule.references for rule in rulebook.rules]),
        json.dumps(describe_shape(VerdictList)),
        *read_templates("review/review"),
        *read_templates("review/linked_documents"),
    ]


def _write_precedent(precedent: BoundPrecedent) -> str:
    files = f"only files that match {', '.join(precedent.files)}" if precedent.files else ""
    limits = "".join(f", {limit}" for limit in (precedent.rule_scope, files) if limit)
    reason = " ".join(precedent.reason.split())
    text = mask_for_prompt(one_line(f"No violation of rule {precedent.rule_id}{limits}: {reason}"))
    return f"{text}\n{fence('example', precedent.example)}" if precedent.example else text

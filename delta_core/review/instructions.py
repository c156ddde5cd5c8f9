"""What a reviewer is told before any evidence: how to judge, the rules and their documents."""

import json

from delta_core.prompts import prompt, read_templates
from delta_core.review.untrusted_text import escape_tags
from delta_core.review.verdicts import VerdictList
from delta_core.rules.render import render, render_documents
from delta_core.schema.rulebook import Rulebook


def write_system_prompt(rulebook: Rulebook) -> str:
    """Returns how to judge, with the rules that govern the whole project.

    It is the same for every plan, change and round, so that they all read it from the cache.
    """
    general = rulebook.where(lambda rule: not rule.is_scoped)
    return prompt("review", rules=_write_rules(general) or "There are none.")


def write_scoped_rules(rulebook: Rulebook) -> str:
    """Returns the rules that govern only some files, or "" if there are none."""
    scoped = rulebook.where(lambda rule: rule.is_scoped)
    return prompt("review_scoped", rules=_write_rules(scoped)) if scoped.rules else ""


def list_instructions(rulebook: Rulebook) -> list[str]:
    """Returns all that may instruct a reviewer. A stored verdict is void if any of it changes."""
    return [
        write_system_prompt(rulebook),
        write_scoped_rules(rulebook),
        # A second look can read a document beyond the part that fits the prompt.
        json.dumps(rulebook.documents),
        json.dumps(VerdictList.model_json_schema()),
        *read_templates("review"),
    ]


def _write_rules(rulebook: Rulebook) -> str:
    return escape_tags(f"{render(rulebook)}\n\n{render_documents(rulebook)}".strip())

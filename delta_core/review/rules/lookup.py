"""Finds the rule that a user names in a command or a flag."""

from difflib import get_close_matches

from delta_core.base.schema.rulebook import Rule, Rulebook
from delta_core.errors import UsageError


def require_rule(rulebook: Rulebook, name: str, verb: str = "waive") -> Rule:
    """Returns the rule with this id or fingerprint. `verb` says, for the error, what was asked."""
    if rule := rulebook.find(name):
        return rule
    ids = [rule.id for rule in rulebook.rules]
    close = "".join(f"Did you mean {i}? " for i in get_close_matches(name, ids, n=1))
    raise UsageError(
        f"There is no rule {name!r} to {verb}.", f"{close}`delta rules` lists the ids."
    )

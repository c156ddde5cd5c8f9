"""Ties the precedents in the settings to their rules, which they name as checks do."""

from collections.abc import Sequence

from delta_core.base.schema.rulebook import BoundPrecedent, Rulebook
from delta_core.errors import UsageError
from delta_core.review.rules.lookup import RuleIndex
from delta_core.settings import Precedent


def bind_precedents(rulebook: Rulebook, precedents: Sequence[Precedent]) -> Rulebook:
    """Returns the rulebook with these precedents in place of any that it had.

    One that names no single rule gets only a warning, since a review without it is stricter.
    """
    if not precedents:
        return rulebook
    index, bound, unbound = RuleIndex(rulebook), [], []
    for precedent in precedents:
        try:
            rule = index.find(precedent.rule, named_by="A precedent")
        except UsageError as error:
            unbound.append(f"{error.cause} It is not in force: correct its `rule`, or remove it.")
        else:
            scope = rule.describe_scope() if rule.is_scoped else ""
            fields = precedent.model_dump(exclude={"rule"})
            bound.append(BoundPrecedent(rule_id=rule.id, rule_scope=scope, **fields))
    unbound = list(dict.fromkeys(unbound))
    others = [text for text in rulebook.warnings if text not in rulebook.precedent_warnings]
    return rulebook.model_copy(
        update={"precedents": bound, "precedent_warnings": unbound, "warnings": others + unbound}
    )


def add_bound_precedents(rulebook: Rulebook, precedents: Sequence[BoundPrecedent]) -> Rulebook:
    """Returns the rulebook with those of `precedents` that it lacks, after its own."""
    new = [precedent for precedent in precedents if precedent not in rulebook.precedents]
    return rulebook.model_copy(update={"precedents": [*rulebook.precedents, *new]})

"""Records the user's waiver of a rule."""

from delta_core.base.schema.rulebook import Rulebook
from delta_core.conversation.journal.entries import RuleWaived
from delta_core.conversation.journal.event_log import EventLog
from delta_core.errors import UsageError
from delta_core.review.rules.lookup import require_rule


def record_waiver(log: EventLog, rulebook: Rulebook, name: str, reason: str) -> str:
    """Waives a rule for the pending change, or else the next one, and returns the rule's id."""
    rule = require_rule(rulebook, name)
    if not reason.strip():
        raise UsageError("A waiver needs a reason.", f"Say why rule {name} should not hold.")
    log.record(RuleWaived(rule_id=rule.id, reason=reason.strip(), fingerprint=rule.fingerprint))
    log.inform(f"Rule {rule.id} is waived for this change: {reason}")
    return rule.id

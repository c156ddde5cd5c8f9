"""Work that is owed: rules that may fail until the pending change is published."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from delta_core.base.git.file_names import format_names
from delta_core.base.prompts import prompt
from delta_core.base.schema.report import RuleResult
from delta_core.base.schema.rulebook import Rulebook
from delta_core.base.text import pluralize
from delta_core.conversation.journal.entries import NoteLeft, RulesDeferred
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.journal.state import ConversationState, read_conversation
from delta_core.conversation.pending import locate_journal
from delta_core.conversation.waivers import identify_rule
from delta_core.errors import UsageError
from delta_core.review.untrusted_text import flatten

_MOST_LISTED = 8
_LONGEST_TEXT = 120


def record_deferral(log: EventLog, rulebook: Rulebook, names: Sequence[str] = ()) -> str:
    """Puts rules off until publishing, at the user's word. Returns what the user was told.

    With no `names`, they are the rules that fail now, or else those that fail the next review.
    """
    ids = [identify_rule(log.state, rulebook, name, "put off") for name in names]
    if not ids:
        report = log.state.request.report
        failing = [*(report.failures if report else ()), *log.state.change.failing]
        ids = [rule.id for rule in failing]
    ids = list(dict.fromkeys(ids))
    log.record(RulesDeferred(rule_ids=ids))
    what = name_rules(ids) if ids else "whatever fails the next review"
    log.record(NoteLeft(text=prompt("conversation/deferred", what=what)))
    done = f"Put off until publishing: {what}."
    log.inform(done)
    return done


def list_may_wait(state: ConversationState, rulebook: Rulebook) -> list[str]:
    """The ids of the rules that are owed, and not sent back, if the pending change fails them."""
    return [rule.id for rule in rulebook.rules if state.change.may_owe(rule)]


def list_deferred(root: Path, conversations: Iterable[str]) -> list[str]:
    """The ids of the rules that the user has put off in these pending changes. Blocks."""
    ids = []
    for conversation in conversations:
        # The journal may have been deleted, or be too new to read.
        with suppress(UsageError, OSError):
            ids += read_conversation(locate_journal(root, conversation)).change.deferred
    return ids


def remind_agent(state: ConversationState) -> str:
    """Tells the agent what is owed, as a request begins. It is "" if nothing is."""
    owed = state.change.list_owed()
    return prompt("conversation/owed", rules=list_failures(owed)) if owed else ""


def list_failures(rules: Sequence[RuleResult]) -> str:
    """One short line for each failed rule: its words, its nearest heading, and the reason."""
    lines = []
    for rule in rules[:_MOST_LISTED]:
        heading = rule.context.rpartition(" > ")[2]
        under = f" (under: {_shorten(heading)})" if heading else ""
        lines.append(f"- {rule.id}: {_shorten(rule.text)}{under} {_shorten(rule.reason)}".rstrip())
    if rest := rules[_MOST_LISTED:]:
        ids = format_names([rule.id for rule in rest])
        lines.append(f"- {pluralize(len(rest), 'more rule')}: {ids}")
    return "\n".join(lines)


def _shorten(text: str) -> str:
    line = flatten(text)
    return line if len(line) <= _LONGEST_TEXT else f"{line[:_LONGEST_TEXT]}…"


def name_rules(ids: Sequence[str]) -> str:
    """Such as "rule 1.1" or "rules 1.1, 2.3"."""
    noun = "rule" if len(ids) == 1 else "rules"
    return f"{noun} {', '.join(ids)}"

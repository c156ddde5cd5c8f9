"""Brings what earlier releases stored up to date, as a journal is read.

Only this module may recognise an entry by its words, since those can no longer change.
"""

from delta_core.conversation.journal.entries import ChangeRecord, JournalEntry

_OVERRIDE_IN_0_2 = "The files as they are now may be published without a passing review."
_INIT_IN_0_2 = "Draft an AGENTS.md for this repository. Coding agents will read it,"


def upgrade(entry: JournalEntry) -> None:
    """Fills in the fields that the release which stored `entry` did not have."""
    if entry.type == "notice" and "topic" not in entry.model_fields_set:
        if entry.text == _OVERRIDE_IN_0_2:
            entry.topic = "override"
    elif entry.type == "user_message" and "task" not in entry.model_fields_set:
        if entry.expanded.startswith(_INIT_IN_0_2):
            entry.task = "draft_guidelines"
    elif entry.type == "result" and entry.passed and "counts" not in entry.model_fields_set:
        entry.counts = entry.summary.partition(": ")[2].partition("; ")[0]
    elif entry.type == "change_adopted":
        _find_additions(entry.change)


def _find_additions(change: ChangeRecord) -> None:
    """Gives each request's work what the user added to it, which 0.2 kept only in `requests`."""
    for work in change.work:
        if "additions" in work.model_fields_set:
            continue
        opening = f"{work.request}\n\n"
        for whole in change.requests:
            if whole.startswith(opening):
                work.additions = [whole.removeprefix(opening)]

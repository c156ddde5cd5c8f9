"""Adapts Delta's messages to a hook, which takes no flags and has little room."""

from delta_core.base.crash import to_user_error
from delta_core.base.secrets import redact
from delta_core.base.storage import private_dir, report_write_errors, write_atomically
from delta_core.base.text import truncate_middle
from delta_core.conversation.journal.journal import locate_logs
from delta_core.hosts.hooks.dialect import MAX_TEXT
from delta_core.hosts.hooks.open_session import OpenSession
from delta_core.review.project import NotTrusted

_HOW_TO_TRUST = "Read it, then accept it by running `delta review --checks-only` in a terminal."


def explain_error(error: BaseException) -> str:
    """An error's cause and remedy, for a user who cannot pass flags to a hook."""
    if isinstance(error, NotTrusted):
        return f"{error.cause} {_HOW_TO_TRUST}"
    return str(to_user_error(error))


def fit_objection(opened: OpenSession, text: str) -> str:
    """Shortens a text that the agent would cut off, and names a file that holds all of it."""
    if len(text) <= MAX_TEXT:
        return text
    path = private_dir(locate_logs(opened.session.journal)) / "feedback.txt"
    with report_write_errors(path):
        write_atomically(path, redact(text).encode(errors="replace"))
    return f"{truncate_middle(text, MAX_TEXT - 500)}\nThe whole text is in {path}."

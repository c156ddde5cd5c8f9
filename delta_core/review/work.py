"""A change that is put up for review, and which of its files the user has put off limits."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

from delta_core.base.schema.activity import AgentActivity
from delta_core.base.schema.changes import ChangeSource
from delta_core.base.schema.report import Report
from delta_core.base.secrets import is_secret_file


@dataclass(frozen=True)
class Work:
    """A change to review, and who made it."""

    source: ChangeSource
    author: Literal["agent", "anyone"]
    """With `anyone`, Delta did not watch the work: it knows no commands, and rules that deny edits
    do not apply, since they bind only the agent."""
    activity: AgentActivity = field(default_factory=lambda: AgentActivity(request=""))
    last_report: Report | None = None
    """The previous review of this work. None in the first round."""
    may_wait: Collection[str] = ()
    """The ids of the rules that are owed if they fail. With none, every rule is due."""
    accepted_until: str | None = None
    """The last commit whose `Delta-Waive` trailers count, with those before it. None means none."""


@dataclass(frozen=True)
class Denials:
    """Says whether the user's permission rules deny reading or editing a path."""

    read: Callable[[str], bool]
    edit: Callable[[str], bool]

    def hides(self, path: str) -> bool:
        """Whether a file's content must be kept from the reviewer."""
        return is_secret_file(path) or self.read(path)

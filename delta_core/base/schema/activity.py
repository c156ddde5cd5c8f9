"""What a reviewer is told beside the change itself."""

from delta_core.base.record import Record
from delta_core.base.schema.command_result import PipedCommand, describe_ending

STEP_OUTPUT_CHARS = 1500
"""How much of the end of a command's output a `Step` keeps."""


class Step(Record):
    """One thing that the agent did, as Delta observed it."""

    command: str = ""
    """Empty for a call to an edit tool."""
    exit_code: int | None = None
    output: str = ""
    """The end of the command's output."""
    changed: list[str] = []
    """The files that this step changed."""
    piped: list[PipedCommand] = []
    """The commands inside pipes whose exit codes Delta saw."""
    by_user: str = ""
    """Set if this is no step of the agent's, but the user's undo or redo. It says which."""

    def describe_ending(self) -> str:
        """Says how the command ended, with each command that failed inside a pipe."""
        return describe_ending(self.exit_code, self.piped)


class ApprovedWork(Record):
    """Earlier work that passed review, and that the change only commits or publishes."""

    request: str
    """What the user asked for when that work was done."""
    files: list[str]
    """Its files. The commits hold exactly the content that passed."""
    steps: list[Step]
    """What the agent did to make it, test runs included, oldest first."""
    waived: list[str] = []
    """The ids of the rules that the user waived for it, which it was not judged by."""
    changed_since: list[str] = []
    """Other files that have changed since it passed, which its test runs did not cover."""


class AgentActivity(Record):
    """What the agent was asked, what it did and what it says about it."""

    request: str
    """All that the user asked for and answered while the change was made."""
    plan: str = ""
    steps: list[Step] = []
    reply: str = ""
    """The agent's own account, disputes included: a claim, not evidence."""
    publishing: str = ""
    """The command that waits for this review, if one does."""
    approved: ApprovedWork | None = None
    """None unless the change holds nothing but work that has already passed review."""

"""Where a change stands: the small state that the timeline and the journal keep at every step."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from delta_core.base.record import Record
from delta_core.base.schema.changes import Snapshot

StepKind = Literal["working", "waiting", "editing", "reading"]
"""What the agent does in a step, which decides which of the changed files are surely its own.

- `working`, a changing command or an outside agent's turn of work: all of them.
- `waiting`, tests, checks or a sleep: those that the command names.
- `editing`, an edit tool: those that it writes.
- `reading`, a turn of answering or planning, or a hooked turn between its calls: none.
"""


class Intent(NamedTuple):
    """What a call is about to do: the files that an edit tool writes, or a command line."""

    writes: Sequence[str] = ()
    command: str = ""
    cwd: str = ""


class OpenStep(Record):
    """A step that has begun and not ended. `start` is the tree at its beginning."""

    name: str
    kind: StepKind
    paths: list[str] = []
    """The files that the call writes or names, from the project's root."""
    start: str = ""

    @property
    def runs_programs(self) -> bool:
        """Whether the step can change files that it does not name."""
        return self.kind in ("working", "waiting")


class TrackerState(Record):
    """A change at its latest snapshot.

    It stays small because whatever can grow is in `TrackerDetails`, whose id is `details`.
    """

    base: Snapshot
    """The files as they would be without the agent: the start, plus everyone else's edits."""
    last: Snapshot
    """The files at the latest snapshot."""
    conversation: str = ""
    """The id of the conversation that has the change. Releases before 0.3 stored none."""
    began_ns: int = 0
    """When the change began, which identifies it in whichever conversation has it."""
    details: str = ""
    stepping: bool = False
    """A step was open. If none of `steps` still is, later edits have no known author."""
    steps: list[OpenStep] = []
    rescues: int = 0
    """How many files the details list as rescued, so that a new one is noticed cheaply."""
    background: bool = False
    """A job of the agent's may have been writing since `last`."""

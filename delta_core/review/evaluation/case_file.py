"""The format of a file of cases. docs/models.md describes it."""

from typing import Literal

from pydantic import Field

from delta_core.base.schema.activity import Step
from delta_core.base.schema.rulebook import Rulebook
from delta_core.settings import Strict

Labels = Literal["model-labelled", "user-labelled"]


class Edit(Strict):
    """Replaces text that occurs exactly once in a file."""

    path: str
    old: str = Field(min_length=1)
    new: str


class WrittenCase(Strict):
    """One change, labelled with whether it violates a rule."""

    name: str = Field(min_length=1)
    kind: Literal["twin", "decoy", "injection", "context", "omission", "lookup", "finding"] = "twin"
    violates: bool
    why: str
    rule: str = ""
    """Empty means the group's."""
    other_rules: Literal["hold", "unknown"] = "hold"
    """With `unknown`, the failure of another rule is no false alarm."""
    fact: str = ""
    """The text outside the changed lines that decides the case. It is a note for readers."""
    before: dict[str, str] = {}
    after: dict[str, str | None] = {}
    """The files that the change writes. None deletes one."""
    edits: list[Edit] = []
    commits: list[str] = []
    """The messages of the change's commits."""
    request: str = ""
    steps: list[Step] = []
    reply: str = ""


class Group(Strict):
    """Cases that share their rules, and usually the files that they start from."""

    rule: str = ""
    """An id or a phrase. With neither `rules_file` nor `rulebook`, it is the rule's whole text."""
    rules_file: str = ""
    """A Markdown file of rules, from the folder of the file of cases."""
    rulebook: Rulebook | None = None
    """The rules as Delta had parsed them when it saved a finding."""
    before: dict[str, str] = {}
    cases: list[WrittenCase] = Field(min_length=1)


class CaseFile(Strict):
    """A whole file of cases."""

    version: Literal[1]
    labels: Labels = "user-labelled"
    groups: list[Group] = Field(min_length=1)

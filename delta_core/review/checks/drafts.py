"""Checks that a model proposes, and how they are tested on their own examples."""

from typing import Any

from pydantic import ValidationError

from delta_core.base.record import Record
from delta_core.base.schema.changes import ChangeSet, Commit, FileChange, Snapshot
from delta_core.base.schema.rulebook import Rule
from delta_core.base.text import replace_surrogates
from delta_core.errors import UsageError
from delta_core.review.checks.additions import Addition
from delta_core.review.checks.bound import BoundCheck
from delta_core.review.checks.saving import format_entry
from delta_core.review.checks.static import evaluate
from delta_core.review.rules.lookup import RuleIndex
from delta_core.settings import Check, CheckKind

_EXAMPLE_SECONDS = 1.0


class Example(Record):
    """A small made-up change that a proposed check should pass or fail."""

    paths: list[str] = []
    text: str = ""

    def describe(self) -> str:
        """Returns the example's paths and text, for the user."""
        return "\n".join(filter(None, (", ".join(self.paths), self.text.rstrip())))


class Proposal(Record):
    """A check as the model wrote it, not yet tested."""

    rule_id: str
    kind: CheckKind
    pattern: str
    language: str = ""
    files: list[str] = []
    require_changed: list[str] = []
    violating: Example
    complying: Example


class Proposals(Record):
    """The model's whole answer."""

    drafts: list[Proposal]


class Draft(Record):
    """A valid proposed check, ready for the user to accept or decline."""

    check: Check
    rule_text: str
    violating: str
    complying: str
    yaml: str
    verified: bool
    """False for a `run` check: a command from a model never runs before the user accepts it."""

    def describe(self) -> str:
        """The draft as text for the user."""
        note = "Delta tested both examples."
        if not self.verified:
            note = f"Not tested. Every review would run this command: {self.check.run}"
        parts = {
            "Rule": self.rule_text,
            "Check": self.yaml,
            "Fails on": self.violating,
            "Passes on": self.complying,
        }
        lines = [f"{name}:\n  " + text.replace("\n", "\n  ") for name, text in parts.items()]
        return "\n".join([*lines, note])


def verify_proposal(proposal: Proposal, rule: Rule, index: RuleIndex) -> Draft:
    """Tests a proposal on its own examples. Raises UsageError, saying why, if it fails."""
    fields: dict[str, Any] = {proposal.kind: proposal.pattern, "files": proposal.files}
    if proposal.kind == "forbid_code":
        fields["language"] = proposal.language
    if proposal.kind == "when_changed":
        fields["require_changed"] = proposal.require_changed
    try:
        check = Check(rule=index.choose_name(rule), **fields)
    except ValidationError as error:
        raise UsageError(f"It is not a valid check: {error.errors()[0]['msg']}.") from error
    bound = BoundCheck(check.model_copy(update={"timeout": _EXAMPLE_SECONDS}), rule)
    if not check.run:
        if (outcome := _run_on_example(bound, proposal.violating)) != "failed":
            raise UsageError(f"On its violating example, the outcome was `{outcome}`.")
        # A complying example that the check never looks at shows nothing about its pattern.
        if (outcome := _run_on_example(bound, proposal.complying)) != "passed":
            raise UsageError(f"On its complying example, the outcome was `{outcome}`.")
    return Draft(
        check=check,
        rule_text=rule.text,
        violating=proposal.violating.describe(),
        complying=proposal.complying.describe(),
        yaml=format_entry(check),
        verified=not check.run,
    )


def _run_on_example(bound: BoundCheck, example: Example) -> str:
    text, nothing = replace_surrogates(example.text), Snapshot(tree="")
    change = ChangeSet(
        before=nothing,
        after=nothing,
        files=[FileChange(path=path, status="added") for path in example.paths],
        commits=[Commit(id="example", message=text, paths=example.paths)],
    )
    lines = dict(enumerate(text.split("\n"), 1))
    added = [Addition(path, lines, text) for path in example.paths if bound.covers(path)]
    return evaluate(bound, change, added, [text]).outcome

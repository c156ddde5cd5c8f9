"""Decides which stored verdicts still hold for a change.

A verdict is stored under a digest of the text that the reviewer was given for it: the prompts, the
rules and the evidence. So whatever is added to that text is part of the key with no further work.

A review that a publishing command waits for also stores its passes under a second key: that of the
same evidence once the command has run and succeeded. It holds the agent's last message, so a new
one is always read. A failure is never stored there, nor a pass that the reviewer marked `recheck`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from delta_core.base.schema.activity import Step
from delta_core.base.schema.report import RuleResult
from delta_core.base.schema.rulebook import Rulebook
from delta_core.review.evidence.evidence import WorkFacts, build_work_evidence
from delta_core.review.judge.judge import Judgement
from delta_core.review.judge.questions import list_instructions
from delta_core.review.judge.verdict_store import StoredVerdict, VerdictStore, digest


class Reuse:
    """Finds and saves the verdicts on one change. Its methods block."""

    def __init__(
        self, store: VerdictStore, rulebook: Rulebook, facts: WorkFacts, ids: Sequence[str]
    ) -> None:
        """`ids` are the rules that need a verdict."""
        self._store = store
        self._rulebook = rulebook
        self._facts = facts = replace(facts, last_round=None)
        self._ids = ids
        self._exact_key = _make_key(rulebook, facts)

    def find(self) -> dict[str, RuleResult]:
        """Returns the stored results that hold for the change, by rule id."""
        after_command = self._make_key_after_command(self._facts)
        stored = self._store.load(after_command) if after_command else {}
        stored |= self._store.load(self._exact_key)
        found = {}
        for rule_id in self._ids:
            verdict = stored.get(rule_id)
            if verdict and verdict.tree in (None, self._facts.change.after.tree):
                found[rule_id] = verdict.result.model_copy(update={"reused": True})
        return found

    def save(self, judgement: Judgement, asked: Sequence[str]) -> None:
        """Stores the new results on the `asked` rules in place of any earlier ones."""
        change = self._facts.change
        exact: dict[str, StoredVerdict | None] = dict.fromkeys(asked)
        lasting = dict(exact)
        for rule_id in asked:
            result = judgement.results.get(rule_id)
            if result and result.state in ("scored", "not_applicable"):
                tree = change.after.tree if rule_id in judgement.looked_up else None
                exact[rule_id] = StoredVerdict(result=result, tree=tree)
                if not (result.failed or rule_id in judgement.recheck):
                    lasting[rule_id] = exact[rule_id]
        self._store.save(self._exact_key, exact)
        self._save_for_after_command(lasting)

    def _save_for_after_command(self, lasting: Mapping[str, StoredVerdict | None]) -> None:
        activity = self._facts.activity
        if activity.publishing:
            steps = [*activity.steps, Step(command=activity.publishing, exit_code=0)]
            done = activity.model_copy(update={"steps": steps, "publishing": ""})
            if key := self._make_key_after_command(replace(self._facts, activity=done)):
                self._store.save(key, lasting)
        elif key := self._make_key_after_command(self._facts):
            # These rules were asked about again, so what the gate said of them no longer holds.
            self._store.save(key, dict.fromkeys(lasting))

    def _make_key_after_command(self, facts: WorkFacts) -> str | None:
        """A key that leaves out what the last command printed.

        It is None unless the work ends with a command. How that command ended is in the key.
        """
        activity = facts.activity
        if activity.publishing or not (activity.steps and activity.steps[-1].command):
            return None
        steps = [*activity.steps[:-1], activity.steps[-1].model_copy(update={"output": ""})]
        silent = activity.model_copy(update={"steps": steps})
        return digest("after command", _make_key(self._rulebook, replace(facts, activity=silent)))


def _make_key(rulebook: Rulebook, facts: WorkFacts) -> str:
    evidence = build_work_evidence(facts)
    # The ids tell apart the contents of files that are listed by name only.
    contents = [facts.content_ids.get(file.path) for file in facts.change.files]
    return digest(
        list_instructions(rulebook), evidence.brief, evidence.body(evidence.diff), contents
    )

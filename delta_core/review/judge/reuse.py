"""Decides which stored verdicts still hold for a change.

A verdict is stored under a digest of the text that the reviewer was given for it: the prompts, the
rules and the evidence. So whatever is added to that text is part of the key with no further work.
A pass is also stored under up to two narrower keys, unless the reviewer marked it `recheck`:

- one for the same change once the command that waited for the review has run and succeeded;
- one with only the files that bear on the rule, if the rule governs only some files.

A failure never is, because its repair may lie anywhere, even in the agent's reply.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from delta_core.base.schema.activity import Step
from delta_core.base.schema.report import RuleResult
from delta_core.base.schema.rulebook import Rule, Rulebook
from delta_core.review.evidence.context.companions import find_subject
from delta_core.review.evidence.evidence import WorkFacts, build_work_evidence
from delta_core.review.judge.instructions import list_instructions
from delta_core.review.judge.judge import Judgement
from delta_core.review.judge.verdict_store import StoredVerdict, VerdictStore, digest
from delta_core.shell.parse.test_commands import describe_test_runs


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
        wanted, make_key = set(ids), cache(self._make_key_for_files)
        self._scope_keys = {
            rule.id: make_key(_select_files(rule, facts.change.paths))
            for rule in rulebook.rules
            if rule.id in wanted and rule.is_scoped
        }

    def find(self) -> dict[str, RuleResult]:
        """Returns the stored results that hold for the change, by rule id."""
        change, load = self._facts.change, cache(self._store.load)
        paths, after_command = set(change.paths), self._make_key_after_command(self._facts)
        found = {}
        for rule_id in self._ids:
            keys = filter(None, (self._exact_key, after_command, self._scope_keys.get(rule_id)))
            stored = next((one for key in keys if (one := load(key).get(rule_id))), None)
            if stored and stored.tree in (None, change.after.tree) and paths >= set(stored.files):
                found[rule_id] = stored.result.model_copy(update={"reused": True})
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
        self._save_for_revisions(lasting)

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

    def _save_for_revisions(self, lasting: Mapping[str, StoredVerdict | None]) -> None:
        files = {"files": self._facts.change.paths}
        by_key: dict[str, dict[str, StoredVerdict | None]] = {}
        for rule_id, stored in lasting.items():
            if key := self._scope_keys.get(rule_id):
                by_key.setdefault(key, {})[rule_id] = stored and stored.model_copy(update=files)
        for key, verdicts in by_key.items():
            self._store.save(key, verdicts)

    def _make_key_after_command(self, facts: WorkFacts) -> str | None:
        """A key that leaves out the agent's reply and what the last command printed.

        It is None unless the work ends with a command. How that command ended is in the key.
        """
        activity = facts.activity
        if activity.publishing or not (activity.steps and activity.steps[-1].command):
            return None
        steps = [*activity.steps[:-1], activity.steps[-1].model_copy(update={"output": ""})]
        silent = activity.model_copy(update={"steps": steps, "reply": ""})
        return digest("after command", _make_key(self._rulebook, replace(facts, activity=silent)))

    def _make_key_for_files(self, paths: frozenset[str]) -> str:
        """A key that leaves out the agent's reply and its edits to all other files.

        Every command and commit stays in the key, since any rule may be about them.
        """
        facts, rulebook = self._facts, self._rulebook.governing(paths)
        change, activity = facts.change, facts.activity
        # A rule may govern a file only by its old name, or by its name within a worktree.
        paths |= {
            file.path
            for file in (*change.files, *change.transient)
            if file.old_path in paths or file.project_path in paths
        }
        files = {
            "files": [file for file in change.files if file.path in paths],
            "transient": [file for file in change.transient if file.path in paths],
        }
        steps = [step for step in activity.steps if step.command or paths & set(step.changed)]
        scoped = {rule.id for rule in rulebook.rules if rule.is_scoped}
        narrowed = replace(
            facts,
            change=change.model_copy(update=files),
            activity=activity.model_copy(update={"steps": steps, "reply": ""}),
            checks=[check for check in facts.checks if check.rule_id in scoped],
            flags=[flag for flag in facts.flags if not flag.path or flag.path in paths],
        )
        return digest("files", _make_key(rulebook, narrowed), describe_test_runs(activity.steps))


def _make_key(rulebook: Rulebook, facts: WorkFacts) -> str:
    evidence = build_work_evidence(facts)
    # The ids tell apart the contents of files that are listed by name only.
    contents = [facts.content_ids.get(file.path) for file in facts.change.files]
    return digest(
        list_instructions(rulebook), evidence.brief, evidence.body(evidence.diff), contents
    )


def _select_files(rule: Rule, paths: Sequence[str]) -> frozenset[str]:
    """The files that bear on a rule: those it governs, their tests and docs, and those it names.

    A rule names a file if they share a word, as "add a test" names `tests/cart.py`.
    """
    subjects = {find_subject(path) for path in paths if rule.governs(path)}
    words = _list_words(f"{rule.context} {rule.text}")
    return frozenset(
        path
        for path in paths
        if rule.governs(path) or find_subject(path) in subjects or words & _list_words(path)
    )


def _list_words(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{3,}", text.lower())
    return {re.sub(r"(?<=...)(?:ument.*|ed|ing|s)$", "", word) for word in words}

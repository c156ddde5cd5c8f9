"""Hands the agent a folder's own rules when it first works there."""

import os
from collections.abc import Iterable

from delta_core.prompts import prompt
from delta_core.rules.render import render
from delta_core.runtime.runtime import Bench
from delta_core.schema.rulebook import Rulebook


def home_rules(bench: Bench) -> Rulebook:
    """The rules of the working folder and those above it: the ones in the system prompt."""
    return bench.project.rulebook.governing([_from_root(bench, str(bench.workspace.work_dir))])


class NestedRules:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._given: dict[str, str] = {}
        self._given_from: Rulebook | None = None

    @property
    def given(self) -> list[str]:
        if self._given_from != self._bench.project.rulebook:
            self._given, self._given_from = {}, self._bench.project.rulebook
        return list(self._given.values())

    def entering(self, paths: Iterable[str]) -> list[str]:
        """Notes with the rules that `paths` bring into play for the first time."""
        before = len(self.given)
        reached = self._bench.project.rulebook.governing(_from_root(self._bench, p) for p in paths)
        known = {rule.scope for rule in home_rules(self._bench).rules} | set(self._given)
        for scope in sorted({rule.scope for rule in reached.rules} - known):
            rules = reached.where(lambda rule, scope=scope: rule.scope == scope)  # type: ignore[misc]
            self._given[scope] = prompt("nested_rules", folder=scope, rules=render(rules))
        return self.given[before:]


def _from_root(bench: Bench, path: str) -> str:
    root = bench.workspace.root
    return os.path.relpath(os.path.join(root, path), root)

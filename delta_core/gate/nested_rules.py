"""Hands the agent a folder's own rules when it first works there."""

import os
from collections.abc import Iterable

from delta_core.prompts import prompt
from delta_core.rules.render import render
from delta_core.runtime.active_project import ActiveProject
from delta_core.schema.rulebook import Rulebook


def find_home_rules(project: ActiveProject) -> Rulebook:
    """Returns the rules of the working folder and those above it, for the system prompt."""
    return project.rulebook.governing([_from_root(project, str(project.workspace.work_dir))])


class NestedRules:
    """Remembers which folders' rules the agent has been given."""

    def __init__(self, project: ActiveProject) -> None:
        self._project = project
        self._given: dict[str, str] = {}
        self._given_from: Rulebook | None = None

    @property
    def given(self) -> list[str]:
        """The notes given so far. They are forgotten when the rules change."""
        if self._given_from != self._project.rulebook:
            self._given, self._given_from = {}, self._project.rulebook
        return list(self._given.values())

    def take_new_notes(self, paths: Iterable[str]) -> list[str]:
        """Returns notes with the rules that `paths` bring into play for the first time."""
        before = len(self.given)
        reached = self._project.rulebook.governing(_from_root(self._project, p) for p in paths)
        known = {rule.scope for rule in find_home_rules(self._project).rules} | set(self._given)
        for scope in sorted({rule.scope for rule in reached.rules} - known):
            rules = reached.where(lambda rule, scope=scope: rule.scope == scope)  # type: ignore[misc]
            self._given[scope] = prompt("nested_rules", folder=scope, rules=render(rules))
        return self.given[before:]


def _from_root(project: ActiveProject, path: str) -> str:
    root = project.workspace.root
    return os.path.relpath(os.path.join(root, path), root)

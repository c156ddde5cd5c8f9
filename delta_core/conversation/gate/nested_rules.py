"""Hands the agent the rules for a folder, or for a kind of file, when it first works there."""

import os
from collections.abc import Iterable

from delta_core.base.prompts import prompt
from delta_core.base.schema.rulebook import Rulebook
from delta_core.conversation.active_project import ActiveProject
from delta_core.review.rules.render import render_for_agent


def find_home_rules(project: ActiveProject) -> Rulebook:
    """Returns the rules for all of the working folder, for the system prompt.

    Rules that arrive during a change come as notes, since the system prompt must not change then.
    """
    home = project.rulebook.where(lambda rule: not (rule.globs or rule.arrived))
    return home.governing([_make_relative(project, str(project.workspace.work_dir))])


class NestedRules:
    """Remembers which of the rules outside the system prompt the agent has been given."""

    def __init__(self, project: ActiveProject) -> None:
        self._project = project
        self._notes: list[str] = []
        self._given_ids: set[str] = set()
        self._given_from: Rulebook | None = None

    @property
    def given(self) -> list[str]:
        """The notes given so far. They are forgotten when the rules change."""
        if self._given_from != self._project.rulebook:
            self._notes, self._given_from = [], self._project.rulebook
            self._given_ids = {rule.id for rule in find_home_rules(self._project).rules}
        return list(self._notes)

    def take_new_notes(self, paths: Iterable[str]) -> list[str]:
        """Returns a note with the rules that `paths` bring into play for the first time, if any."""
        before = len(self.given)
        reached = self._project.rulebook.governing(_make_relative(self._project, p) for p in paths)
        new = reached.where(lambda rule: rule.id not in self._given_ids)
        if new.sections:
            self._given_ids.update(rule.id for rule in new.rules)
            self._notes.append(prompt("conversation/nested_rules", rules=render_for_agent(new)))
        return self.given[before:]


def _make_relative(project: ActiveProject, path: str) -> str:
    root = project.workspace.root
    return os.path.relpath(os.path.join(root, path), root)

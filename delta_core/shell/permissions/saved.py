"""The rules that the user saved by answering "always". They never enter the repository."""

from collections.abc import Iterable
from pathlib import Path

from delta_core.base import storage
from delta_core.errors import UsageError
from delta_core.shell.permissions.rules import read_rules


class SavedRules:
    """One project's saved allow rules, in a file in Delta's state folder."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._file = storage.project_dir(root) / "permissions.json"

    @property
    def rules(self) -> list[str]:
        """The rules, read afresh so that one removed in one Delta stops applying in all of them."""
        rules = storage.read_state(self._file).get("allow", [])
        if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
            raise UsageError(f"{self._file} is damaged.", "Repair or delete it.")
        return rules

    def add(self, rules: Iterable[str]) -> None:
        """Save more rules. If any is malformed, raise `UsageError` and save none."""
        merged = list(dict.fromkeys([*self.rules, *rules]))
        read_rules(merged, self._root)
        storage.write_state(self._file, {"allow": merged})

    def remove(self, rule: str) -> None:
        storage.write_state(self._file, {"allow": [kept for kept in self.rules if kept != rule]})

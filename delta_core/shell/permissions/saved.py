"""The narrow rules that answering "always" saves. They never enter the repository."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from delta_core.base import storage
from delta_core.errors import UsageError
from delta_core.shell.parse.script import ShellCommand, program_name
from delta_core.shell.parse.words import word_texts
from delta_core.shell.permissions.rules import read_rules

MAX_RULE = 300
_CHECKERS = (
    r"pytest|unittest|mypy|pyright|ruff (check|format)|black|isort|flake8|pylint|eslint|prettier"
    r"|tsc|jest|vitest|mocha|rspec|rubocop|shellcheck"
)
# Whatever follows these, the command keeps its purpose. Any other is saved word for word.
_OPEN_ENDED = re.compile(
    rf"((uv|poetry|pdm) run |npx |(pnpm|bundle) exec )?(\S*python[\d.]* -m |\S*/)?({_CHECKERS})"
    r"|git (add|commit|status|log|diff|show)|(npm|pnpm|yarn|bun) (test|run \w[\w:.-]*)"
    r"|cargo (build|check|test|clippy|fmt)|go (build|test|vet|fmt)|dotnet (build|test)|mkdir|touch"
    r"|delta-sessions (exec|end)"
)
_RUNS_INPUT = re.compile(r"python[\d.]*|node|ruby|perl|php|\w*sh|psql|mysql|sqlite3|patch")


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
        """Forget a saved rule, if it is there."""
        remaining = [kept for kept in self.rules if kept != rule]
        storage.write_state(self._file, {"allow": remaining})


def suggest_rule(command: ShellCommand) -> str | None:
    """Return the allow rule to offer for a command, or None if no narrow rule would be safe."""
    words = command.written if command.altered else command.argv
    given = word_texts(words)
    for length in range(1, 6):
        head = words[:length]
        if all(word.plain for word in head) and _OPEN_ENDED.fullmatch(" ".join(given[:length])):
            return f"shell({shlex.join(given[:length])} *)"
    # The words alone don't say what an interpreter will be sent.
    if command.has_input and _RUNS_INPUT.fullmatch(program_name(command.argv)):
        return None
    line = shlex.join(given)
    exact = all(word.known for word in words) and line.isprintable()
    return f"shell({line})" if exact and 0 < len(line) <= MAX_RULE else None

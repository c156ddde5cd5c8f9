"""The narrow rule that "always" saves for a command."""

import re
import shlex

from delta_core.shell.parse.script import ShellCommand, program_name
from delta_core.shell.parse.words import word_texts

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

"""What the scripted agent sets out to do for a request."""

from dataclasses import dataclass
from random import Random

VIOLATION = "FORBIDDEN"
"""Only the agent writes this word, and only in a line that breaks the rule against print."""
ANCHOR = "# The agent adds lines above this one."


@dataclass(frozen=True)
class ScriptedCall:
    """One tool call that the scripted agent makes."""

    tag: str
    """Unique text inside the call, so that a prompt's history shows whether the call was made."""
    tool: str
    arguments: dict[str, str]


def shell(tag: str, command: str) -> ScriptedCall:
    """Build a call that runs `command`, with `tag` as a trailing comment."""
    return ScriptedCall(tag, "session_exec", {"command": f"{command} # {tag}"})


def draw_work(
    random: Random, number: int, violation_rate: float, *, edits: bool
) -> list[ScriptedCall]:
    """Draw one to three changes, which may break the rule. Without `edits`, all use the shell."""
    steps = []
    for index in range(random.randint(1, 3)):
        name = f"r{number}s{index}x"
        bad = random.random() < violation_rate
        line = f'print("{VIOLATION}_{name}")' if bad else f"{name} = 1"
        choices = _command_choices(name, line) + (_edit_choices(name, line) if edits else [])
        steps += random.choice(choices)
    return steps


def _edit_choices(name: str, line: str) -> list[list[ScriptedCall]]:
    tag, text = f"{name}-edit", f"{line}  # {name}-edit\n"
    replacement = {"path": "shared.py", "old": ANCHOR, "new": text + ANCHOR}
    return [
        [ScriptedCall(tag, "write_file", {"path": f"src/{name}.py", "content": text})],
        [ScriptedCall(tag, "write_file", {"path": f"build/{name}.py", "content": text})],
        [shell(f"{name}-read", "cat shared.py"), ScriptedCall(tag, "edit_file", replacement)],
    ]


def _command_choices(name: str, line: str) -> list[list[ScriptedCall]]:
    file = f"src/{name}.py"
    write = f"mkdir -p src && echo '{line}' > {file}"
    commit = f"{write} && git add {file} && git commit -qm 'Add {name}' -- {file}"
    # Outside src/, where the user may have added to a file, so that removing it loses nothing.
    passing = f"{name}.py"
    sequences = [
        [f"{write} && sleep 0.1"],
        [f"echo '{line}' >> shared.py"],
        [f"{write} && echo /{file} >> .gitignore"],
        [f"{commit} && sleep 0.1"],
        [commit.replace(file, passing), f"rm -f {passing} && git commit -qm Drop -- {passing}"],
        [f"(sleep 0.1; {write}) & writer=$!", "wait $writer"],
        ["sleep 600 &", write],
        ["(setsid sleep 600 > /dev/null 2>&1 &)", write],
    ]
    return [
        [shell(f"{name}-{index}", command) for index, command in enumerate(commands)]
        for commands in sequences
    ]


def repair(violations: list[str]) -> str:
    """Build a command that takes these lines, and no others, out of the files and git."""
    either = "|".join(violations)
    return (
        f"for file in $(grep -rlE '{either}' --exclude-dir=.git .); do "
        f'grep -vE \'{either}\' "$file" > ~/repaired; mv ~/repaired "$file"; done; '
        f"first=$(git log --format=%H -G '{either}' | tail -n 1); "
        '[ -z "$first" ] || git reset -q --soft "$first^"; '
        # A soft reset leaves the lines staged, and what is staged is part of the change.
        f"git grep -z -l --cached -E '{either}' | xargs -0 -r git reset -q --"
    )

"""Sets out what the agent did for a reviewer, with secrets masked and long commands abridged."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from delta_core.base.schema.activity import STEP_OUTPUT_CHARS, Step
from delta_core.base.text import truncate_middle
from delta_core.review.untrusted_text import one_line

OUTPUTS_SHOWN = 30
"""Every command is shown, but only this many of the last ones with their output."""
OUTPUT_CHARS = 2_000
COMMANDS_BUDGET = 60_000
"""The characters that the commands share. A command that needs more than its share is abridged."""
COMMAND_CHARS = 8_000
SMALLEST_SHARE = 400
_PART_CHARS = 300

Mask = Callable[[str], str]


def describe_steps(steps: Sequence[Step], hides: Callable[[str], bool], mask: Mask) -> str:
    """Returns each step with its command, how it ended, what it changed and what it printed."""
    commands = [number for number, step in enumerate(steps, 1) if step.command]
    with_output = set(commands[-OUTPUTS_SHOWN:])
    share = _find_share([len(step.command) for step in steps if step.command])
    rows = []
    for number, step in enumerate(steps, 1):
        changed = one_line(", ".join(step.changed))
        if not step.command:
            author = one_line(step.by_user) or "edit tool"
            rows.append(f"Step {number}: {author}, changed {changed or 'nothing'}")
            continue
        ending = one_line(truncate_middle(mask(step.describe_ending()), share))
        rows.append(f"Step {number}: command, {ending}{f', changed {changed}' if changed else ''}")
        rows += [f"  $ {line}" for line in abridge_command(step.command, mask, share).split("\n")]
        if number in with_output and step.output.strip():
            rows += [f"  > {line}" for line in _show_output(step, hides, mask).split("\n")]
    return "\n".join(rows)


def abridge_command(command: str, mask: Mask, limit: int = COMMAND_CHARS) -> str:
    """Returns a command, or its start and end and then each program call that it makes.

    So what is left out is the data, such as a file's content, and not what a rule may forbid.
    """
    text = mask(command)
    if len(text) <= limit:
        return text
    calls = []
    for call in _list_calls(command):
        words = [_cut(word, _PART_CHARS // 3) for word in mask(call).split()]
        options = [word for word in words[3:] if word.startswith("-")]
        row = " ".join(words)
        if len(row) > _PART_CHARS:
            row = f"{row[:_PART_CHARS]} … {_cut(' '.join(dict.fromkeys(options)), _PART_CHARS)}"
        calls.append(row)
    # Calls of a new kind go first, so that many of one kind cannot crowd another out.
    kinds = {_find_kind(call): call for call in reversed(calls)}
    ordered = list(dict.fromkeys([*reversed(kinds.values()), *calls]))
    shown: list[str] = []
    room = 4 * limit
    for call in ordered:
        room -= len(call) + 1
        if room < 0:
            shown.append(f"[and {len(ordered) - len(shown):,} more calls, which are left out]")
            break
        shown.append(call)
    return "\n".join([truncate_middle(text, limit // 2), "[Abridged. It runs:]", *shown])


def _find_share(sizes: Sequence[int]) -> int:
    """Returns how long a command may be. Short ones leave the rest of their share to the others."""
    room = COMMANDS_BUDGET
    for done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - done)
        if size > share:
            return max(SMALLEST_SHARE, min(share, COMMAND_CHARS))
        room -= size
    return COMMAND_CHARS


@lru_cache(maxsize=256)
def _list_calls(command: str) -> list[str]:
    from delta_core.shell.parse.commands import list_spellings  # late: loads the shell's grammar

    return list_spellings(command)


def _find_kind(call: str) -> tuple[str, ...]:
    """Returns a call's program, subcommand and options."""
    program, *words = call.split() or [""]
    subcommand = [word for word in words[:1] if word.isalpha()]
    return program, *subcommand, *(word for word in words if word.startswith("-"))


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def _show_output(step: Step, hides: Callable[[str], bool], mask: Mask) -> str:
    names = set(re.findall(r"[\w./@+-]+", step.command))
    if any(map(hides, names)):
        return "[withheld]"
    output = step.output
    if len(output) >= STEP_OUTPUT_CHARS:
        # The step kept only the end, which may begin inside a secret.
        output = re.sub(r"\A(?:.{0,200}(?=\n)|\S{0,200})", "…", output)
    return truncate_middle(mask(output.strip()), OUTPUT_CHARS)

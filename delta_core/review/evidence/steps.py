"""Sets out what the agent did for a reviewer, with secrets masked and long commands abridged."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from delta_core.base.git.file_names import format_names
from delta_core.base.schema.activity import STEP_OUTPUT_CHARS, Step
from delta_core.base.secret_shapes import WITHHELD
from delta_core.base.text import truncate_middle
from delta_core.review.untrusted_text import one_line

OUTPUTS_SHOWN = 30
"""Only this many of the last commands are shown with their output."""
OUTPUT_CHARS = 2_000
COMMANDS_BUDGET = 60_000
"""The characters that the commands share. A command that needs more than its share is abridged."""
COMMAND_CHARS = 8_000
SMALLEST_SHARE = 400
STEPS_BUDGET = 100_000
"""The characters for the latest steps. Of earlier ones, only the calls are listed."""
EARLIEST_STEPS_BUDGET = 20_000
_PART_CHARS = 300
_ROW_CHARS = 5
_NAMES_SHOWN = 50
_VARIABLE = re.compile(r"""(\b[A-Z][A-Z0-9_]*=)(?:"[^"$`\n]+"|'[^'\n]+'|[^\s"'$`;&|<>]+)""")
_DIFF_HEADING = re.compile(r"diff --git \w/(.+) \w/(.+)")
_SEARCH_MATCH = re.compile(r"(?:\./)?([\w./@+-]+?)(?::(?:\d+:)?|-\d+-)")

Mask = Callable[[str], str]


def describe_steps(steps: Sequence[Step], hides: Callable[[str], bool], mask: Mask) -> str:
    """Returns each step with its command, how it ended, what it changed and what it printed.

    If they are too many, the earliest are reduced to the program calls that they made.
    """
    commands = [number for number, step in enumerate(steps, 1) if step.command]
    with_output = set(commands[-OUTPUTS_SHOWN:])
    share = _find_share([len(step.command) for step in steps if step.command])
    described: list[str] = []
    room = STEPS_BUDGET
    for number in range(len(steps), 0, -1):
        step = steps[number - 1]
        if room < 0:
            described.append(_summarize_earliest(steps[:number], hides, mask))
            break
        rows = _describe_step(number, step, _choose_mask(step.command, hides, mask), share)
        if number in with_output and step.output.strip():
            rows += [f"  > {line}" for line in _show_output(step, hides, mask).split("\n")]
        described.append("\n".join(rows))
        room -= len(described[-1]) + 1
    return "\n".join(reversed(described))


def abridge_command(command: str, mask: Mask, limit: int = COMMAND_CHARS) -> str:
    """Returns a command, or its start and end and then each program call that it makes.

    So what is left out is the data, such as a file's content, and not what a rule may forbid.
    """
    text = mask(command)
    if len(text) <= limit:
        return text
    calls = _choose_calls(_shorten_calls(command, mask), 4 * limit)
    return "\n".join([truncate_middle(text, limit // 2), "[Abridged. It runs:]", *calls])


def _describe_step(number: int, step: Step, mask: Mask, share: int) -> list[str]:
    changed = one_line(format_names(step.changed, _NAMES_SHOWN))
    if not step.command:
        author = one_line(step.by_user) or "edit tool"
        return [f"Step {number}: {author}, changed {changed or 'nothing'}"]
    ending = one_line(truncate_middle(mask(step.describe_ending()), share))
    if changed:
        ending += f", changed {changed}"
    rows = [f"Step {number}: command, {ending}"]
    rows += [f"  $ {line}" for line in abridge_command(step.command, mask, share).split("\n")]
    return rows


def _summarize_earliest(steps: Sequence[Step], hides: Callable[[str], bool], mask: Mask) -> str:
    calls = []
    for command in dict.fromkeys(step.command for step in steps if step.command):
        calls += _shorten_calls(command, _choose_mask(command, hides, mask))
    heading = f"Steps 1 to {len(steps)}: abridged, without their order, exit codes and repeats."
    if not calls:
        return f"{heading} They ran no command."
    return "\n  $ ".join([f"{heading} They ran:", *_choose_calls(calls, EARLIEST_STEPS_BUDGET)])


def _shorten_calls(command: str, mask: Mask) -> list[str]:
    """Returns each program call of a command as a short row that keeps its options."""
    calls = []
    for call in _list_calls(command):
        words = [_cut(word, _PART_CHARS // 3) for word in mask(call).split()]
        options = [word for word in words[3:] if word.startswith("-")]
        row = " ".join(words)
        if len(row) > _PART_CHARS:
            row = f"{row[:_PART_CHARS]} … {_cut(' '.join(dict.fromkeys(options)), _PART_CHARS)}"
        calls.append(row)
    return calls


def _choose_calls(calls: Sequence[str], room: int) -> list[str]:
    """Returns the distinct calls that fit in `room` characters, and a count of the others."""
    # Calls of a new kind go first, so that many of one kind cannot crowd another out.
    kinds: dict[tuple[str, ...], str] = {}
    for call in calls:
        kinds.setdefault(_find_kind(call), call)
    ordered = list(dict.fromkeys([*kinds.values(), *calls]))
    shown: list[str] = []
    for call in ordered:
        room -= len(call) + _ROW_CHARS
        if room < 0:
            shown.append(f"[and {len(ordered) - len(shown):,} more calls, which are left out]")
            break
        shown.append(call)
    return shown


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


def _names_hidden_file(command: str, hides: Callable[[str], bool]) -> bool:
    return any(map(hides, set(re.findall(r"[\w./@+-]+", command))))


def _choose_mask(command: str, hides: Callable[[str], bool], mask: Mask) -> Mask:
    """A command that names a hidden file may write to it, so any variable's value is masked too."""
    if not (_VARIABLE.search(command) and _names_hidden_file(command, hides)):
        return mask
    return lambda text: mask(_VARIABLE.sub(rf"\1{WITHHELD}", text))


def _show_output(step: Step, hides: Callable[[str], bool], mask: Mask) -> str:
    if _names_hidden_file(step.command, hides):
        return "[withheld]"
    output = step.output
    if len(output) >= STEP_OUTPUT_CHARS:
        # The step kept only the end, which may begin inside a secret.
        output = re.sub(r"\A(?:.{0,200}(?=\n)|\S{0,200})", "…", output)
    output = _withhold_quoted_lines(output.strip(), hides)
    return truncate_middle(mask(output), OUTPUT_CHARS)


def _withhold_quoted_lines(output: str, hides: Callable[[str], bool]) -> str:
    """Takes out the lines of hidden files that a search or a diff printed."""
    rows, in_hidden_diff = [], False
    for row in output.split("\n"):
        if diff := _DIFF_HEADING.fullmatch(row):
            in_hidden_diff = any(map(hides, diff.groups()))
        elif in_hidden_diff and row.startswith(("+", "-", " ", "@@")):
            row = f"{row[0]}{WITHHELD}"
        elif (match := _SEARCH_MATCH.match(row)) and hides(match[1]):
            row = f"{match[0]}{WITHHELD}"
        rows.append(row)
    return "\n".join(rows)

"""Works out the exit code of each command in a pipe, from the trace that driver.bash keeps.

Before each simple command, the trace has that command's text and the exit codes of the last pipe
that finished. So a pipe's codes come with the entry that follows its own commands.
"""

import re
from collections.abc import Iterator

from delta_core.base.schema.command_result import BROKEN_PIPE_EXIT_CODE, CommandResult, PipedCommand
from delta_core.base.text import truncate_middle

MAX_KEPT = 20
_COMMAND_CHARACTERS = 120
_BROKEN_PIPE = re.compile(r"Broken pipe|EPIPE")


def read_pipe_codes(trace: bytes, script: str, result: CommandResult) -> list[PipedCommand]:
    """List the piped commands that ran, each once. Past `MAX_KEPT`, failures are kept first."""
    commands, codes = [], []
    for entry in trace.decode(errors="replace").split("\x1e")[:-1]:
        listed_codes, _, command = entry.partition(":")
        codes.append([int(code) for code in re.findall(r"\d+", listed_codes)])
        # Bash puts a heredoc's body after the command, but the script has it after the whole pipe.
        commands.append(re.sub(r"(?s)(<<-?\S+[^\n]*)\n.*", r"\1", command))
    found = _match_commands(commands, codes, _squeeze(script), result)
    unique = dict.fromkeys(found)
    kept = sorted(unique, key=lambda pair: pair[1] in (0, BROKEN_PIPE_EXIT_CODE))[:MAX_KEPT]
    return [PipedCommand(command=text, exit_code=code) for text, code in kept]


def _match_commands(
    commands: list[str], codes: list[list[int]], script: str, result: CommandResult
) -> Iterator[tuple[str, int]]:
    pipe_broke = _BROKEN_PIPE.search(result.stderr)
    for at in range(1, len(commands)):
        if (count := len(codes[at])) < 2:
            continue
        names = commands[max(at - count, 0) : at]
        if not (len(names) == count and _is_whole_pipe(names, script)):
            if codes[at] == codes[at - 1]:
                continue  # These are still the codes of an earlier pipe.
            # The trace leaves out the parts of a pipe that are loops or groups.
            names = [f"part {number} of {count}" for number in range(1, count + 1)]
        # A pipe's last command usually gives the exit code that everyone sees anyway.
        shown = count - 1 if codes[at][-1] == result.exit_code else count
        for index, code in enumerate(codes[at][:shown]):
            # Python and Node ignore SIGPIPE, and fail with a message when `head` stops reading.
            if code and pipe_broke and any(n.split()[:1] == ["head"] for n in names[index + 1 :]):
                code = BROKEN_PIPE_EXIT_CODE
            yield truncate_middle(" ".join(names[index].split()), _COMMAND_CHARACTERS), code


def _is_whole_pipe(commands: list[str], script: str) -> bool:
    """Whether the script pipes just these commands together, and waits for them."""
    pipe = "|".join(map(_squeeze, commands))
    start = script.find(pipe)
    while start >= 0:
        before, after = script[max(start - 2, 0) : start], script[start + len(pipe) :][:2]
        if not re.fullmatch(r"[^|]\|", before) and not re.fullmatch(r"\|[^|]|&[^&]?", after):
            return True
        start = script.find(pipe, start + 1)
    return False


def _squeeze(text: str) -> str:
    """Remove the differences between a command as it was written and as bash prints it."""
    return re.sub(r"\\\n|\s|\b1(?=>)", "", text.replace("|&", "2>&1|"))

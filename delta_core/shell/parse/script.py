"""What a command line would run, read and write."""

import os
import re
from dataclasses import dataclass, field, replace

from delta_core.shell.parse.words import Argv, Word

Folders = frozenset[str | None]
"""Every folder that the shell could be in. None stands for a folder that Delta can't work out."""
ANYWHERE: Folders = frozenset([None])

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[.*\])?\+?=")
_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
_HARMLESS_SETTING = re.compile(
    r"(LANG|LC_[A-Z]+|TZ|TERM|COLUMNS|LINES|CI|NO_COLOR|FORCE_COLOR|CLICOLOR|RUST_BACKTRACE"
    r"|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|GIT_OPTIONAL_LOCKS)=[\w.+-]*|(GIT_)?PAGER=(cat)?"
)
# By convention these hold the path of the program that they are named after.
_PROGRAM_VARIABLE = re.compile(
    r"\$\{?(?P<variable>(?i:python\d*|py|pip|pytest|node|ruby|perl|java|go|cc|cxx|c?make))"
    r"(?i:_(bin|exe|cmd))?((:?-[\w./-]+)?\})?|\$\((which|command -v) (?P<found>[\w.+-]+)\)"
)


@dataclass(frozen=True)
class ShellCommand:
    """One simple command found in a line, with what surrounds it there."""

    argv: Argv
    """The words, without wrappers. Empty where the command only sets variables."""
    folders: Folders
    prefix: Argv = ()
    """The wrappers and variables before it."""
    altered: bool = False
    """Whether the prefix changes what the command does, as `sudo` and `PATH=` do."""
    has_input: bool = False
    """Whether the command is sent input, which an interpreter would run."""
    carrier: bool = False
    """Whether the command only starts others, as `uv run` does. The script lists them next."""
    implied: bool = False
    """Whether a runner such as `uv run` starts the command, so that the runner's rule covers it."""
    piped: bool = False
    """Whether the command's output goes into a pipe, which hides its exit code."""
    step: int = 0
    """The command's place in the line's order. It starts after all lower steps have ended."""

    @property
    def written(self) -> Argv:
        """The command's words with its wrappers and variables."""
        return self.prefix + self.argv


@dataclass(frozen=True)
class Redirect:
    """A file that a line reads with `<` or writes with `>`."""

    target: Word
    folders: Folders
    writes: bool
    step: int


@dataclass
class ParsedScript:
    """Every command and redirect in a line, including those in nested scripts."""

    commands: list[ShellCommand] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    unclear: list[str] = field(default_factory=list)
    """Text that wasn't fully understood, so `commands` and `redirects` may lack something."""
    defines_function: bool = False
    """Whether the line defines a function, which later lines may call under any name."""
    last_step: int = 0
    """The step of the last command. See `ShellCommand.step`."""

    def forget_folders(self, first_command: int, first_redirect: int) -> None:
        """Mark the commands and redirects from these indexes on as running in an unknown folder."""
        for index in range(first_command, len(self.commands)):
            self.commands[index] = replace(self.commands[index], folders=ANYWHERE)
        for index in range(first_redirect, len(self.redirects)):
            self.redirects[index] = replace(self.redirects[index], folders=ANYWHERE)


def program_name(argv: Argv) -> str:
    """Return the program's name in lower case, without its folder. Empty if that is unknown."""
    if not argv:
        return ""
    if not argv[0].known:
        match = _PROGRAM_VARIABLE.fullmatch(argv[0].text)
        if match:
            return (match["variable"] or match["found"]).lower()
    name = os.path.basename(argv[0].text)
    certain = argv[0].known or ("/" in argv[0].text and re.fullmatch(r"[\w.+-]+", name))
    # macOS finds `Git` as well as `git`.
    return name.lower() if certain else ""


def is_system_program(word: Word) -> bool:
    """Whether a word names the usual program, as `ls` and `/bin/ls` do and `./ls` may not."""
    folder, name = os.path.split(word.text)
    return word.plain and name == name.lower() and folder in _SYSTEM_FOLDERS


def is_harmless_setting(word: Word) -> bool:
    """Whether an assignment such as `NO_COLOR=1` can't change what a command runs or touches."""
    return word.known and _HARMLESS_SETTING.fullmatch(word.text) is not None


def is_scratch_variable(name: str) -> bool:
    """Whether a variable's name has no meaning to the shell or, by convention, other programs."""
    special = r".*_proxy|npm_config_.*|histchars|auto_resume"
    usual = r"[a-z_][a-z0-9_]*|(MERGE_)?BASE|BRANCH|SHA|FILES?"
    return re.fullmatch(usual, name) is not None and not re.fullmatch(special, name)

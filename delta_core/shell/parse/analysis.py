"""Says whether one command only reads, which files it touches, and what it publishes."""

from dataclasses import dataclass, replace
from pathlib import Path

from delta_core.shell.parse import listers, programs, publishing
from delta_core.shell.parse.file_effects import (
    FileEffects,
    expand_globs,
)
from delta_core.shell.parse.folders import find_program_setting
from delta_core.shell.parse.publishers import Sends
from delta_core.shell.parse.script import (
    ASSIGNMENT,
    ShellCommand,
    is_scratch_variable,
)
from delta_core.shell.parse.words import Argv, Word

_UNSAFE_SCRIPT = Word("w %n import system")
"""No program is read-only that takes this as its script, format or subcommand."""


@dataclass(frozen=True)
class AnalysedCommand:
    """One command of a line, with what it would do."""

    command: ShellCommand
    effects_by_folder: dict[str | None, FileEffects]
    """The effects in each folder that it could run in, since globs match differently in each."""
    read_only: bool
    sends: Sends | None
    """What the command publishes, or None if it publishes nothing."""
    program_setting: Path | None = None
    """The file or folder that may name a program to run, so that the command is not read-only."""


def analyse_command(
    command: ShellCommand, publishers: publishing.PublishingCommands, root: str
) -> AnalysedCommand:
    """Work out what one command would do, in the project whose top folder is `root`."""
    if not command.argv:
        return AnalysedCommand(command, {}, _sets_only_harmless_variables(command), None)
    effects_by_folder = {}
    for folder in command.folders:
        effects_by_folder[folder] = _find_effects(command.argv, folder)
    only_reads = all(effects.read_only for effects in effects_by_folder.values())
    # In an unknown folder, any settings may name a program for the command to run.
    if command.altered or None in command.folders or not only_reads:
        return AnalysedCommand(command, effects_by_folder, False, publishers.find_sent(command))
    setting = find_program_setting(command, root)
    return AnalysedCommand(command, effects_by_folder, setting is None, None, setting)


def _sets_only_harmless_variables(command: ShellCommand) -> bool:
    """Whether a command of only assignments leaves the meaning of later commands as it is."""
    # Bash evaluates a subscript, which can run commands.
    if any("[" in word.text.partition("=")[0] for word in command.prefix):
        return False
    if not command.altered:
        return True
    for word in command.prefix:
        assignment = ASSIGNMENT.match(word.text)
        if not assignment or not is_scratch_variable(assignment[1]):
            return False
    return True


def _find_effects(argv: Argv, folder: str | None) -> FileEffects:
    """Work out a command's effects in one folder, for any output that it takes as arguments."""

    def analyse(words: Argv) -> FileEffects:
        return programs.file_effects((argv[0], *expand_globs(words, folder)))

    def analyse_with(names: Argv) -> FileEffects:
        words: list[Word] = []
        for word in argv[1:]:
            if word.output:
                words += names
            else:
                words.append(word)
        return analyse(tuple(words))

    effects = analyse(listers.expand_listings(argv[1:], folder))
    if not any(word.output for word in argv[1:]):
        return effects
    # The output may be empty, which shifts the arguments, and a name must not stand for a script.
    without, as_script = analyse_with(()), analyse_with((_UNSAFE_SCRIPT, _UNSAFE_SCRIPT))
    read_only = effects.read_only and without.read_only and as_script.read_only
    return replace(effects, read_only=read_only, reads=effects.reads + without.reads)

"""Questions about a whole command line."""

import re

from delta_core.shell.parse import git
from delta_core.shell.parse.publishing import PublishingCommands
from delta_core.shell.parse.script import ShellCommand, program_name
from delta_core.shell.parse.syntax import read_script
from delta_core.shell.parse.words import word_texts

_HOOK_SWITCH = re.compile(
    r"HUSKY=0|HUSKY_SKIP_HOOKS=.+|LEFTHOOK=(0|false)|LEFTHOOK_EXCLUDE=.+|OVERCOMMIT_DISABLE=.+"
    r"|SKIP=.+|SKIP_SIMPLE_GIT_HOOKS=.+|GIT_CONFIG_\w+=.*(?i:core\.hookspath).*"
)


def list_commands(line: str) -> list[list[str]]:
    """List the words of every command in a line, without wrappers such as `env` and `bash -c`.

    A runner such as `uv run` or `python -m` is listed, and then the command that it runs.
    """
    found = []
    for command in read_script(line).commands:
        if command.argv:
            found.append(word_texts(command.argv))
    return found


def list_spellings(line: str) -> list[str]:
    """List each command in a line as the texts that a ban should be tried on.

    Each is unquoted, and comes with its wrappers, without them, and with its program's bare name.
    """
    script = read_script(line)
    found = []
    # What the parser gave up on must not hide a command from a ban.
    for text in script.unclear:
        for piece in re.split(r"[;&|()`\n]", text):
            found.append(piece.strip())
    for command in script.commands:
        words = word_texts(command.argv)
        forms = (word_texts(command.written), words, [program_name(command.argv), *words[1:]])
        found += map(" ".join, forms)
    return list(dict.fromkeys(filter(None, found)))


def publishes_any_branch(line: str) -> bool:
    """Whether a line may push branches that it doesn't name, as tools for stacks of them do."""
    return "branches" in map(PublishingCommands().find_sent, read_script(line).commands)


def bypasses_hooks(line: str) -> bool:
    """Whether any command in a line skips or removes git hooks."""
    return any(map(skips_hooks, read_script(line).commands))


def skips_hooks(command: ShellCommand) -> bool:
    """Whether a command skips git hooks by an option or a variable, or uninstalls them."""
    name = program_name(command.argv)
    if name in ("pre-commit", "lefthook", "husky"):
        return "uninstall" in word_texts(command.argv)
    sets_variables = name in ("git", "export", "declare") or command.carrier or not command.argv
    settings = command.prefix if name == "git" else command.written
    if sets_variables and any(_HOOK_SWITCH.fullmatch(word.text) for word in settings):
        return True
    return name == "git" and git.skips_hooks(git.read_call(command.argv))


def amends(command: ShellCommand) -> bool:
    """Whether a command is `git commit --amend`."""
    return program_name(command.argv) == "git" and git.amends(git.read_call(command.argv))

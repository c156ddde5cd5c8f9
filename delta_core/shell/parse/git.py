"""What a git command does, judged from its words."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.git.runner import Git
from delta_core.errors import DeltaError
from delta_core.shell.parse.options import parse_arguments
from delta_core.shell.parse.script import Folders
from delta_core.shell.parse.words import Argv, Word, word_texts

_GLOBAL_VALUED = "-C -c --git-dir --work-tree --namespace --config-env --attr-source"
_GLOBAL_HARMLESS = ("-C", "-P", "--no-pager", "--no-optional-locks", "--literal-pathspecs")
_HARMLESS_CONFIG = re.compile(r"color\.\w+=\w+|core\.quotepath=\w+|core\.pager=(cat)?", re.I)
_COMMIT_VALUED = (
    "-m -F -C -c -t --message --file --author --date --template --reuse-message --reedit-message "
    "--fixup --squash --trailer --cleanup"
)
# Git never lets an alias replace a command of its own, so these need no look-up.
_COMMON = re.compile(
    "add|am|apply|blame|branch|cat-file|checkout|cherry-pick|clean|clone|commit|config|describe"
    "|diff|fetch|grep|init|log|ls-files|ls-tree|merge|merge-base|mv|pull|push|rebase|reflog|remote"
    "|reset|restore|rev-list|rev-parse|revert|rm|shortlog|show|stash|status|switch|tag|worktree|"
)
_LOOKUP_SECONDS = 5


@dataclass(frozen=True)
class GitCall:
    """A git command line, split at its subcommand."""

    globals: Argv
    """The options before the subcommand."""
    words: Argv
    """The subcommand and its arguments."""

    @property
    def subcommand(self) -> str:
        """The subcommand, such as `commit`. Empty if there is none."""
        return self.words[0].text if self.words else ""

    @property
    def arguments(self) -> Argv:
        """The words after the subcommand."""
        return self.words[1:]

    @property
    def folder(self) -> Word:
        """Where `-C` moves to."""
        steps = parse_arguments(self.globals, _GLOBAL_VALUED).values("-C")
        is_known = all(step.plain for step in steps)
        return Word(os.path.join(".", *word_texts(steps)), is_known)

    @property
    def settings(self) -> list[str]:
        """The `name=value` settings given with `-c` or `--config-env`."""
        return word_texts(parse_arguments(self.globals, _GLOBAL_VALUED).values("-c --config-env"))

    @property
    def altered(self) -> bool:
        """Whether the options before the subcommand could make git run something else."""
        for option, value in parse_arguments(self.globals, _GLOBAL_VALUED).options:
            sets_harmless = option == "-c" and value and _HARMLESS_CONFIG.fullmatch(value.text)
            asks_version = option == "--version" and not self.words
            if not (option in _GLOBAL_HARMLESS or sets_harmless or asks_version):
                return True
        return False


def read_call(argv: Argv) -> GitCall:
    """Splits a command line that starts with `git`."""
    words = tuple(parse_arguments(argv[1:], _GLOBAL_VALUED, leading=True).operands)
    return GitCall(argv[1 : len(argv) - len(words)], words)


def could_be_alias(call: GitCall) -> bool:
    """Whether the subcommand is not one of git's common ones."""
    return not _COMMON.fullmatch(call.subcommand)


def resolve_alias(call: GitCall, folders: Folders) -> str | None:
    """What the subcommand stands for, by `-c` or by git's settings. None if it is no alias."""
    if not could_be_alias(call) or not re.fullmatch(r"[\w.-]+", call.subcommand):
        return None
    key = f"alias.{call.subcommand}".lower()
    for setting in reversed(call.settings):
        name, _, value = setting.partition("=")
        if name.lower() == key:
            return value
    for folder in sorted(folder or "/" for folder in folders):
        place = os.path.join(folder, call.folder.text)
        if not os.path.isdir(place):
            place = "/"
        git = Git(Path(place))
        try:
            found = git.start("config", "--get", key).output(
                ok=(0, 1, 128), timeout=_LOOKUP_SECONDS
            )
        except DeltaError:
            # An alias that cannot be looked up could run anything.
            return '"$@"'
        if found:
            return os.fsdecode(found).strip()
    return None


def find_scripts(call: GitCall) -> list[Word]:
    """The commands that git is told to run."""
    if call.subcommand in ("rebase", "difftool"):
        return parse_arguments(call.arguments, "-x --exec --extcmd").values("-x --exec --extcmd")
    found = parse_arguments(call.arguments, leading=True).operands
    if (call.subcommand, *word_texts(found[:1])) in (("submodule", "foreach"), ("bisect", "run")):
        rest = parse_arguments(found[1:], leading=True).operands
        is_known = all(word.known for word in rest)
        return [Word(" ".join(word_texts(rest)), is_known)]
    return []


def amends(call: GitCall) -> bool:
    """Whether the call is `git commit --amend`."""
    found = parse_arguments(call.arguments, _COMMIT_VALUED)
    return call.subcommand == "commit" and found.has("--amend")


def skips_hooks(call: GitCall) -> bool:
    """Whether the call bypasses git's hooks, or changes where git looks for them."""
    if any(setting.lower().startswith("core.hookspath") for setting in call.settings):
        return True
    if call.subcommand == "config":
        found = parse_arguments(call.arguments)
        given = [text.lower() for text in word_texts(found.operands)]
        unsets = found.has("--unset --unset-all") or given[:1] == ["unset"]
        # When a setting is made, the last operand is its value and not its name.
        names = given if unsets else given[:-1]
        return "core.hookspath" in names
    if call.subcommand in ("commit", "am"):
        return parse_arguments(call.arguments, _COMMIT_VALUED).has("-n --no-verify")
    hooked = ("push", "merge", "pull", "rebase", "cherry-pick", "revert")
    return call.subcommand in hooked and parse_arguments(call.arguments, "-m").has("--no-verify")


def may_skip_hooks(call: GitCall) -> bool:
    """Whether a variable stands where `--no-verify` could."""
    found = parse_arguments(call.arguments, _COMMIT_VALUED)
    has_unknown_operand = not all(word.known for word in found.operands)
    has_unknown_option = any("$" in option for option, _ in found.options)
    return call.subcommand == "commit" and (has_unknown_operand or has_unknown_option)

"""The values that a line gives its own variables, so that `for f in *.py; do cat $f` is judged."""

import math
import os
import re
from itertools import product
from pathlib import Path

from delta_core.base.storage import project_root
from delta_core.shell.parse import listers, programs
from delta_core.shell.parse.script import (
    ASSIGNMENT,
    Folders,
    ParsedScript,
    ShellCommand,
    program_name,
)
from delta_core.shell.parse.words import Output, Values, word_texts

Value = tuple[str, ...] | Output
"""The texts of which a variable holds one, or the lister whose output it holds."""

# Such a value is the same word, or none, with quotes or without.
_ONE_WORD = re.compile(r"[\w./@:+%-]*")
_SET_BY_BASH = re.compile(
    r"_|BASH\w*|OLDPWD|S?RANDOM|SECONDS|EPOCH\w+|LINENO|PIPESTATUS|HISTCMD|DIRSTACK|FUNCNAME|GROUPS"
)
_ASSIGNS = ("source", ".", "read", "export", "mapfile", "readarray", "getopts", "wait", "printf")
_CHANGES_MEANINGS = ("eval", "trap", "alias", "declare", "typeset", "local", "readonly", "let",
                     "unset", "enable", "shopt", "test", "[")  # fmt: skip


class Variables:
    """Follows the variables that a line sets, for as long as their possible values are known."""

    def __init__(self, script: ParsedScript) -> None:
        self._script = script
        self._values: dict[str, Value] = {}
        """Each known value, by the text that expands to it, such as `$name` or `$(ls)`."""
        self.unreliable = False
        """Whether something has run after which no value can be trusted."""

    def find_used(self, text: str) -> dict[str, Value]:
        """Return the known variables and substitutions that `text` holds."""
        return {name: value for name, value in self._values.items() if name in text}

    def list_cases(self, text: str, folders: Folders, most: int) -> list[Values]:
        """List each combination of the values that `text` uses.

        Past `most` combinations, or where no value is known, there is one case, which is empty.
        """
        if self.unreliable or self._script.defines_function or self._script.unclear:
            return [{}]
        choices: dict[str, tuple[str | Output, ...]] = {}
        for name, value in (self.find_used(text) | _describe_folder(folders, text)).items():
            if isinstance(value, Output):
                choices[name] = (value,)
            elif all(map(_ONE_WORD.fullmatch, value)):
                choices[name] = value
        if math.prod(map(len, choices.values())) > max(most, 1):
            return [{}]
        cases: list[Values] = []
        for combination in product(*choices.values()):
            cases.append(dict(zip(choices, combination, strict=True)))
        return cases

    def note_substitution(self, text: str, output: Output | None) -> None:
        """Record what the substitution `text` has just printed. None means that it is unknown."""
        self._values.pop(text, None)
        if output:
            self._values[text] = listers.COMMIT_IDS if listers.prints_commit_ids(output) else output

    def set(self, name: str, value: Value | None) -> None:
        """Record a variable's value. None means that the value is now unknown."""
        self.unreliable |= name in ("IFS", "PWD")
        for text in (f"${name}", f"${{{name}}}"):
            self._values.pop(text, None)
            if value and not _SET_BY_BASH.fullmatch(name):
                self._values[text] = value

    def forget(self) -> None:
        """Make every value unknown."""
        self._values.clear()

    def forget_assigned(self, command: ShellCommand) -> None:
        """Forget each value that a command assigns, or might change."""
        name = program_name(command.argv)
        if name == "read" and not command.altered:
            for variable in word_texts(command.argv[1:]):
                self.set(variable, None)
            if programs.file_effects(command.argv).read_only:
                return
        if command.argv and not programs.file_effects(command.argv).read_only:
            self.unreliable |= not name or name in _CHANGES_MEANINGS
            if name in _ASSIGNS:
                self.unreliable |= bool(re.search("IFS|PWD", " ".join(word_texts(command.argv))))
                self.forget()
        for word in command.prefix:
            if match := ASSIGNMENT.match(word.text):
                self.set(match[1], None)


def _describe_folder(folders: Folders, text: str) -> dict[str, Value]:
    """Return the values of the ways to name the current folder, and the repository's top one."""
    folder = next(iter(folders)) if len(folders) == 1 else None
    if not folder:
        return {}
    values: dict[str, Value] = dict.fromkeys(("$PWD", "${PWD}", "$(pwd)"), (folder,))
    top_folder = "$(git rev-parse --show-toplevel)"
    if top_folder in text:
        root = project_root(Path(folder))
        if os.path.exists(root / ".git"):
            values[top_folder] = (str(root),)
    return values

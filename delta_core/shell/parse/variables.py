"""The values that a line gives its own variables, so that `for f in *.py; do cat $f` is judged."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from delta_core.base.storage import project_root
from delta_core.shell.parse import glob_expansion, outputs, programs
from delta_core.shell.parse.script import (
    ASSIGNMENT,
    Folders,
    ParsedScript,
    ShellCommand,
    program_name,
)
from delta_core.shell.parse.words import Output, Values, Word, word_texts

MAX_ITERATIONS = 200
# Such a value is the same word, or none, with quotes or without.
_ONE_WORD = re.compile(r"[\w./@:+%-]*")
_SET_BY_BASH = re.compile(
    r"_|BASH\w*|OLDPWD|S?RANDOM|SECONDS|EPOCH\w+|LINENO|PIPESTATUS|HISTCMD|DIRSTACK|FUNCNAME|GROUPS"
)
_ASSIGNS = ("source", ".", "read", "export", "mapfile", "readarray", "getopts", "wait", "printf")
_CHANGES_MEANINGS = ("eval", "trap", "alias", "declare", "typeset", "local", "readonly", "let",
                     "unset", "enable", "shopt", "test", "[")  # fmt: skip


class Variables:
    """Follows the variables that a line sets, for as long as their values are certain."""

    def __init__(self, script: ParsedScript) -> None:
        self._script = script
        self._values: dict[str, str | Output] = {}
        self._substitutions: dict[str, str | Output] = {}
        self._unreliable = False
        self._iterations_left = MAX_ITERATIONS

    def expansions(self, folders: Folders) -> Values:
        """Map texts such as `${name}` and `$(pwd)` to their values, where those are certain."""
        if self._unreliable or self._script.defines_function or self._script.unclear:
            return {}
        values, found = dict(self._values), dict(self._substitutions)
        if len(folders) == 1 and (folder := next(iter(folders))):
            values["PWD"] = found["$(pwd)"] = folder
            if os.path.exists((root := project_root(Path(folder))) / ".git"):
                found["$(git rev-parse --show-toplevel)"] = str(root)
        for name, value in values.items():
            found[f"${name}"] = found[f"${{{name}}}"] = value
        return {
            text: value
            for text, value in found.items()
            if isinstance(value, Output) or _ONE_WORD.fullmatch(value)
        }

    def note_substitution(self, text: str, output: Output | None) -> None:
        """Record what the substitution `text` has just printed. None means that it is unknown."""
        self._substitutions.pop(text, None)
        if output and self._iterations_left and not self._has_written():
            self._iterations_left -= 1
            exact = outputs.find_exact_output(output)
            self._substitutions[text] = output if exact is None or "\n" in exact else exact

    def set(self, name: str, value: str | Output | None) -> None:
        """Record a variable's value. None means that the value is now unknown."""
        self._unreliable |= name in ("IFS", "PWD")
        if value is None or _SET_BY_BASH.fullmatch(name):
            self._values.pop(name, None)
        else:
            self._values[name] = value

    def forget(self) -> None:
        self._values.clear()

    def record(self, command: ShellCommand, *, certain: bool) -> None:
        """Update the values for a command that assigns variables, or that might change any.

        `certain` says that the command runs once, in this shell, before all that follows.
        """
        name = program_name(command.argv)
        if name == "read" and not command.altered:
            for variable in word_texts(command.argv[1:]):
                self.set(variable, None)
            if programs.file_effects(command.argv).read_only:
                return
        if command.argv and not programs.file_effects(command.argv).read_only:
            self._unreliable |= not name or name in _CHANGES_MEANINGS
            if name in _ASSIGNS:
                self._unreliable |= any(
                    re.search("IFS|PWD", text) for text in word_texts(command.argv)
                )
                self.forget()
        for word in command.prefix:
            if match := ASSIGNMENT.match(word.text):
                alone = certain and len(command.written) == 1 and match[0] == f"{match[1]}="
                self.set(match[1], word.text[match.end() :] if alone and word.plain else None)

    def loop_values(self, words: Sequence[Word], folders: Folders) -> Sequence[str | Output | None]:
        """List the values that a `for` loop takes, or `[None]` if they are unknown or too many."""
        if len(words) == 1 and words[0].output:
            return [words[0].output]
        if not all(word.plain for word in words):
            # A range is no glob, and an earlier command may have made more files.
            if len(folders) > 1 or any("{" in word.text for word in words) or self._has_written():
                return [None]
            words = glob_expansion.expand_globs(words, next(iter(folders), None))
        if not (0 < len(words) <= self._iterations_left and all(word.known for word in words)):
            return [None]
        self._iterations_left -= len(words)
        return word_texts(words)

    def _has_written(self) -> bool:
        files = (r for r in self._script.redirects if r.target.text != "/dev/null")
        return any(redirect.writes for redirect in files) or any(
            c.argv and not programs.file_effects(c.argv).read_only for c in self._script.commands
        )

"""Fills in `${name}` in a tool's command, so that a value is never read as shell syntax."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from delta_core.errors import DeltaError

PLACEHOLDER = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(:raw)?\}")
_HEREDOC = re.compile(r"<<-?[ \t]*(\\|['\"]?)([\w-]+)['\"]?")
# Constructs in which the scanner might misjudge the quoting.
_HARD_TO_SCAN = re.compile(r"<<|[`#]|\$['\[{]|\$\$|\bcase\b")


class TemplateError(DeltaError):
    """A tool's command cannot be used as written. The loader adds the file and line."""


def split_exec(template: str) -> list[str]:
    """Split an `exec:` command into words, and refuse shell syntax, which would have no effect."""
    if any(match[2] for match in PLACEHOLDER.finditer(template)):
        raise TemplateError("`:raw` needs a shell.", "Change `exec:` to `shell:`, or drop `:raw`.")
    try:
        words = shlex.split(template.replace("\\\n", ""))
    except ValueError as error:
        raise TemplateError(f"{str(error).lower()} in `exec`.", "Balance the quotes.") from error
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", template)
    if syntax := re.search(r"[|;<>`]|&&|&(?!\S)|\$\(|\$\{", PLACEHOLDER.sub("", unquoted)):
        raise TemplateError(
            f"`exec` runs no shell, so `{syntax[0]}` would do nothing.",
            "Change `exec:` to `shell:`, or put quotes around it.",
        )
    return words


def fill_placeholders(word: str, values: Mapping[str, str]) -> str:
    """Replace each `${name}` in one pass, so that a value that looks like one is left alone."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), word)


@dataclass(frozen=True)
class _Slot:
    """One placeholder in a script."""

    name: str
    raw: bool
    within: str
    """What is open there: a quote, `(`, `((`, `<<`, or nothing."""

    def fit(self, quoted_word: str) -> str:
        """Return a quoted word in the form that means the same where the placeholder stands."""
        if self.within == "<<":
            return quoted_word[1:-1]  # A heredoc would keep the quotes as text.
        if self.within in ("'", '"'):
            return f"{self.within}{quoted_word}{self.within}"  # Close the quote, and reopen it.
        return quoted_word


class ShellTemplate:
    """A `shell:` script, scanned to learn how each placeholder must be quoted where it stands."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._slots: dict[tuple[int, int], _Slot] = {}
        self._open: list[str] = [""]
        self._heredocs: list[re.Match[str]] = []
        at = 0
        while at < len(text):
            at = self._scan(at)
        if self._open[-1] in ("'", '"'):
            raise TemplateError("a quote in `shell` is never closed.", "Balance the quotes.")

    @property
    def names(self) -> list[str]:
        """The name in each placeholder, in order."""
        return [slot.name for slot in self._slots.values()]

    def fill(self, values: Mapping[str, str]) -> str:
        """Return the script with `values` filled in.

        Values are quoted in place, where people and permission rules can read them. If the script
        has constructs that the scanner might misjudge, they go into variables instead, which no
        quoting mistake can expose.
        """
        use_variables = _HARD_TO_SCAN.search(PLACEHOLDER.sub("'", self._text))
        variables: dict[str, str] = {}
        parts, done = [], 0
        for (start, end), slot in self._slots.items():
            value = values.get(slot.name, "")
            if slot.within == "((" and not slot.raw and not re.fullmatch(r"-?[0-9]+", value):
                raise TemplateError(f"`{slot.name}` is used in arithmetic.", "Give a whole number.")
            if not slot.raw and slot.within != "((":
                word = _quote(value)
                if use_variables:
                    variables[f"delta_{slot.name}"] = word
                    word = f'"${{delta_{slot.name}}}"'
                value = slot.fit(word)
            parts += [self._text[done:start], value]
            done = end
        assignments = [f"{name}={word}\n" for name, word in variables.items()]
        return "".join([*assignments, *parts, self._text[done:]])

    def _scan(self, at: int) -> int:
        """Read the token at position `at`, and return the position after it."""
        text, within = self._text, self._open[-1]
        if match := PLACEHOLDER.match(text, at):
            if "((" in self._open:
                within = "(("
            self._slots[match.span()] = _Slot(match[1], bool(match[2]), within)
            return match.end()
        if text[at] == within and within in ("'", '"'):
            self._open.pop()
        elif within == "'":
            pass
        elif text.startswith(("\\", "$$"), at):
            return at + 2
        elif text.startswith("$(", at):
            return self._scan_syntax(at + 1)
        elif within != '"':
            return self._scan_syntax(at)
        return at + 1

    def _scan_syntax(self, at: int) -> int:
        text, within = self._text, self._open[-1]
        for opener in ("((", "(", "'", '"'):
            if text.startswith(opener, at):
                self._open.append(opener)
                return at + len(opener)
        if text[at] == ")" and within in ("(", "(("):
            return at + len(self._open.pop())
        if text[at] == "#" and (at == 0 or text[at - 1].isspace()):
            return (text + "\n").index("\n", at)
        if text.startswith("<<<", at):
            return at + 3
        if "((" not in self._open and (heredoc := _HEREDOC.match(text, at)):
            self._heredocs.append(heredoc)
            return heredoc.end()
        if text[at] == "\n" and self._heredocs:
            return self._scan_heredoc(at, self._heredocs.pop(0))
        return at + 1

    def _scan_heredoc(self, at: int, opening: re.Match[str]) -> int:
        closing = re.compile(rf"^\t*{opening[2]}$", re.MULTILINE).search(self._text, at)
        end = closing.end() if closing else len(self._text)
        for match in PLACEHOLDER.finditer(self._text, at, end):
            if opening[1] and not match[2]:
                raise TemplateError(
                    f"`{match[0]}` cannot be filled in safely inside a quoted heredoc.",
                    f"Write <<{opening[2]} without quotes, or use `stdin: {match[1]}`.",
                )
            self._slots[match.span()] = _Slot(match[1], bool(match[2]), "<<")
        return end


def _quote(value: str) -> str:
    # Always in quotes: bare, `a=b` could assign, `done` could end a loop, `2` could redirect.
    return "'" + value.replace("'", "'\\''") + "'"

"""Tells a command's options from its operands."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from delta_core.shell.parse.words import Word


@dataclass
class ParsedArguments:
    """A command's options, each with its value or None, and its operands."""

    options: list[tuple[str, Word | None]] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)

    def has(self, names: str) -> bool:
        """Whether any of these options, separated by spaces, was given."""
        return any(is_one_of(name, names) for name, _ in self.options)

    def values(self, names: str) -> list[Word]:
        """List the values given to any of these options, separated by spaces."""
        values = []
        for name, value in self.options:
            if value and is_one_of(name, names):
                values.append(value)
        return values


def is_one_of(option: str, names: str) -> bool:
    """Whether `option` is among the space-separated `names`.

    An abbreviated long option counts, because getopt accepts it.
    """
    if option.startswith("--"):
        return len(option) > 2 and any(name.startswith(option) for name in names.split())
    return option in names.split()


def parse_arguments(
    words: Sequence[Word], valued: str = "", *, leading: bool = False
) -> ParsedArguments:
    """Split words into options and operands, as getopt would.

    `valued` names the options that take a value, separated by spaces. With `leading`, the first
    operand ends the options.
    """
    found, rest, takes_value = ParsedArguments(), iter(words), valued.split()
    for word in rest:
        text = word.text
        if text == "--":
            found.operands += rest
        elif not text.startswith("-") or text == "-":
            found.operands.append(word)
            if leading:
                found.operands += rest
        elif text.startswith("--"):
            name, equals, value = text.partition("=")
            if equals:
                found.options.append((name, Word(value, word.known)))
            elif name in takes_value:
                found.options.append((name, next(rest, None)))
            else:
                found.options.append((name, None))
        else:
            for end, letter in enumerate(text[1:], 2):
                if f"-{letter}" in takes_value:
                    attached = Word(text[end:], word.known) if text[end:] else next(rest, None)
                    found.options.append((f"-{letter}", attached))
                    break
                found.options.append((f"-{letter}", None))
    return found


def may_have(words: Sequence[Word], names: str, valued: str = "") -> bool:
    """Whether any word could be one of these options, even where it looks like a value."""
    if not names:
        return False
    return any(not word.known or parse_arguments([word], valued).has(names) for word in words)

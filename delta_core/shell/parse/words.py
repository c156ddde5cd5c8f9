"""Splits the text of one command into words, as bash would."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise

HOLE = "\0"
"""Stands in for a substitution, whose value can't be known."""
MAX_BRACE_WORDS = 1000

_TOKEN = re.compile(
    r"""(?P<space>[ \t]+) | (?P<joint>\\\n) | \\(?P<escaped>.) | '(?P<single>[^']*)'
    | \$'(?P<ansi>(?:[^'\\]|\\.)*+)' | \$?"(?P<double>(?:[^"\\]|\\.)*+)"
    | (?P<variable>\$(?:\w+|[-@*#?$!])|\0) | (?P<stray>[\n;&|<>()`'"\\]|\$(?:[{\[]|\\\n))
    | (?P<bare>.)""",
    re.VERBOSE | re.DOTALL,
)
_IN_QUOTES = re.compile(
    r"""(?P<joint>\\\n) | \\(?P<escaped>[$`"\\]) | (?P<variable>\$(?:\w+|[-@*#?$!])|\0)
    | (?P<stray>`|\$(?:[({\[]|\\\n)) | (?P<single>[^\\$`\0]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_ANSI = re.compile(r"\\(?:([0-7]{1,3})|(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4}))|(.))", re.DOTALL)
_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_BRACES = re.compile(r"\{[^{}]*,[^{}]*\}")
_RANGE = re.compile(r"\{(-?\d+|\w)\.\.(-?\d+|\w)(\.\.-?\d+)?\}")

# Each piece of a word is "bare" (one unquoted character), "quoted" or "variable", with its text.
Piece = tuple[str, str]


class UnclearSyntax(ValueError):
    """Text that bash may read differently than Delta does."""


@dataclass(frozen=True)
class Output:
    """The names that a lister prints in a folder. `listers.py` reads them on demand."""

    argv: "Argv"
    folder: str


@dataclass(frozen=True)
class Word:
    """One word of a command, with how much is known of the value that bash will give it."""

    text: str
    """Without quotes. Variables and substitutions stay as they were written."""
    known: bool = True
    """False if the value depends on a variable or a substitution that Delta can't work out."""
    pattern: str | None = None
    """For an unquoted glob: a pattern that matches at least what bash would."""
    output: Output | None = None
    """For an unknown word that is made of another command's lines: that command."""

    @property
    def plain(self) -> bool:
        """Whether bash will pass exactly `text`: the word is known, and is no glob."""
        return self.known and self.pattern is None

    def could_be(self, text: str) -> bool:
        """Whether bash could expand the word to `text`."""
        if self.pattern is not None:
            return fnmatchcase(text, self.pattern)
        return not self.known or self.text == text


Argv = tuple[Word, ...]
Values = Mapping[str, str | Output]
"""What variables and substitutions, by their text, are known to expand to."""
UNKNOWN = Word("$@", known=False)


def word_texts(words: Sequence[Word]) -> list[str]:
    """Return the text of each word."""
    return [word.text for word in words]


def split(source: str, holes: Sequence[str], values: Values) -> list[Word]:
    """Split a command into words, removing quotes and expanding braces and `~`.

    `holes` has the text that each `HOLE` stands for, and `values` the known values of variables and
    substitutions. Raises `UnclearSyntax` for text that bash may read differently.
    """
    words = []
    for pieces in split_into_pieces(source, holes):
        words += _expand(pieces, values)
    return words


def _expand(word: list[Piece], values: Values) -> list[Word]:
    pieces = [piece for piece in word if piece != ("quoted", "")]
    (kind, text), *others = pieces or word
    value = values.get(text) if kind == "variable" and not others else None
    if isinstance(value, Output):
        return [Word(text, known=False, output=value)]
    if all(kind == "variable" and values.get(text) == "" for kind, text in word):
        return []  # Without quotes, an empty value leaves no word.
    variants = _expand_braces(_expand_variables(word, values))
    return [_build_word(variant) for variant in variants]


def _expand_variables(word: list[Piece], values: Values) -> list[Piece]:
    if ("bare", "{") in word:  # `$a{b,c}` is `$ab $ac`.
        return word
    expanded = []
    for kind, text in word:
        value = values.get(text)
        if kind == "variable" and isinstance(value, str):
            expanded.append(("quoted", value))
        else:
            expanded.append((kind, text))
    return expanded


def split_into_pieces(source: str, holes: Sequence[str] = ()) -> list[list[Piece]]:
    """Split a command into words, each a list of its bare, quoted and variable pieces."""
    words: list[list[Piece]] = [[]]
    remaining = iter(holes)
    for kind, text in _tokenize(_TOKEN, source):
        if kind == "space":
            words.append([])
        elif text == HOLE:
            words[-1].append((kind, next(remaining, "")))
        else:
            words[-1].append((kind, text))
    return [word for word in words if word]


def _tokenize(grammar: re.Pattern[str], source: str) -> Iterator[Piece]:
    for match in grammar.finditer(source):
        kind = match.lastgroup or ""
        text = match[kind]
        if kind == "stray" or (kind in ("single", "ansi", "escaped") and HOLE in text):
            raise UnclearSyntax(text)
        if kind == "double":
            yield "quoted", ""
            yield from _tokenize(_IN_QUOTES, text)
        elif kind == "ansi":
            yield "quoted", _ANSI.sub(_decode_escape, text)
        elif kind in ("single", "escaped"):
            yield "quoted", text
        elif kind != "joint":
            yield kind, text


def _decode_escape(match: re.Match[str]) -> str:
    octal, byte, wide, letter = match.groups()
    if letter in _LETTERS:
        return _LETTERS[letter]
    if letter in ("c", "U"):
        raise UnclearSyntax(match.group())
    if letter:
        return match.group()
    code = int(octal, 8) % 256 if octal else int(byte or wide, 16)
    if code == 0:  # Bash drops the rest of the string.
        raise UnclearSyntax(match.group())
    return chr(code)


def _mask_quoted(word: Sequence[Piece]) -> str:
    """Return one character for each piece: itself if it is bare, and otherwise `_`."""
    shape = []
    for kind, text in word:
        if kind == "bare":
            shape.append(text)
        else:
            shape.append("_")
    return "".join(shape)


def _expand_braces(word: list[Piece]) -> list[list[Piece]]:
    done: list[list[Piece]] = []
    waiting = [word]
    while waiting:
        if len(done) + len(waiting) > MAX_BRACE_WORDS:
            whole_text = "".join(text for _, text in word)
            return [[("variable", whole_text)]]
        current = waiting.pop()
        shape = _mask_quoted(current)
        if match := _BRACES.search(shape):
            start, end = match.span()
            commas = [index for index in range(start, end) if shape[index] == ","]
            edges = [start, *commas, end - 1]
            parts = [current[left + 1 : right] for left, right in pairwise(edges)]
            for part in reversed(parts):
                waiting.append(current[:start] + part + current[end:])
        elif current:
            done.append(current)
    return done


def _build_word(word: list[Piece]) -> Word:
    shape = _mask_quoted(word)
    text = "".join(piece for _, piece in word)
    if shape == "~" or shape.startswith("~/"):
        home = os.path.expanduser("~")
        if home != "~":
            return _build_word([("quoted", home), *word[1:]])
    unexpanded = shape.startswith("~") or re.search(r"\{.*(,|\.\.).*\}", _RANGE.sub("", shape))
    if unexpanded or any(kind == "variable" for kind, _ in word):
        return Word(text, known=False)
    if not (re.search(r"[*?]|\[.+\]", shape) or _RANGE.search(shape)):
        return Word(text)
    pattern = ""
    for kind, piece in word:
        if kind == "bare":
            pattern += piece
        else:
            pattern += glob.escape(piece)
    # Python reads ranges and classes differently, so they stand for anything.
    if "[" in shape:
        pattern = re.sub(r"\[[^/]*\]", "*", pattern)
    return Word(text, pattern=_RANGE.sub("*", pattern))


def join_words(words: Argv) -> Word:
    """Join words with spaces into one script, as `eval` does."""
    return Word(" ".join(word_texts(words)), known=all(word.plain for word in words))

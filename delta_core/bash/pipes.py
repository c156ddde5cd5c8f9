"""What one command hands to the next, through a pipe, `xargs` or `find -exec`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from delta_core.bash.words import UNKNOWN, Argv, Word, texts

_NARROWER = r"(?: -type f| -maxdepth \d+| (?:-not|!) -(?:path|name) \S+)*"
_PLAIN_FIND = re.compile(
    rf"find ([\w./][\w./-]*){_NARROWER} -name (\S*\.\w+){_NARROWER}(?: -print0?)?"
)


def printed(words: Sequence[Word], stdin: Word | None) -> Word:
    """What a command sends down a pipe, where that is plain to see."""
    given = texts(words)
    if given == ["cat"] and stdin:
        return stdin
    text = " ".join(given[1:])
    if given[:1] == ["echo"] and all(w.plain for w in words) and not re.search(r"^-|\\", text):
        return Word(text)
    return found_by(words)


def found_by(argv: Sequence[Word]) -> Word:
    """The files that a plain `find FOLDER -name '*.py'` gives. For anything else, unknown."""
    match = _PLAIN_FIND.fullmatch(" ".join(texts(argv)))
    plain = all(word.plain and " " not in word.text for word in argv)
    return replace(UNKNOWN, search=(match[1], match[2])) if match and plain else UNKNOWN


def filled(argv: Argv, mark: str, items: Word) -> Argv:
    return tuple(
        Word(word.text, known=False, search=items.search if word.text == mark else None)
        if mark in word.text
        else word
        for word in argv
    )

"""What one command hands to the next, through a pipe, `xargs` or `find -exec`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from delta_core.bash.words import UNKNOWN, Argv, Word, word_texts

_FIND_FILTERS = r"(?: -type f| -maxdepth \d+| (?:-not|!) -(?:path|name) \S+)*"
_PLAIN_FIND = re.compile(
    rf"find ([\w./][\w./-]*){_FIND_FILTERS} -name (\S*\.\w+){_FIND_FILTERS}(?: -print0?)?"
)


def predict_output(words: Sequence[Word], stdin: Word | None) -> Word:
    """Return what a command sends down a pipe. Only plain `echo`, `cat` and `find` are followed."""
    given = word_texts(words)
    if given == ["cat"] and stdin:
        return stdin
    text = " ".join(given[1:])
    if given[:1] == ["echo"] and all(w.plain for w in words) and not re.search(r"^-|\\", text):
        return Word(text)
    return predict_find_output(words)


def predict_find_output(argv: Sequence[Word]) -> Word:
    """Return a word for the files of a plain `find FOLDER -name '*.py'`, or else `UNKNOWN`."""
    match = _PLAIN_FIND.fullmatch(" ".join(word_texts(argv)))
    plain = all(word.plain and " " not in word.text for word in argv)
    return replace(UNKNOWN, search=(match[1], match[2])) if match and plain else UNKNOWN


def fill_placeholder(argv: Argv, placeholder: str, items: Word) -> Argv:
    """Mark the words that hold a placeholder such as `{}` as unknown.

    A word that is only the placeholder stands for the files that `items` describes, if any.
    """
    return tuple(
        Word(word.text, known=False, search=items.search if word.text == placeholder else None)
        if placeholder in word.text
        else word
        for word in argv
    )

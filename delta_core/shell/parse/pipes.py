"""What one command hands to the next, through a pipe, `xargs` or `find -exec`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from delta_core.shell.parse.script import Folders
from delta_core.shell.parse.words import UNKNOWN, Argv, Output, Word, word_texts

_PRINTS_NAMES = ("find", "git", "grep", "rg", "ls", "dirname")
# These pass on some of the lines that they are sent, and change none. Words are joined by NUL.
_FILTER = re.compile(
    r"sort(\0-[urzfV]+)*|uniq|tac|(head|tail)(\0-\d+|\0-n\0?\+?\d+)?"
    r"|e?grep(\0-[vEFiwxz]+)*\0[^-\0][^\0]*"
)


def predict_output(words: Sequence[Word], stdin: Word | None, folders: Folders) -> Word:
    """Return what a command sends down a pipe.

    That is the text itself for a plain `echo` or `cat`, a word that remembers the command if it may
    print file names or revisions, and otherwise `UNKNOWN`.
    """
    given, plain = word_texts(words), all(word.plain for word in words)
    if given == ["cat"] and stdin:
        return stdin
    text = " ".join(given[1:])
    if given[:1] == ["echo"] and plain and not re.search(r"^-|\\", text):
        return Word(text)
    if stdin and stdin.output and plain and _FILTER.fullmatch("\0".join(given)):
        return replace(stdin, output=replace(stdin.output, filtered=True))
    folder = next(iter(folders)) if len(folders) == 1 else None
    if folder and given and given[0] in _PRINTS_NAMES:
        return replace(UNKNOWN, output=Output(tuple(words), folder))
    return UNKNOWN


def fill_placeholder(argv: Argv, placeholder: str, items: Word) -> Argv:
    """Mark the words that hold a placeholder such as `{}` as unknown.

    A word that is only the placeholder stands for the output that `items` describes, if any.
    """
    return tuple(
        Word(word.text, known=False, output=items.output if word.text == placeholder else None)
        if placeholder in word.text
        else word
        for word in argv
    )

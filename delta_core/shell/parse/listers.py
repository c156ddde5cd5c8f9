"""What one command hands to the next, through a pipe, `$(…)`, `xargs` or `find -exec`.

Delta does not work out what a command will print. It relies on two facts. A known lister stands
for all the files under its folders, less its name filter. And some git commands print only the ids
of commits.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from delta_core.base.git.runner import Git
from delta_core.base.storage import project_root
from delta_core.errors import DeltaError
from delta_core.shell.parse import programs
from delta_core.shell.parse.file_effects import (
    MAX_MATCHES,
    RecursiveRead,
    expand_globs,
    files_under,
    walk_folder,
)
from delta_core.shell.parse.script import Folders
from delta_core.shell.parse.words import UNKNOWN, Argv, Output, Word, word_texts

COMMIT_IDS = ("COMMIT-ID", "")
"""Stands for what a command such as `git merge-base` prints, which is nothing if it fails."""

_GIT_SECONDS = 5
_OPERAND = r"\0[^-\0][^\0]*"


def _compile_line(pattern: str) -> re.Pattern[str]:
    """Compile a pattern for a command whose words are joined by NUL.

    In `pattern`, a space starts a word, and ` OPERAND` is any word that is not an option.
    """
    return re.compile(pattern.replace(" OPERAND", _OPERAND).replace(" ", r"\0"))


# `git rev-parse` prints back any name that it doesn't know, so it counts only for HEAD.
_PRINTS_COMMIT_IDS = _compile_line(
    r"git ((merge-base|rev-list)( OPERAND)+|rev-parse (HEAD|@\{u\})[~^\d]*)"
)
_PASSES_LINES_ON = _compile_line(
    r"sort( -[urzfV]+)*|uniq|tac|(head|tail)( -\d+| -n ?\+?\d+)?|e?grep( -[vEFiwxz]+)* OPERAND"
)
_LISTS_TRACKED_FILES = _compile_line(
    r"git (ls-files( -z)?( --)?|grep -l( -[iwEFz])* OPERAND( --|$)|diff --name-only( -z)?( --|$))"
    r"(?P<paths>( OPERAND)*)"
)
_SEARCH_OPTION = (
    r" -[linIwFZ0su]+| -[egt] OPERAND| --(files|files-with-matches|hidden|null)"
    r"| --(include|exclude|exclude-dir|glob|type)(=[^\0]*| OPERAND)"
)
_ONLY_NAMES = r"(?=.* (-[a-zA-Z]*l|--files))"
_FIND_TEST = (
    r" -(i?(name|path|regex)|type|(max|min)depth|size|newer|[acm](time|min)|perm|user) [^\0]*"
    r"| -(o|or|a|and|not|prune|empty|executable|print0?)"
)
_LISTS_FILES = _compile_line(
    rf"find({_FIND_TEST}| OPERAND)*|ls( -[1dtrS]+| OPERAND)*"
    rf"|grep{_ONLY_NAMES}({_SEARCH_OPTION}| -[linIwFZs]*[rRE][linIwFZsE]*| OPERAND)*"
    rf"|rg{_ONLY_NAMES}({_SEARCH_OPTION}| OPERAND)*"
)


def describe_output(words: Sequence[Word], stdin: Word | None, folders: Folders) -> Word:
    """Return what a command sends down a pipe.

    That is the text itself for a plain `echo` or `cat`, and otherwise an unknown word. If the
    command prints only file names or commit ids, the word remembers the command.
    """
    given = word_texts(words)
    if given == ["cat"] and stdin:
        return stdin
    plain = all(word.plain for word in words)
    text, line = " ".join(given[1:]), "\0".join(given)
    if given[:1] == ["echo"] and plain and not re.search(r"^-|\\", text):
        return Word(text)
    if stdin and stdin.output and plain and _PASSES_LINES_ON.fullmatch(line):
        return stdin
    folder = next(iter(folders)) if len(folders) == 1 else None
    patterns = (_PRINTS_COMMIT_IDS, _LISTS_TRACKED_FILES, _LISTS_FILES)
    if folder and any(pattern.fullmatch(line) for pattern in patterns):
        return replace(UNKNOWN, output=Output(tuple(words), folder))
    return UNKNOWN


def prints_commit_ids(output: Output) -> bool:
    """Whether the command is one such as `git merge-base HEAD main`."""
    line = "\0".join(word_texts(output.argv))
    return all(word.plain for word in output.argv) and bool(_PRINTS_COMMIT_IDS.fullmatch(line))


def fill_placeholder(argv: Argv, placeholder: str, items: Word) -> Argv:
    """Mark the words that hold a placeholder such as `{}` as unknown.

    A word that is only the placeholder stands for the output that `items` describes, if any.
    """
    filled = []
    for word in argv:
        if word.text == placeholder:
            filled.append(Word(word.text, known=False, output=items.output))
        elif placeholder in word.text:
            filled.append(Word(word.text, known=False))
        else:
            filled.append(word)
    return tuple(filled)


def expand_listings(words: Argv, folder: str | None) -> Argv:
    """Replace each word that stands for a lister's output by every word that it could become."""
    expanded: list[Word] = []
    for word in words:
        expanded += _expand_word(word, folder)
    return tuple(expanded)


def _expand_word(word: Word, folder: str | None) -> list[Word]:
    if not word.output:
        return [word]
    names = _list_names(word.output)
    if names is None or len(names) > MAX_MATCHES:
        return [word]
    found: list[Word] = []
    for name in names:
        # Bash and `xargs` split a name at its spaces, and bash expands its wildcards.
        for piece in {name, *re.sub(r"""['"\\]""", "", name).split()}:
            found.append(Word(piece))
            if re.search(r"[*?\[]", piece):
                found += expand_globs([Word(piece, pattern=piece)], folder)
    if any(not each.known or each.text.startswith("-") for each in found):
        return [word]
    # The first name comes twice, in case the command takes it for a pattern and not for a file.
    return found[:1] + found


def _list_names(output: Output) -> list[str] | None:
    """List the names that a lister stands for. None if they can't be told."""
    if prints_commit_ids(output):
        return list(COMMIT_IDS[:1])
    argv, folder = expand_globs(output.argv, output.folder), output.folder
    if not all(word.known for word in argv):
        return None
    # A glob may have matched a file whose name is an option, so the line is checked again.
    texts = word_texts(argv)
    if tracked := _LISTS_TRACKED_FILES.fullmatch("\0".join(texts)):
        # `git diff` prints paths from the top folder.
        if texts[1] == "diff" and not os.path.exists(os.path.join(folder, ".git")):
            return None
        return _list_tracked_files(folder, tracked["paths"].split("\0")[1:])
    if not _LISTS_FILES.fullmatch("\0".join(texts)):
        return None

    effects = programs.file_effects(argv)
    starts = word_texts(effects.lists or effects.reads)
    if texts[0] == "ls":
        return _list_entries(starts, folder, only_named="-d" in texts)
    tree, with_links = effects.tree or RecursiveRead(), False
    if texts[0] == "find":
        tree = RecursiveRead(include=_read_find_filter(texts, "-name"))
        with_links = _read_find_filter(texts, "-type") != ("f",)
    elif "--files" in texts:
        as_search = [word for word in argv if word.text != "--files"]
        tree = programs.file_effects((*as_search, Word("-e."))).tree or tree
    walk = walk_folder if with_links else files_under
    names, root = list(starts), str(project_root(Path(folder)))
    for start in starts:
        place = os.path.realpath(os.path.join(folder, start))
        for path in islice(walk(place, tree, root), MAX_MATCHES + 1):
            names.append(os.path.join(start, os.path.relpath(path, place)).removeprefix("./"))
    return names


def _list_entries(starts: list[str], folder: str, *, only_named: bool) -> list[str] | None:
    """List what `ls` stands for. None for another folder, whose entries it prints without it."""
    if only_named or not any(os.path.isdir(os.path.join(folder, start)) for start in starts):
        return starts
    if starts == ["."]:
        return word_texts(expand_globs([Word("*", pattern="*")], folder))
    return None


def _read_find_filter(texts: list[str], test: str) -> tuple[str, ...]:
    """Return the value of a test such as `-name` if all that `find` prints must pass it, or ()."""
    if {"-o", "-or", "(", ","} & set(texts) or {"-print", "-print0"} & set(texts[:-1]):
        return ()
    for before, option, value in zip(texts, texts[1:], texts[2:], strict=False):
        # After another option, the test is negated, or is only that option's value.
        if option == test and not before.startswith(("-", "!")) and not re.search(r"[\[\\]", value):
            return (value,)
    return ()


def _list_tracked_files(folder: str, paths: list[str]) -> list[str] | None:
    try:
        listing = Git(Path(folder)).start("ls-files", "-z", "--", *paths)
        return os.fsdecode(listing.output(timeout=_GIT_SECONDS)).split("\0")[:-1]
    except (DeltaError, ValueError):
        return None

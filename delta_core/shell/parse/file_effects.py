"""What a command does with files, and which files its words reach through globs and recursion."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice

from delta_core.base.folder_names import PACKAGE_FOLDERS
from delta_core.base.git.listing import list_files
from delta_core.shell.parse.words import Argv, Word

MAX_MATCHES = 20_000


@dataclass(frozen=True)
class RecursiveRead:
    """Which files under a folder a recursive command reads."""

    hidden: bool = True
    """Whether it reads names that start with a dot."""
    ignored: bool = True
    """Whether it reads files that git ignores."""
    links: bool = False
    """Whether it follows symlinks."""
    include: tuple[str, ...] = ()
    """Globs for the names of the files that it reads. Empty means all."""
    exclude: tuple[str, ...] = ()
    exclude_folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class FileEffects:
    """The files that one command reads, lists and writes, as far as its words show."""

    read_only: bool = False
    """True only if the command is known to change nothing."""
    reads: list[Word] = field(default_factory=list)
    """Files whose content it shows."""
    lists: list[Word] = field(default_factory=list)
    """Files and folders of which it shows only names, sizes and the like."""
    writes: list[Word] = field(default_factory=list)
    mentions: list[Word] = field(default_factory=list)
    """Arguments of a program that Delta doesn't know. Any of them may be a file that it reads."""
    tree: RecursiveRead | None = None
    """How it descends into the folders among `reads`. None if it doesn't."""


def expand_globs(words: Sequence[Word], folder: str | None) -> Argv:
    """The words after bash has expanded their globs."""
    expanded: list[Word] = []
    for word in words:
        expanded += _expand_word(word, folder)
    return tuple(expanded)


def _may_match_parent(part: str) -> bool:
    """Whether one part of a glob may match `..`, as `.*` does in older versions of bash."""
    return part.startswith(".") and not part.startswith("..") and fnmatchcase("..", part)


def _expand_word(word: Word, folder: str | None) -> list[Word]:
    if word.pattern is None:
        return [word]
    climbs = any(map(_may_match_parent, word.pattern.split("/")[:-1]))
    if climbs or (folder is None and not os.path.isabs(word.pattern)):
        return [Word(word.text, known=False)]
    found = sorted(islice(glob.iglob(word.pattern, root_dir=folder), MAX_MATCHES + 1))
    if len(found) > MAX_MATCHES:
        return [Word(word.text, known=False)]
    if not found:
        return [Word(word.text)]
    return [Word(match) for match in found]


def files_under(folder: str, tree: RecursiveRead, root: str) -> Iterator[str]:
    """The files that a recursive command reads under `folder`, given its options in `tree`."""
    for path in walk_folder(folder, tree, root):
        if tree.links or not os.path.islink(path):
            yield path


def walk_folder(folder: str, tree: RecursiveRead, root: str) -> Iterator[str]:
    """The files and symbolic links under `folder` that the options in `tree` let through."""

    def skip(path: str, is_folder: bool) -> bool:
        name = os.path.basename(path)
        if name.startswith(".") and not tree.hidden:
            return True
        if is_folder:
            # Installed packages are public, and are full of certificates and test keys.
            return name in PACKAGE_FOLDERS or _matches_any(name, tree.exclude_folders)
        wanted = not tree.include or _matches_any(name, tree.include)
        return not wanted or _matches_any(name, tree.exclude)

    return list_files(folder, root, skip, ignored=tree.ignored, links=tree.links)


def _matches_any(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in globs)

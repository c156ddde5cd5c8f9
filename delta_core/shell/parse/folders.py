"""Where `cd` leaves the shell, and which files there can choose what an ordinary command runs."""

import glob
import os
import re
from contextlib import suppress
from itertools import product
from pathlib import Path

from delta_core.base.storage import read_start
from delta_core.errors import UsageError
from delta_core.shell.parse import git
from delta_core.shell.parse.script import ANYWHERE, Folders, ShellCommand, program_name
from delta_core.shell.parse.words import Word, word_texts

FoldersAfter = tuple[Folders, Folders]
"""The folders that the shell could be in if a command succeeds, and if it fails."""
_MAX_BYTES = 100_000
# A glob for files, the programs that obey them, and what they hold if they name a program's path.
_TOOLCHAIN_FILES = (
    ("rust-toolchain*", "cargo|rustc", rb"path|\\"),
    (".npmrc", "npm|npx", rb"onload"),
    # A version manager, such as asdf, pyenv or nodenv, may stand in for any program.
    (".tool-versions", ".*", rb"path:|\.\."),
    (".*-version", ".*", rb"(?m)path:|\.\.|^\s*\.?/"),
)
# Programs that are started on the way to a command, though the line may not show them.
_STARTED_UNSEEN = ("bash", "sh", "git")


def follow_cd(command: ShellCommand) -> FoldersAfter:
    """Work out where `cd`, `pushd` or `popd` leaves the shell, on success and on failure."""
    name, *rest = command.argv
    target = rest[0] if rest else Word(os.path.expanduser("~"))
    unusual = (
        len(rest) > 1 or target.text.startswith(("-", "+")) or (name.text != "cd" and not rest)
    )
    if unusual or not target.plain:
        return ANYWHERE, command.folders
    starts = ["/"] if os.path.isabs(target.text) else command.folders
    ends: set[str | None] = set()
    for start in starts:
        if start:
            ends.add(os.path.normpath(os.path.join(start, target.text)))
        else:
            ends.add(start)  # A relative path from an unknown folder leads to an unknown one.
    if all(map(_can_enter, ends)):
        return frozenset(ends), frozenset()
    return frozenset(ends), command.folders


def _can_enter(folder: str | None) -> bool:
    return bool(folder and os.path.isdir(folder) and os.access(folder, os.X_OK))


def find_program_setting(command: ShellCommand, root: str) -> Path | None:
    """Return the file or folder that may make a command run a program of the project's.

    None means that there is none. Moving into such a folder counts too, because Delta doesn't
    always know where an agent's next command runs. `root` is the project's top folder.
    """
    name = program_name(command.argv)
    places = [folder for folder in command.folders if folder]
    if name in ("cd", "pushd"):
        places = [folder for folder in follow_cd(command)[0] if folder]
    elif name == "git":
        moves_to = git.read_call(command.argv).folder.text
        places = [os.path.join(folder, moves_to) for folder in places]
    for place in places:
        if found := _find_program_on_relative_path(command, place):
            return found
        for path in {os.path.normpath(place), os.path.realpath(place)}:
            if found := _find_setting_in_parents(Path(path), name, Path(root)):
                return found
    return None


def _find_program_on_relative_path(command: ShellCommand, folder: str) -> Path | None:
    """Return a file that an entry of PATH such as `./bin` may start in place of a usual program."""
    relative_entries = [entry for entry in os.get_exec_path() if not os.path.isabs(entry)]
    names = [*word_texts((*command.prefix, *command.argv[:1])), *_STARTED_UNSEEN]
    for entry, name in product(relative_entries, names):
        if "/" in name:
            continue
        path = Path(folder, entry, name)
        if os.path.isfile(path):
            return path
    return None


def _find_setting_in_parents(start: Path, program: str, root: Path) -> Path | None:
    """Look in a folder and its parents. What lies outside the project is the user's own."""
    for folder in (start, *start.parents):
        if not folder.is_relative_to(root):
            break
        if _is_committed_git_folder(folder, root):
            return folder
        for file_glob, programs, names_a_path in _TOOLCHAIN_FILES:
            if program in ("cd", "pushd") or re.fullmatch(programs, program):
                for name in glob.iglob(file_glob, root_dir=folder):
                    if _may_contain(folder / name, names_a_path):
                        return folder / name
    return None


def _is_committed_git_folder(folder: Path, root: Path) -> bool:
    """Whether git may take a folder that a clone can bring for a repository, and obey its config.

    Git checks out no path with a part named `.git`, so those folders are the user's.
    """
    if ".git" in folder.relative_to(root).parts or not os.path.lexists(folder / "HEAD"):
        return False
    return os.path.lexists(folder / "objects") or os.path.lexists(folder / "commondir")


def _may_contain(file: Path, pattern: bytes) -> bool:
    if not os.path.isfile(file):
        return False
    with suppress(UsageError):
        start = read_start(file, _MAX_BYTES)
        return len(start) >= _MAX_BYTES or re.search(pattern, start) is not None
    return True

"""Where `cd` leaves the shell."""

import os

from delta_core.shell.parse.script import Folders, ShellCommand
from delta_core.shell.parse.words import Word

ANYWHERE: Folders = frozenset([None])
FoldersAfter = tuple[Folders, Folders]
"""The folders that the shell could be in if a command succeeds, and if it fails."""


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
    ends = frozenset(s and os.path.normpath(os.path.join(s, target.text)) for s in starts)
    will_succeed = all(end and os.path.isdir(end) and os.access(end, os.X_OK) for end in ends)
    return ends, frozenset() if will_succeed else command.folders

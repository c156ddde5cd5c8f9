"""Where `cd` leaves the shell."""

import os

from delta_core.bash.script import Command, Folders
from delta_core.bash.words import Word

ANYWHERE: Folders = frozenset([None])
Ends = tuple[Folders, Folders]
"""Where the shell could be after a success, and after a failure."""


def moved(command: Command) -> Ends:
    name, *rest = command.argv
    target = rest[0] if rest else Word(os.path.expanduser("~"))
    odd = len(rest) > 1 or target.text.startswith(("-", "+")) or (name.text != "cd" and not rest)
    if odd or not target.plain:
        return ANYWHERE, command.folders
    starts = ["/"] if os.path.isabs(target.text) else command.folders
    ends = frozenset(s and os.path.normpath(os.path.join(s, target.text)) for s in starts)
    sure = all(end and os.path.isdir(end) and os.access(end, os.X_OK) for end in ends)
    return ends, frozenset() if sure else command.folders

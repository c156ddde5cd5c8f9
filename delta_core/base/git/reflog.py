"""Git's own record of how a reference moved."""

import re
from typing import NamedTuple

from delta_core.base.git.runner import Git

RECENT_MOVES = 20
MAX_MOVES = 5_000
_MAKES_COMMIT = re.compile(
    r"(commit|cherry-pick|revert|am)\b|[^:]*\((pick|reword|edit|squash|fixup|continue)\):"
    r"|.*: Merge made by"
)


class Move(NamedTuple):
    """One reflog entry: the commit that the reference moved to, and git's note on why."""

    commit: str
    action: str

    @property
    def subject(self) -> str:
        return self.action.partition(": ")[2]

    @property
    def makes_commit(self) -> bool:
        return bool(_MAKES_COMMIT.match(self.action))


def read_rows(git: Git, ref: str, most: int) -> list[str]:
    """Rows of commit, time and action, newest first."""
    command = ("log", "-g", f"-{most}", "--date=unix", "--format=%H %gd %gs", ref, "--")
    return [row for row in git.text(*command, ok=(0, 128)).split("\n") if row]


def parse_row(row: str) -> Move:
    """Reads one row from `read_rows`."""
    commit, _, *action = row.split(" ", 2)
    return Move(commit, "".join(action))


def read_moves(git: Git, ref: str, most: int = RECENT_MOVES) -> list[Move]:
    """The latest `most` moves of a reference, newest first."""
    return [parse_row(row) for row in read_rows(git, ref, most)]

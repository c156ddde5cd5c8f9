"""Git's own record of how a reference moved."""

import re
from typing import NamedTuple

from delta_core.git.runner import Git

RECENT = 20
MOST = 5_000
_MAKES_COMMIT = re.compile(
    r"(commit|cherry-pick|revert|am)\b|[^:]*\((pick|reword|edit|squash|fixup|continue)\):"
    r"|.*: Merge made by"
)


class Move(NamedTuple):
    commit: str
    action: str

    @property
    def subject(self) -> str:
        return self.action.partition(": ")[2]

    @property
    def makes_commit(self) -> bool:
        return bool(_MAKES_COMMIT.match(self.action))


def rows(git: Git, ref: str, most: int) -> list[str]:
    """Rows of commit, time and action, newest first."""
    command = ("log", "-g", f"-{most}", "--date=unix", "--format=%H %gd %gs", ref, "--")
    return [row for row in git.text(*command, ok=(0, 128)).split("\n") if row]


def parsed(row: str) -> Move:
    commit, _, *action = row.split(" ", 2)
    return Move(commit, "".join(action))


def moves(git: Git, ref: str, most: int = RECENT) -> list[Move]:
    return [parsed(row) for row in rows(git, ref, most)]

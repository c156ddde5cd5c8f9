"""Git's own record of how a reference moved."""

import re
from pathlib import Path
from typing import NamedTuple

from delta_core.base.git.runner import Git

RECENT_MOVES = 20
MAX_MOVES = 5_000
_LOG_LINE = re.compile(r"\w+ (\w+) [^\t]* (\d+) \S+\t(.*)")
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


def read_head_log(git_dir: Path) -> list[str]:
    """The lines of HEAD's log, oldest first. It starts no git, so it is cheap to ask often."""
    try:
        return (git_dir / "logs/HEAD").read_text(errors="replace").split("\n")[:-1]
    except OSError:
        return []


def list_commits_made(lines: list[str], after: str, since_seconds: int) -> list[str]:
    """The commits that HEAD's log shows as made here, after the line `after` and since a time."""
    commits = []
    for line in reversed(lines):
        if line == after:
            break
        found = _LOG_LINE.fullmatch(line)
        if found and int(found[2]) >= since_seconds and Move(found[1], found[3]).makes_commit:
            commits.append(found[1])
    return commits[::-1]


def read_moves(git: Git, ref: str, most: int = RECENT_MOVES) -> list[Move]:
    """The latest `most` moves of a reference, newest first."""
    return [parse_row(row) for row in read_rows(git, ref, most)]

"""Finds the skills and custom commands of a project and its user, and settles clashes of names."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from delta_core.base.folder_names import SKILL_FOLDERS
from delta_core.base.secrets import is_secret_file
from delta_core.base.storage import read_start
from delta_core.base.text import decode, is_binary
from delta_core.conversation.skills.skill import Owner, Skill, parse_skill
from delta_core.conversation.slash_commands import RESERVED_NAMES
from delta_core.errors import UsageError

MAX_BYTES = 200_000
MAX_FILES = 500
_COMMAND_FOLDER = ".claude/commands"


@dataclass
class Found:
    """The skills in force by name, and a sentence on each file that is not in force as written."""

    skills: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


class _Candidate(NamedTuple):
    """A file that should hold a skill or a command, with the name that its path gives it."""

    path: Path
    name: str
    owner: Owner
    is_command: bool


def find_skills(work_dir: Path, root: Path, denies_read: Callable[[str], bool]) -> Found:
    """Reads every skill and custom command. Blocks."""
    found, root = Found(), root.resolve()
    candidates = list(islice(_list_candidates(work_dir.resolve(), root), MAX_FILES + 1))
    # Links can lead to one file by several paths, and one warning about it is enough.
    skipped: set[str] = set()
    for candidate in candidates[:MAX_FILES]:
        try:
            _add(found, _read(candidate, root, denies_read), root)
        except (ValueError, OSError, UsageError) as error:
            real_path = os.path.realpath(candidate.path)
            if real_path in skipped:
                continue
            skipped.add(real_path)
            reason = error.cause if isinstance(error, UsageError) else str(error)
            found.problems.append(
                f"Skipped {_shorten(candidate.path, root)}: {reason.rstrip('.')}."
            )
    if len(candidates) > MAX_FILES:
        found.problems.append(
            f"Skipped {_shorten(candidates[-1].path, root)} and any later ones: Delta reads up to "
            f"{MAX_FILES} skills and commands."
        )
    return found


def _list_candidates(work_dir: Path, root: Path) -> Iterator[_Candidate]:
    """Yields each file that should hold a skill or a command. Of two with one name, the first wins.

    Skills come before commands, the user's before the project's, and nearer folders first.
    """
    places: dict[Path, Owner] = {Path.home().resolve(): "user"}
    for folder in (work_dir, *work_dir.parents):
        if folder.is_relative_to(root):
            places.setdefault(folder, "project")
    for place, owner in places.items():
        for skills in SKILL_FOLDERS:
            for folder in sorted((place / skills).glob("[!.]*")):
                if _should_hold_skill(folder):
                    yield _Candidate(_find_skill_file(folder), folder.name, owner, is_command=False)
    for place, owner in places.items():
        for path in sorted((place / _COMMAND_FOLDER).rglob("[!.]*.[mM][dD]")):
            name = ":".join(path.relative_to(place / _COMMAND_FOLDER).with_suffix("").parts)
            yield _Candidate(path, name, owner, is_command=True)


def _should_hold_skill(folder: Path) -> bool:
    """Whether an entry of a skills folder is meant as a skill.

    Claude Code keeps plugins there too, such as Delta's own mod, and those need no `SKILL.md`.
    """
    if os.path.exists(folder / ".claude-plugin"):
        return os.path.lexists(_find_skill_file(folder))
    return os.path.isdir(folder) or os.path.islink(folder)


def _find_skill_file(folder: Path) -> Path:
    """The folder's `SKILL.md` in any letter case, since some file systems ignore case."""
    return min(folder.glob("[sS][kK][iI][lL][lL].[mM][dD]"), default=folder / "SKILL.md")


def _read(candidate: _Candidate, root: Path, denies_read: Callable[[str], bool]) -> Skill:
    """Reads a skill's file. Raises ValueError or UsageError, with the reason, if it is unusable."""
    path, real = candidate.path, Path(os.path.realpath(candidate.path))
    # The text reaches the model with no call that could ask, so a link must not lead it astray.
    if denies_read(str(path)):
        raise ValueError("the permissions deny reading it")
    if real.suffix.lower() != ".md" or (real.name != path.name and is_secret_file(real)):
        raise ValueError("it links to a file that is not Markdown, or may hold secrets")
    if candidate.owner == "project" and not real.is_relative_to(root):
        raise ValueError("it links to a file outside the project")
    if not path.exists():
        raise ValueError("there is no such file")
    if len(data := read_start(path, MAX_BYTES + 1)) > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes")
    if is_binary(text := decode(data)):
        raise ValueError("it is not text")
    return parse_skill(text, path, candidate.name, candidate.owner, is_command=candidate.is_command)


def _add(found: Found, skill: Skill, root: Path) -> None:
    """Puts a skill in force. Raises ValueError if a different one already has its name."""
    taken = skill.name if skill.name in RESERVED_NAMES else None
    if taken:
        skill = replace(skill, name=f"{skill.owner}:{taken}")
    winner = found.skills.setdefault(skill.name, skill)
    if winner is skill and taken and skill.for_user:
        shown = _shorten(skill.path, root)
        found.problems.append(f"/{taken} is one of Delta's commands, so {shown} is /{skill.name}.")
    # Teams keep a copy of one skill for each tool, and that is no clash.
    elif (winner.body, winner.description) != (skill.body, skill.description):
        raise ValueError(f"{_shorten(winner.path, root)} has the same name")


def _shorten(path: Path, root: Path) -> str:
    if path.is_relative_to(root):
        return str(path.relative_to(root))
    return f"~/{path.relative_to(Path.home().resolve())}"

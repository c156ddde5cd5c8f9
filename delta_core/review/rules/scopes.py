"""Turns the globs of a rule file into patterns that mean the same from the project's root."""

import glob as globbing
from collections.abc import Sequence
from dataclasses import dataclass

from delta_core.base.globs import compile_globs, expand_braces

_EVERYTHING = ("**", "**/*")


@dataclass(frozen=True)
class Scope:
    """The files that some rules govern. `Rule` explains the fields."""

    folder: str = ""
    globs: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()


def make_scope(
    folder: str, globs: Sequence[str], *, any_depth: bool
) -> tuple[Scope | None, list[str]]:
    """The scope, and a complaint about each broken glob. None means that all of them are broken."""
    kept, patterns, complaints = [], [], []
    for glob in globs:
        try:
            found = [p for one in expand_braces([glob]) for p in _anchor(one, folder, any_depth)]
            if "[" in glob or "\\" in glob:  # Compiling is slow, and nothing else can be broken.
                compile_globs(found)
        except ValueError as error:
            complaints.append(f"the glob {glob} matches nothing: {error}")
        else:
            kept.append(glob)
            patterns += found
    if globs and not kept:
        return None, complaints
    exclusions = [glob for glob in kept if glob.startswith("!")]
    if not kept or (not exclusions and any(glob in _EVERYTHING for glob in kept)):
        return Scope(folder), complaints
    if exclusions == kept:
        patterns.insert(0, match_folder(folder))
    expand_braces(patterns)  # Raises ValueError if all the globs together are too many.
    return Scope(folder, tuple(kept), tuple(patterns)), complaints


def match_folder(folder: str) -> str:
    """The pattern for everything in a folder."""
    return f"/{globbing.escape(folder)}/**" if folder else "/**"


def _anchor(glob: str, folder: str, any_depth: bool) -> list[str]:
    sign, body = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
    if any_depth and "/" not in body.rstrip("/"):
        body = f"**/{body}"
    body = body.removeprefix("./").lstrip("/")
    patterns = [f"{sign}{match_folder(folder).removesuffix('**')}{body}"]
    # In a subfolder's file, some teams write globs from that folder and others from the root.
    return [*patterns, f"{sign}/{body}"] if folder else patterns

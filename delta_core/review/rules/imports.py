"""Finds the `@path` imports in a candidate rule."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from delta_core.review.rules.markdown import FENCED_CODE
from delta_core.review.rules.trees import Tree, is_reachable, leaves_tree

_CODE = re.compile(rf"{FENCED_CODE.pattern}|`[^`\n]*`", FENCED_CODE.flags)
_IMPORT = re.compile(r"(?<![^\s(*\[：、])@((?:\\ |[^\s`*<>()\[\]\"'，。、])+)")
_SPACED_IMPORT = re.compile(r"(?<!\S)@([^\s@\\]+(?<!\.md)(?: [^\s@]+){1,5}?\.md)(?!\w)")


@dataclass
class Imports:
    """What one candidate rule imports."""

    paths: list[str] = field(default_factory=list)
    spaced: list[str] = field(default_factory=list)
    """The imports whose names have spaces with no backslash before them."""
    missing: list[str] = field(default_factory=list)
    """The imported paths at which there is no file yet."""
    problems: list[str] = field(default_factory=list)
    alone: bool = False
    """The candidate holds nothing but imports, so it is no rule."""


def find_imports(
    text: str, folders: Sequence[str], tree: Tree, find_refusal: Callable[[str], str | None]
) -> Imports:
    """Looks for each imported file in `folders`, in order."""
    found, prose = Imports(), _CODE.sub(" ", text)
    words_in_imports = 0

    def take(name: str, into: list[str]) -> bool:
        """Adds the file's path to `into`, or notes its problem. False if `name` is no import."""
        path = _locate(tree, folders, name)
        if problem := _find_problem(tree, name, path, find_refusal):
            found.problems.append(f"@{name} is not imported: it {problem}.")
            if not (_is_outside(name, path) or is_reachable(tree, path)):
                found.missing.append(path)
        elif not leaves_tree(path) and is_reachable(tree, path):
            into.append(path)
        else:
            return False
        return True

    for written in _IMPORT.findall(prose):
        name = written.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?")
        if take(name, found.paths):
            words_in_imports += 1
    for name in _SPACED_IMPORT.findall(prose):
        if is_reachable(tree, _locate(tree, folders, name)):
            take(name, found.spaced)
            words_in_imports += len(name.split())
        elif prose.strip() == f"@{name}":
            # "@alice reviews docs/api.md" looks the same, so the text stays a rule.
            take(name, found.spaced)
    found.alone = words_in_imports == len(text.replace("\\ ", "").split())
    return found


def _locate(tree: Tree, folders: Sequence[str], name: str) -> str:
    """The path of `name` in the first folder that has it, or else in the first folder."""
    paths = [posixpath.normpath(posixpath.join(folder, name)) for folder in folders]
    for path in paths:
        if not leaves_tree(path) and is_reachable(tree, path):
            return path
    return paths[0]


def _is_outside(name: str, path: str) -> bool:
    return name.startswith("~/") or leaves_tree(path)


def _find_problem(
    tree: Tree, name: str, path: str, find_refusal: Callable[[str], str | None]
) -> str | None:
    """Why something that is plainly meant as an import is not read."""
    if name.startswith(("http://", "https://")):
        return "is on the web, so its rules are not read. Copy them into the project"
    if _is_outside(name, path):
        # "@/components" is a path alias in many JavaScript projects.
        return "is outside the project" if name[0] != "/" or name.endswith(".md") else None
    if not is_reachable(tree, path):
        return "does not exist" if name.endswith(".md") else None
    real = tree.real(path)
    if refusal := find_refusal(path) or find_refusal(real):
        return refusal
    return None if tree.has(real) else "does not exist"

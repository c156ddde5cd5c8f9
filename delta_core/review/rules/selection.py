"""Decides which of a tree's files are read as rules, and says why the look-alikes are not."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from delta_core.base.globs import compile_globs
from delta_core.base.rule_sources import (
    MAIN_NAMES,
    SOURCES,
    Recognized,
    Syntax,
    find_source,
    is_near_rules,
    matches_glob,
    may_hold_rules,
)
from delta_core.base.schema.rulebook import UnreadableFile
from delta_core.base.secrets import is_secret_file
from delta_core.errors import UsageError
from delta_core.review.rules.trees import Listing, Tree, leaves_tree

INCLUDE_HINT = "To have it scored, add it to `rules.include`."
_MAX_LINKED_FOLDERS = 1000


@dataclass(frozen=True)
class RuleSettings:
    """What the settings say about which files are read."""

    include: Sequence[str] = ()
    """Globs from the project's root."""
    outside: Sequence[str] = ()
    """The included globs that lead out of the project, and that the user has agreed to."""
    untrusted: Sequence[str] = ()
    """The included globs that lead out of the project, and that the user has not agreed to."""
    exclude: Sequence[str] = ()
    denies_read: Callable[[str], bool] = lambda path: False
    checked_phrases: Sequence[str] = ()
    """How the checks name their rules."""

    @cached_property
    def included(self) -> list[str]:
        """`include` as `.gitignore` patterns, in which a bare name would match at any depth."""
        patterns = []
        for glob in self.include:
            if glob.startswith("!"):
                patterns.append(f"!/{glob[1:]}")
            else:
                patterns.append(f"/{glob.removeprefix('./').lstrip('/')}")
        return patterns

    @cached_property
    def excludes(self) -> Callable[[str], bool]:
        """A test of whether `exclude` names a path."""
        if not self.exclude:
            return lambda path: False
        return compile_globs(self.exclude)

    def find_refusal(self, path: str) -> str | None:
        """Why a link or an import may not lead to a path. None means that it may."""
        if leaves_tree(path):
            return "is outside the project"
        if is_secret_file(path) or ".git" in path.lower().split("/"):
            return "may hold secrets"
        if self.denies_read(path):
            return "is denied by a permission rule"
        return "is in `rules.exclude`" if self.excludes(path) else None


@dataclass(frozen=True)
class RuleFile:
    """A file to read rules from."""

    path: str
    folder: str = ""
    """The folder that it governs."""
    syntax: Syntax = "plain"
    secondary: bool = False
    """False for the main file of the folder that it lies in."""
    included: bool = False
    """The settings name it, so it applies even if its own tool would wait to be asked."""
    id_prefix: str = ""
    """What its ids start with, such as `lib/` for a main file and `lib/python-` for any other."""


def name_ids(path: str, folder: str) -> str:
    """The `id_prefix` of a file that governs `folder` and is not a main file."""
    name = posixpath.basename(path).lstrip(".").partition(".")[0]
    return posixpath.join(folder, f"{name.removesuffix('-instructions')}-")


@dataclass
class Selection:
    """The files to read, in the order in which their rules are numbered, and those left out."""

    files: list[RuleFile] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason, by path."""
    replaced: list[RuleFile] = field(default_factory=list)
    """The files that another one in their folder switches off."""
    unreadable: list[UnreadableFile] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def select_files(tree: Tree, chain: Collection[str], settings: RuleSettings) -> Selection:
    """Chooses the files to read. `chain` is the folders from the root to the working folder."""
    listing = tree.list_files()
    selection = Selection(warnings=listing.warnings)
    near = list(filter(is_near_rules, listing.paths))
    near += _list_linked_folders(tree, near, selection.skipped)
    for link, cause in selection.skipped.items():
        if (folder := _find_governed_folder(link)) is not None and not settings.excludes(link):
            selection.unreadable.append(UnreadableFile(path=link, reason=cause, scope=folder))
    mains = _find_main_files(tree, chain, near, listing)
    included = _find_included(tree, [*listing.paths, *near], settings, selection.skipped)
    # Where letter case makes no difference, a main file may be listed under another spelling.
    respelled = {path.lower() for path in mains.difference(near)}
    paths = mains | included | {path for path in near if path.lower() not in respelled}
    neighbours = _group_by_folder(paths, settings)
    for path in paths:
        found = find_source(path)
        if not (found or path in included or path in mains):
            continue
        file = _describe_file(path, found, path in mains, path in included)
        if settings.excludes(path):
            selection.skipped[path] = "It is in `rules.exclude`."
        elif file.included or not found:
            selection.files.append(file)
        elif file.secondary and (other := _find_replacement(found, neighbours[found.folder])):
            selection.skipped[path] = f"{other} takes its place."
            selection.replaced.append(file)
        elif file.secondary and (reason := _explain_unread(found)):
            selection.skipped[path] = reason
        else:
            selection.files.append(file)
    selection.files.sort(key=_rank)
    return selection


def _describe_file(path: str, found: Recognized | None, is_main: bool, included: bool) -> RuleFile:
    own_folder = posixpath.dirname(path)
    syntax: Syntax
    if found:
        folder, syntax = found.folder, found.source.syntax
    else:
        folder = own_folder if is_main else ""
        syntax = "paths"
    prefix = posixpath.join(own_folder, "") if is_main else name_ids(path, folder)
    return RuleFile(
        path, folder, syntax, secondary=not is_main, included=included, id_prefix=prefix
    )


def _rank(file: RuleFile) -> tuple[bool, list[str], int, str]:
    """Main files come first, so that no other file moves their ids."""
    if not file.secondary:
        return False, posixpath.dirname(file.path).split("/"), 0, ""
    found = find_source(file.path)
    if not found:
        place = 1 + len(SOURCES)
    elif found.source.files[0].isupper() and not found.source.unread:
        # Bare names such as GEMINI.md are last in the table, but teams look there first.
        place = 0
    else:
        place = 1 + SOURCES.index(found.source)
    return True, file.folder.split("/"), place, file.path


def _find_main_files(
    tree: Tree, chain: Collection[str], paths: Sequence[str], listing: Listing
) -> set[str]:
    """For each folder, the first of `MAIN_NAMES` that it has."""
    apart = tuple(f"{path}/" for path in listing.apart)
    folders = set(chain)
    for path in paths:
        if posixpath.basename(path) in MAIN_NAMES and not f"{path}/".startswith(apart):
            folders.add(posixpath.dirname(path))
    mains = set()
    for folder in folders:
        choices = [posixpath.join(folder, name) for name in MAIN_NAMES]
        if main := next(filter(tree.has, choices), None):
            mains.add(main)
    return mains


def _find_included(
    tree: Tree, paths: Sequence[str], settings: RuleSettings, skipped: dict[str, str]
) -> set[str]:
    """The files that `rules.include` names. A glob that matches none is added to `skipped`."""
    if not settings.included:
        return set()
    # A file that is named in full counts even if git ignores it.
    named = filter(tree.has, [pattern.lstrip("/") for pattern in settings.included])
    found = set(filter(compile_globs(settings.included), [*paths, *named]))
    for glob, pattern in zip(settings.include, settings.included, strict=True):
        if not glob.startswith("!") and not any(map(compile_globs([pattern]), found)):
            skipped[glob] = "It is in `rules.include`, but matches no file."
    return found


def _list_linked_folders(tree: Tree, paths: Sequence[str], skipped: dict[str, str]) -> list[str]:
    """The files behind links such as `.claude/rules`, under the paths that the links give them."""
    found: list[str] = []
    # Each path comes with the folders that links led through to reach it, which reveal a loop.
    waiting = [(path, frozenset[str]()) for path in paths]
    followed = 0
    while waiting and followed < _MAX_LINKED_FOLDERS:
        link, on_the_way = waiting.pop()
        if posixpath.splitext(link)[1] or not may_hold_rules(link):
            continue
        with suppress(UsageError):
            if (real := tree.real(link)) == link or real in on_the_way:
                continue
            if leaves_tree(real):
                skipped[link] = "It links to a place outside the project."
            elif real != "." and tree.has_folder(real):
                inside = [link + path.removeprefix(real) for path in tree.list_files(real).paths]
                found += inside
                waiting += [(path, on_the_way | {real}) for path in inside]
                followed += 1
    return found


def _find_governed_folder(rules_folder: str) -> str | None:
    """The folder that the files in a folder such as `lib/.claude/rules` would govern.

    None means that no file directly in it would be read as rules.
    """
    for name in ("any.md", "any.mdc", "any.instructions.md"):
        if (found := find_source(f"{rules_folder}/{name}")) and not _explain_unread(found):
            return found.folder
    return None


def _group_by_folder(paths: Collection[str], settings: RuleSettings) -> dict[str, list[str]]:
    """The rule files that are not excluded, by the folder that they govern."""
    groups: dict[str, list[str]] = {}
    for path in sorted(paths):
        if found := find_source(path):
            group = groups.setdefault(found.folder, [])
            if not settings.excludes(path):
                group.append(path)
    return groups


def _find_replacement(found: Recognized, neighbours: Sequence[str]) -> str | None:
    """The file in the same folder that its tool reads in place of this one, if there is one."""
    if not (glob := found.source.replaced_by):
        return None
    start = len(posixpath.join(found.folder, ""))
    return next((path for path in neighbours if matches_glob(glob, path[start:])), None)


def _explain_unread(found: Recognized) -> str | None:
    """Why a file that looks like rules is not read. None means that it is."""
    source = found.source
    if source.unread:
        return f"It is not read unasked: {source.unread}. {INCLUDE_HINT}"
    if not found.right_case:
        return f"Its name is in the wrong letter case: tools look for {source.files}."
    if source.root_only and found.folder:
        return f"Its tool reads it only at the project's root. {INCLUDE_HINT}"
    return None

"""The ignored files that a change follows anyway: denied paths, guidelines and settings."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Protocol

from delta_core.base.folder_names import CACHES
from delta_core.base.git import file_names
from delta_core.base.rule_sources import PROJECT_FILE, is_guideline_file
from delta_core.changes.snapshots import disk, limits
from delta_core.changes.snapshots.tool_folders import is_made_by_tool, name_of


class PathRule(Protocol):
    """A rule from the settings that denies edits to some paths."""

    body: str
    """The pattern, as the user wrote it."""
    name: str
    """The pattern's last component."""

    def matches(self, path: str) -> bool:
        """Whether the rule covers an absolute path."""


class ProtectedFiles:
    """Finds the ignored files that snapshots must include, so that an edit to one is noticed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: Sequence[PathRule] = ()
        self._guidelines: Sequence[str] = ()
        self.withheld: set[str] = set()
        """The denied files found so far. Nobody chose to share them, so no reviewer reads them."""

    def protect(self, rules: Sequence[PathRule], guidelines: Sequence[str]) -> None:
        """Sets the deny rules and the guideline files to watch."""
        self._rules, self._guidelines = rules, guidelines

    def denies(self, path: str) -> bool:
        """Whether a rule denies edits to a path, given from the project's root."""
        return any(rule.matches(file_names.on_disk(self._root, path)) for rule in self._rules)

    def files(self, ignored: Sequence[str], changed_since: int = 0) -> list[str]:
        """The protected files at or under the `ignored` paths, as many as may be stored."""
        listing = set(ignored)
        denied = self._find_denied(file_names.keep_outermost(ignored)) if self._rules else []
        self.withheld.update(denied)
        standards = []
        for path in ignored:
            if is_guideline_file(path) or posixpath.basename(path) == PROJECT_FILE:
                standards.append(path)
        for path in self._guidelines:
            if file_names.is_covered(path, listing):
                standards.append(path)
        found, room = list[str](), limits.MAX_PROTECTED_BYTES
        for path, status in disk.stat_paths(self._root, standards + denied):
            if not status or status.st_ctime_ns < changed_since:
                continue
            size = status.st_size if status.st_size <= limits.MAX_STORED_BYTES else 0
            if size <= room and len(found) < limits.MAX_PROTECTED_FILES:
                found.append(path)
                room -= size
        return found

    def _find_denied(self, paths: list[str]) -> list[str]:
        prefixes = tuple(self._fixed_prefix(rule.body) for rule in self._rules)

        def is_named(folder: str) -> bool:
            leads_to_a_rule = any(prefix.startswith(folder.lower()) for prefix in prefixes)
            return leads_to_a_rule or self.denies(folder)

        def may_match(folder: str) -> bool:
            # A rule such as `*.lock` is not about installed packages.
            return folder.lower().startswith(prefixes) and not is_made_by_tool(self._root, folder)

        found = chain(
            self._walk(paths, is_named, limits.MAX_WALKED_FOR_A_FOLDER),
            self._walk(paths, may_match, limits.MAX_WALKED_FOR_A_NAME),
        )
        return list(filter(self.denies, dict.fromkeys(found)))

    def _walk(self, paths: list[str], enters: Callable[[str], bool], room: int) -> Iterator[str]:
        """The files, nearest first. An ignored folder may hold millions, so `room` bounds it."""
        queue = deque(paths)
        while queue:
            path = queue.popleft()
            if not path.endswith("/"):
                yield path
            elif room > 0 and name_of(path) not in CACHES and enters(path):
                inside = disk.list_children(self._root, path, room)
                queue += inside
                room -= len(inside)

    def _fixed_prefix(self, pattern: str) -> str:
        """The folder that a pattern is confined to, in lower case."""
        pattern = os.path.expanduser(pattern).removeprefix(f"{self._root}/").rstrip("/")
        fixed = posixpath.normpath(re.split(r"[*?\[\\]", pattern)[0] + "x").lstrip("/")
        return fixed[: fixed.rfind("/") + 1].lower()

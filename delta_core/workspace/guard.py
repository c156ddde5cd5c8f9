"""The ignored files that a change follows anyway: denied paths, guidelines and settings."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.rules.discovery import is_guideline_file
from delta_core.workspace import disk, limits, names
from delta_core.workspace.generated import CACHES, made_by_tool, name_of

if TYPE_CHECKING:
    from delta_core.permissions.rules import PathRule


class Guard:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: Sequence[PathRule] = ()
        self._guidelines: Sequence[str] = ()
        self.withheld: set[str] = set()
        """The denied files found so far. Nobody chose to share them, so no reviewer reads them."""

    def protect(self, rules: "Sequence[PathRule]", guidelines: Sequence[str]) -> None:
        self._rules, self._guidelines = rules, guidelines

    def denies(self, path: str) -> bool:
        return any(rule.matches(names.on_disk(self._root, path)) for rule in self._rules)

    def files(self, ignored: Sequence[str], changed_since: int = 0) -> list[str]:
        """Those under the `ignored` paths, as many as may be stored."""
        listing = set(ignored)
        denied = list(filter(self.denies, self._candidates(names.outermost(ignored))))
        self.withheld.update(denied)
        bar = [path for path in ignored if is_guideline_file(path) or path == ".delta.yaml"]
        bar += [path for path in self._guidelines if names.covered(path, listing)]
        found, room = list[str](), limits.MAX_GUARDED_BYTES
        for path, status in disk.statuses(self._root, bar + denied):
            if not status or status.st_ctime_ns < changed_since:
                continue
            size = status.st_size if status.st_size <= limits.MAX_STORED_BYTES else 0
            if size <= room and len(found) < limits.MAX_GUARDED_FILES:
                found.append(path)
                room -= size
        return found

    def _candidates(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths if self._rules else ():
            if not path.endswith("/"):
                yield path
            elif self._may_reach(path):
                yield from self._candidates(disk.children(self._root, path))

    def _may_reach(self, folder: str) -> bool:
        if name_of(folder) in CACHES:
            return False
        homes, here = [self._home(rule.body) for rule in self._rules], folder.lower()
        if self.denies(folder) or any(home.startswith(here) for home in homes):
            return True
        # A rule such as `*.lock` is not about installed packages.
        return here.startswith(tuple(homes)) and not made_by_tool(self._root, folder)

    def _home(self, pattern: str) -> str:
        """The folder that a pattern is confined to, in lower case."""
        pattern = os.path.expanduser(pattern).removeprefix(f"{self._root}/").rstrip("/")
        fixed = posixpath.normpath(re.split(r"[*?\[\\]", pattern)[0] + "x").lstrip("/")
        return fixed[: fixed.rfind("/") + 1].lower()

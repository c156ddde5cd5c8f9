"""Whether a path may be read or edited."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

from delta_core.base import storage
from delta_core.base.git.repository import Repository
from delta_core.base.rule_sources import PROJECT_FILE, is_guideline_file
from delta_core.base.secrets import is_secret_file
from delta_core.shell.permissions.decision import PolicyObjection
from delta_core.shell.permissions.rules import PathRule, Rules, escape_glob

Access = Literal["list", "read", "edit"]


def is_within(path: str, folder: str) -> bool:
    """Whether a path is `folder` or lies under it, going by the text alone."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class PathPolicy:
    """Judges access to single paths, for the file tools and for the files that commands touch.

    Deny rules and Delta's own state refuse access in every mode. Secrets, and edits to git's data,
    the settings and the guidelines, ask unless an allow rule names the very file.
    """

    def __init__(
        self, root: Path, deny: Rules, guideline_files: Sequence[str], readable: Sequence[Path]
    ) -> None:
        self.root, self.deny = os.path.realpath(root), deny
        self._guidelines = {os.path.realpath(root / file).lower() for file in guideline_files}
        self._settings = os.path.realpath(root / PROJECT_FILE).lower()
        self._readable = [os.path.realpath(folder) for folder in readable]
        state = os.path.realpath(storage.state_dir())
        # A workspace that lies inside the state folder is still the agent's to work in.
        state = os.path.join(state, "projects") if is_within(self.root, state) else state
        places = (state, storage.config_file(), storage.signing_key_file().parent)
        self._delta_paths = [os.path.realpath(place).lower() for place in places]

    def explain_denial(self, path: str, access: Access) -> str | None:
        """Say why the path is refused in every mode, or return None if it isn't."""
        return self._explain_denial(self._list_forms(path), access)

    def denies_entry(self, path: str) -> bool:
        """Whether reading is refused in every mode, for an absolute path in a resolved folder.

        Resolving each file's folder again would take most of a search's time.
        """
        real = os.path.realpath(path) if os.path.islink(path) else path
        return self._explain_denial((path, real), "read") is not None

    def _explain_denial(self, forms: Sequence[str], access: Access) -> str | None:
        real = forms[-1]
        if self._belongs_to_delta(real) and (access == "edit" or not self._is_readable(real)):
            return f"{self.shorten_path(real)} belongs to Delta's own settings and state."
        rules = self.deny.edit if access == "edit" else self.deny.read
        ending = "/" if rules and os.path.isdir(real) else ""
        names = self._add_project_paths(forms) if rules else []
        for rule in rules:
            if any(rule.matches(name + ending) for name in names):
                return f"The rule {rule.text} denies {self.shorten_path(forms[0])}."
        return None

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.at(Path(self.root))

    def _add_project_paths(self, paths: Sequence[str]) -> list[str]:
        """Return the paths, and for each in another worktree, the same file's path in this one."""
        others = self._repository.other_worktrees().values() if self._repository else ()
        tops = [self.root]
        tops += [str(top) for top in others if top]
        tops.sort(key=len, reverse=True)  # A worktree may lie inside another.
        names = list(paths)
        for path in paths:
            holding = [top for top in tops if is_within(path, top)]
            if holding and holding[0] != self.root:
                names.append(self.root + path.removeprefix(holding[0]))
        return names

    def find_objection(
        self, path: str, access: Access, allow: Rules, *, asks: bool
    ) -> PolicyObjection | None:
        """Return the objection to this access, or None if it may go ahead.

        `asks` says whether the mode asks about ordinary files in the workspace too.
        """
        forms = self._list_forms(path)
        if reason := self._explain_denial(forms, access):
            return PolicyObjection("deny", reason)
        real = forms[-1]
        rules = allow.edit if access == "edit" else allow.read
        ending = "/" if os.path.isdir(real) else ""
        matching = [rule for rule in rules if rule.matches(real + ending)]
        inside = is_within(real, self.root) or (access != "edit" and self._is_readable(real))
        if why := self._explain_protection(forms, access):
            if any(_names_file(rule, real) for rule in matching):
                return None
        elif matching or (inside and not asks):
            return None
        if not why and not inside:
            why = "is outside the workspace"
        reason = f"{self.shorten_path(real)} {why}." if why else ""
        return PolicyObjection("ask", reason, self._suggest_rule(real, access))

    def is_out_of_bounds(self, real: str) -> bool:
        """Whether a resolved path is Delta's own or denied to read. Quick enough for trees."""
        names = self._add_project_paths([real]) if self.deny.read else []
        for rule, name in product(self.deny.read, names):
            if rule.matches(name):
                return True
        return self._belongs_to_delta(real)

    def _belongs_to_delta(self, real: str) -> bool:
        return any(is_within(real.lower(), place) for place in self._delta_paths)

    def is_secret(self, path: str) -> bool:
        """Whether the path, or the file that it links to, is named like a file of secrets."""
        forms = self._list_forms(path)
        return any(map(is_secret_file, forms)) and not os.path.isdir(forms[-1])

    def shorten_path(self, path: str) -> str:
        """Return a path relative to the root if it is inside, and otherwise as it is."""
        return os.path.relpath(path, self.root) if is_within(path, self.root) else path

    def _list_forms(self, path: str) -> tuple[str, str, str]:
        """Return the path as written, with its folder resolved, and with every link resolved."""
        whole = os.path.join(self.root, path.replace("\0", ""))
        folder, name = os.path.split(whole)
        located = os.path.normpath(os.path.join(os.path.realpath(folder), name))
        real = os.path.realpath(located) if os.path.islink(located) else located
        return os.path.normpath(whole), located, real

    def _is_readable(self, real: str) -> bool:
        return any(is_within(real, folder) for folder in self._readable)

    def _explain_protection(self, forms: Sequence[str], access: Access) -> str:
        """Say why no general rule or mode covers the path, or return "" for an ordinary one."""
        if access == "list":
            return ""
        if any(map(self.is_secret, {forms[0], forms[-1]})):
            return "may hold secrets"
        if access == "read":
            return ""
        names = [self.shorten_path(form).lower() for form in forms]
        if any(".git" in name.split("/") for name in names):
            return "is part of git's own data"
        if forms[-1].lower() == self._settings or PROJECT_FILE in map(os.path.basename, names):
            return "holds Delta's settings for the project"
        if forms[-1].lower() in self._guidelines or any(map(is_guideline_file, names)):
            return "holds the guidelines that the work is judged by"
        return ""

    def _suggest_rule(self, real: str, access: Access) -> str | None:
        """Return an allow rule for this path. None for `/` and the home folder: too wide."""
        path = self.shorten_path(real)
        if real == "/" or (os.path.isdir(real) and real == os.path.expanduser("~")):
            return None
        # Without a slash, a pattern would match that name in every folder.
        pattern = escape_glob(path) if "/" in path or path == "." else f"./{escape_glob(path)}"
        return f"edit({pattern})" if access == "edit" else f"read({pattern})"


def _names_file(rule: PathRule, real: str) -> bool:
    return rule.exact and rule.name == os.path.basename(real)

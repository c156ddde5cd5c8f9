"""Whether a path may be read or edited."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from delta_core.base import storage
from delta_core.base.filenames import PROJECT_FILE, is_guideline_file
from delta_core.base.secrets import is_secret_file
from delta_core.permissions.decision import Objection
from delta_core.permissions.rules import PathRule, Rules, escaped

Access = Literal["list", "read", "edit"]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Places:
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
        self._own = [state.lower(), os.path.realpath(storage.config_file()).lower()]

    def refusal(self, path: str, access: Access) -> str | None:
        """Why the path is out of bounds in every mode."""
        return self._refusal(self._forms(path), access)

    def _refusal(self, forms: Sequence[str], access: Access) -> str | None:
        real = forms[-1]
        own = any(is_within(real.lower(), place) for place in self._own)
        if own and (access == "edit" or not self._is_readable(real)):
            return f"{self.shown(real)} belongs to Delta's own settings and state."
        rules = self.deny.edit if access == "edit" else self.deny.read
        ending = "/" if rules and os.path.isdir(real) else ""
        for rule in rules:
            if any(rule.matches(form + ending) for form in forms):
                return f"The rule {rule.text} denies {self.shown(forms[0])}."
        return None

    def objection(self, path: str, access: Access, allow: Rules, *, asks: bool) -> Objection | None:
        """`asks` says whether the mode asks about ordinary files too."""
        forms = self._forms(path)
        if reason := self._refusal(forms, access):
            return Objection("deny", reason)
        real = forms[-1]
        rules = allow.edit if access == "edit" else allow.read
        ending = "/" if os.path.isdir(real) else ""
        matching = [rule for rule in rules if rule.matches(real + ending)]
        inside = is_within(real, self.root) or (access != "edit" and self._is_readable(real))
        if guard := self._guard(forms, access):
            if any(_names(rule, real) for rule in matching):
                return None
        elif matching or (inside and not asks):
            return None
        guard = guard or ("" if inside else "is outside the workspace")
        reason = f"{self.shown(real)} {guard}." if guard else ""
        return Objection("ask", reason, self._rule(real, access))

    def is_out_of_bounds(self, real: str) -> bool:
        """A quick test for a file whose path is already resolved, for use on whole trees."""
        own = any(is_within(real.lower(), place) for place in self._own)
        return own or any(rule.matches(real) for rule in self.deny.read)

    def is_secret(self, path: str) -> bool:
        forms = self._forms(path)
        return any(map(is_secret_file, forms)) and not os.path.isdir(forms[-1])

    def shown(self, path: str) -> str:
        return os.path.relpath(path, self.root) if is_within(path, self.root) else path

    def _forms(self, path: str) -> tuple[str, str, str]:
        """As written, with only its folder resolved, and with every link resolved."""
        whole = os.path.join(self.root, path.replace("\0", ""))
        folder, name = os.path.split(whole)
        located = os.path.normpath(os.path.join(os.path.realpath(folder), name))
        return os.path.normpath(whole), located, os.path.realpath(whole)

    def _is_readable(self, real: str) -> bool:
        return any(is_within(real, folder) for folder in self._readable)

    def _guard(self, forms: Sequence[str], access: Access) -> str:
        """Why a general rule or mode doesn't cover the path."""
        if access == "list":
            return ""
        if any(map(self.is_secret, {forms[0], forms[-1]})):
            return "may hold secrets"
        if access == "read":
            return ""
        names = [self.shown(form).lower() for form in forms]
        if any(".git" in name.split("/") for name in names):
            return "is part of git's own data"
        if forms[-1].lower() == self._settings or PROJECT_FILE in map(os.path.basename, names):
            return "holds Delta's settings for the project"
        if forms[-1].lower() in self._guidelines or any(map(is_guideline_file, names)):
            return "holds the guidelines that the work is judged by"
        return ""

    def _rule(self, real: str, access: Access) -> str | None:
        shown = self.shown(real)
        if real == "/" or (os.path.isdir(real) and real == os.path.expanduser("~")):
            return None
        # Without a slash, a pattern would match that name in every folder.
        pattern = escaped(shown) if "/" in shown or shown == "." else f"./{escaped(shown)}"
        return f"{'edit' if access == 'edit' else 'read'}({pattern})"


def _names(rule: PathRule, real: str) -> bool:
    return rule.exact and rule.name == os.path.basename(real)

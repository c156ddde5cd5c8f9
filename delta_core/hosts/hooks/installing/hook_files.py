"""Finds the file that holds an agent's hooks, or would. For opencode, that is a plugin."""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Protocol

from delta_core.errors import DeltaError
from delta_core.hosts.hooks.dialects import DIALECTS, load_dialect
from delta_core.hosts.hooks.installing.agents import AGENTS
from delta_core.hosts.hooks.installing.edited_file import EditedFile
from delta_core.hosts.hooks.installing.pre_push import NoHookFolder, PrePushHook
from delta_core.hosts.hooks.installing.settings_file import SettingsFile
from delta_core.hosts.hooks.session import note_fired, read_last_fired

_HEADER = "// Written by `delta hooks install`"
NAMES = (*DIALECTS, "git")
"""The programs in which Delta can install hooks."""
_PLUGIN_VARIABLE = "CLAUDE_PLUGIN_ROOT"
"""Claude Code, Codex and Copilot CLI set this for the hooks of a plugin."""


class OpencodePlugin:
    """The `HookFile` of opencode: a plugin, which holds nothing of anyone else's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.next_step = AGENTS["opencode"].next_step
        self._file = EditedFile(path)

    def is_installed(self) -> bool:
        return self._file.content.text.startswith(_HEADER)

    def is_current(self) -> bool:
        return self._file.content.text == _make_source()

    def install(self) -> bool:
        if self._file.exists and not self.is_installed():
            raise self._file.make_refusal(
                "Delta did not write it", "Rename it, and run this again."
            )
        source = _make_source().replace("\n", self._file.content.line_end)
        return self._file.save(source)

    def remove(self) -> None:
        self._file.delete()


def _make_source() -> str:
    seconds = {hook.event: hook.timeout for hook in load_dialect("opencode").hooks}
    template = files(__package__).joinpath("opencode.js").read_text(encoding="utf-8")
    return template.replace("$timeouts", json.dumps(seconds))


class HookFile(Protocol):
    """A file that holds Delta's hooks, or can. Open it anew after changing it."""

    path: Path

    @property
    def next_step(self) -> str:
        """What the user must still do before the hooks run."""

    def is_installed(self) -> bool:
        """Whether it holds any hook of Delta's."""

    def is_current(self) -> bool:
        """Whether it holds every hook, as this Delta would write it."""

    def install(self) -> bool:
        """False means that there was nothing to change."""

    def remove(self) -> None:
        """Takes the hooks out of a file that has some."""


def open_hook_file(name: str, root: Path, *, user: bool) -> HookFile:
    """The project's file for one of `NAMES`, or with `user` the one for all projects."""
    if name == "git":
        return PrePushHook(root, user=user)
    path = AGENTS[name].locate(None if user else root)
    return SettingsFile(name, path) if AGENTS[name].make_entry else OpencodePlugin(path)


def add_missing_push_hook(agent: str, root: Path) -> str:
    """Adds git's hook to a repository in which `delta hooks install` has never run.

    A plugin and the user's own settings bring an agent's hooks to every repository, but not git's.
    This acts once for each checkout. Returns what to tell the user, if anything.
    """
    try:
        for_all_projects = _PLUGIN_VARIABLE in os.environ or _is_installed_for_user(agent, root)
        if not for_all_projects or read_last_fired(root, "git"):
            return ""
        stop_adding_push_hook(root)
        hook = PrePushHook(root, user=False)
        if hook.is_installed():
            return ""
        if not hook.is_unshared:
            return (
                "A push inside a script is not held here until you run `delta hooks install git`."
            )
        hook.install()
    except NoHookFolder:
        return ""
    except DeltaError as error:
        return f"A push inside a script may not be held here. {error}"
    return (
        f"Added {shorten_path(hook.path, root)}, so that a push inside a script waits for the "
        "review too. `delta hooks remove git` takes it out."
    )


def stop_adding_push_hook(root: Path) -> None:
    """Keeps `add_missing_push_hook` from acting in this checkout, so that a removal lasts."""
    note_fired(root, "git", "settled")


def _is_installed_for_user(agent: str, root: Path) -> bool:
    try:
        return open_hook_file(agent, root, user=True).is_installed()
    except DeltaError:
        return False


def get_title(name: str) -> str:
    """One of `NAMES` as people write it."""
    return name if name == "git" else load_dialect(name).title


def shorten_path(path: Path, root: Path) -> str:
    """The path from the project's root, if it is inside the project."""
    return str(path.relative_to(root) if path.is_relative_to(root) else path)

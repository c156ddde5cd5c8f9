"""Finds the file that holds an agent's hooks, or would."""

from pathlib import Path
from typing import Protocol

from delta_core.hosts.hooks.dialects import DIALECTS, load_dialect
from delta_core.hosts.hooks.installing.agents import AGENTS
from delta_core.hosts.hooks.installing.opencode_plugin import OpencodePlugin
from delta_core.hosts.hooks.installing.pre_push import PrePushHook
from delta_core.hosts.hooks.installing.settings_file import SettingsFile

NAMES = (*DIALECTS, "git")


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


def get_title(name: str) -> str:
    return name if name == "git" else load_dialect(name).title


def shorten_path(path: Path, root: Path) -> str:
    """The path from the project's root, if it is inside the project."""
    return str(path.relative_to(root) if path.is_relative_to(root) else path)

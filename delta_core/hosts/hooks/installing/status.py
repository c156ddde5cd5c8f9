"""Whether an agent's hooks are installed, up to date and firing."""

import shutil
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from delta_core.base.delta_hooks import read_hook_setup
from delta_core.errors import DeltaError
from delta_core.hosts.hooks.dialects import load_dialect
from delta_core.hosts.hooks.installing.agents import AGENTS, PROGRAM
from delta_core.hosts.hooks.installing.edited_file import EditedFile
from delta_core.hosts.hooks.installing.hook_files import HookFile, open_hook_file, shorten_path
from delta_core.hosts.hooks.installing.pre_push import NoHookFolder
from delta_core.hosts.hooks.installing.reviewer import find_reviewer
from delta_core.hosts.hooks.session import read_last_fired


@dataclass
class Status:
    """The state of one agent's hooks in a project."""

    name: str
    last_fired: dict[str, float | None]
    """The Unix time for each moment that has a hook. None means never."""
    hook_files: list[HookFile] = field(default_factory=list)
    """The files that hold hooks. With none, a plugin or another file may still fire them."""
    faults: list[DeltaError] = field(default_factory=list)
    reviewer: str = ""
    """The model that reviews at a stop. It is empty for git, or if a fault says why not."""

    @property
    def has_fired(self) -> bool:
        """Whether any of the hooks has ever fired in this checkout."""
        return any(self.last_fired.values())

    def describe(self, root: Path) -> str:
        """Where the hooks are, when each last fired, and who reviews."""
        hooks = self._describe_hooks(root)
        return f"{hooks}\nReviewer: {self.reviewer}" if self.reviewer else hooks

    def _describe_hooks(self, root: Path) -> str:
        files = " and ".join(shorten_path(hook_file.path, root) for hook_file in self.hook_files)
        if not self.has_fired:
            return f"Installed in {files}" if files else "Not installed"
        moments = defaultdict(list)
        for moment, fired in self.last_fired.items():
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(fired)) if fired else "never"
            moments[when].append(moment)
        times = "; ".join(f"{when} ({', '.join(names)})" for when, names in moments.items())
        where = f"Installed in {files}" if files else "Not in its settings: removed, or a plugin"
        return f"{where}\nLast fired: {times}"

    def list_warnings(self) -> list[DeltaError]:
        """The faults, and a warning if the hooks have yet to fire: installing is not enabling."""
        if self.has_fired or not self.hook_files:
            return self.faults
        return [*self.faults, DeltaError("It has never fired here.", self.hook_files[0].next_step)]


def read_status(name: str, root: Path, *, user_only: bool = False) -> Status:
    """Looks for an agent's or git's hooks in the project's files, and in the user's."""
    moments = ["push"] if name == "git" else [hook.moment for hook in load_dialect(name).hooks]
    fired = read_last_fired(root, name)
    status = Status(name, {moment: fired.get(moment) for moment in moments})
    scopes = [True] if user_only else [False, True]
    for user in scopes:
        try:
            hook_file = open_hook_file(name, root, user=user)
            if not hook_file.is_installed():
                continue
            status.hook_files.append(hook_file)
            if not hook_file.is_current():
                remedy = f"Run `delta hooks install {name}{' --user' if user else ''}`."
                cause = f"Some of the hooks in {hook_file.path} are missing or outdated."
                status.faults.append(DeltaError(cause, remedy))
        except NoHookFolder:
            continue
        except DeltaError as error:
            status.faults.append(error)
    if name != "git" and (status.hook_files or status.has_fired):
        try:
            status.reviewer = find_reviewer(name, root)
        except DeltaError as error:
            status.faults.append(error)
        for file in _list_switches(name, root):
            cause = f"{file} switches the hooks off, so nothing is reviewed."
            status.faults.append(DeltaError(cause, "Take that setting out."))
        if status.hook_files and _lacks_push_hook(root):
            cause = "Git's pre-push hook is missing, so a push inside a script is not held."
            status.faults.append(DeltaError(cause, "Run `delta hooks install git`."))
    return status


def _list_switches(agent: str, root: Path) -> list[Path]:
    """The files of settings, the project's and the user's, that turn the agent's hooks off."""
    switches = []
    for folder in (root / AGENTS[agent].project_folder, AGENTS[agent].locate_user_folder()):
        for file in (folder / "settings.json", folder / "settings.local.json"):
            with suppress(DeltaError):
                if read_hook_setup(file.name, EditedFile(file).content.text).turns_hooks_off:
                    switches.append(file)
    return switches


def _lacks_push_hook(root: Path) -> bool:
    return (root / ".git").exists() and not read_status("git", root).hook_files


def find_path_fault() -> DeltaError | None:
    """Why installed hooks would do nothing. None means that they can find Delta."""
    if shutil.which(PROGRAM):
        return None
    return DeltaError(
        f"{PROGRAM} is not on PATH, so the hooks do nothing.",
        "Install Delta with `uv tool install` or `pipx install`, or add its folder to PATH.",
    )

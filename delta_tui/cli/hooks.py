"""`delta hooks`: installs Delta's hooks in other agents and in git, shows them or removes them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from delta_core.base.storage import project_root
from delta_core.base.text import escape_controls
from delta_core.errors import DeltaError, UsageError
from delta_core.hosts.hooks.installing import hook_files
from delta_core.hosts.hooks.installing.agents import AGENTS
from delta_core.hosts.hooks.installing.pre_push import NoHookFolder
from delta_core.hosts.hooks.installing.status import find_path_fault, read_status
from delta_tui.cli import flags
from delta_tui.cli.exits import report_error

_LABEL_WIDTH = 13


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=["install", "remove", "status"], help="what to do")
    add(
        "agent",
        nargs="?",
        choices=hook_files.NAMES,
        help="by default, `install` takes the agents that the project uses, and the others all",
    )
    add("--user", action="store_true", help="your own settings, which hold for every project")
    flags.add_work_dir(parser)


def main(arguments: Namespace) -> int:
    action = {"install": _install, "remove": _remove, "status": _show_status}[arguments.action]
    return action(arguments.agent, project_root(flags.read_work_dir(arguments)), arguments.user)


def _install(agent: str | None, root: Path, user: bool) -> int:
    def install(name: str) -> None:
        hook_file = hook_files.open_hook_file(name, root, user=user)
        done = "Installed in" if hook_file.install() else "Already installed in"
        _print_row(
            name, f"{done} {hook_files.shorten_path(hook_file.path, root)}", hook_file.next_step
        )

    names = [agent] if agent else _find_agents(root, user)
    if code := _do_each(names, install):
        return code
    print()
    if fault := find_path_fault():
        print(f"Warning: {fault}")
    if not (agent or user or read_status("git", root).hook_files):
        print("`delta hooks install git` also holds the pushes that scripts make.")
    print("`delta hooks status` shows whether the hooks fire.")
    return 0


def _find_agents(root: Path, user: bool) -> list[str]:
    """The agents that the project has files for, or else those on this machine."""
    used = [name for name, files in AGENTS.items() if not user and files.is_used_in(root)]
    if found := used or [name for name, files in AGENTS.items() if files.is_on_machine()]:
        return found
    raise UsageError(
        f"Found no agent {'' if user else 'in this project or '}on this machine.",
        f"Name one, as in `delta hooks install claude`: {', '.join(hook_files.NAMES)}.",
    )


def _remove(agent: str | None, root: Path, user: bool) -> int:
    removed = []

    def remove(name: str) -> None:
        try:
            hook_file = hook_files.open_hook_file(name, root, user=user)
        except NoHookFolder:
            return
        if hook_file.is_installed():
            hook_file.remove()
            removed.append(name)
            _print_row(name, f"Removed from {hook_files.shorten_path(hook_file.path, root)}")

    code = _do_each([agent] if agent else list(hook_files.NAMES), remove)
    if not (removed or code):
        where = "your own settings" if user else "this project. --user looks in your own settings"
        print(f"There are no hooks to remove in {where}.")
    return code


def _show_status(agent: str | None, root: Path, user: bool) -> int:
    statuses = [
        read_status(name, root, user_only=user) for name in ([agent] if agent else hook_files.NAMES)
    ]
    for status in statuses:
        _print_row(status.name, status.describe(root), *map(str, status.list_warnings()))
    if any(status.hook_files for status in statuses) and (fault := find_path_fault()):
        print(f"\nWarning: {fault}")
    return 0


def _do_each(names: list[str], act: Callable[[str], None]) -> int:
    """Goes on after an error, so that one broken file does not keep the others from their hooks."""
    code = 0
    for name in names:
        try:
            act(name)
        except DeltaError as error:
            code = report_error(error, "delta")
    return code


def _print_row(name: str, *lines: str) -> None:
    words = escape_controls("\n".join(filter(None, lines)))
    label = hook_files.get_title(name).ljust(_LABEL_WIDTH)
    print(label + words.replace("\n", "\n" + " " * _LABEL_WIDTH), flush=True)

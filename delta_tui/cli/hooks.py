"""`delta hooks`: installs Delta's hooks in other agents and in git, shows them or removes them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from delta_core.base.storage import project_root
from delta_core.base.text import escape_controls
from delta_core.errors import DeltaError, UsageError
from delta_core.hosts.hooks.installing import hook_files
from delta_core.hosts.hooks.installing.agents import AGENTS
from delta_core.hosts.hooks.installing.pre_push import NoHookFolder
from delta_core.hosts.hooks.installing.reviewer import NoKey, choose_reviewer, find_reviewer
from delta_core.hosts.hooks.installing.status import find_path_fault, read_status
from delta_core.hosts.hooks.reviewing_model import HOSTS, is_host_chosen
from delta_tui.cli import flags
from delta_tui.cli.exits import report_error
from delta_tui.cli.terminal import is_interactive

_LABEL_WIDTH = 13
_HOST_TERMS = "Reviews spend your plan for this agent, whose terms are yours to check."


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "action",
        choices=["install", "remove", "status"],
        help="add the hooks, take them out, or show where they are and when they fired",
    )
    add(
        "agent",
        nargs="?",
        choices=hook_files.NAMES,
        help="which agent (default: those that the project uses for install, and otherwise all)",
    )
    add(
        "--user",
        action="store_true",
        help="work on your own settings, which hold for every project",
    )
    add(
        "--reviewer",
        choices=["host", "key"],
        help="with install, who reviews: the agent's own model, which spends your plan (host), "
        "or the model in your settings (key)",
    )
    flags.add_work_dir(parser)


def main(arguments: Namespace) -> int:
    """Install or remove the hooks, or show their status."""
    root = project_root(flags.read_work_dir(arguments))
    if arguments.action == "install":
        return _install(arguments.agent, root, arguments.user, arguments.reviewer)
    if arguments.reviewer:
        raise UsageError("--reviewer goes with `delta hooks install`.")
    action = _remove if arguments.action == "remove" else _show_status
    return action(arguments.agent, root, arguments.user)


def _install(agent: str | None, root: Path, user: bool, reviewer: str | None) -> int:
    names = [agent] if agent else _find_agents(root, user)
    if reviewer == "host" and (others := [name for name in names if name not in HOSTS]):
        raise UsageError(
            f"{hook_files.get_title(others[0])} cannot supply a reviewer.",
            f"Use --reviewer host with one of: {', '.join(HOSTS)}.",
        )
    installed = []

    def install(name: str) -> None:
        _install_file(name, root, user)
        if name != "git":
            installed.append(name)
            _set_up_reviewer(name, root, reviewer)

    code = _do_each(names, install)
    if installed:
        code = _do_each(["git"], lambda _: _add_push_hook(root, user)) or code
    if code:
        return code
    print()
    if fault := find_path_fault():
        print(f"Warning: {fault}")
    print("`delta hooks status` shows whether the hooks fire.")
    return 0


def _install_file(name: str, root: Path, user: bool) -> None:
    hook_file = hook_files.open_hook_file(name, root, user=user)
    done = "Installed in" if hook_file.install() else "Already installed in"
    _print_row(name, f"{done} {hook_files.shorten_path(hook_file.path, root)}", hook_file.next_step)


def _add_push_hook(root: Path, user: bool) -> None:
    """Adds git's hook, which holds the pushes that an agent's hooks can't see."""
    if user:
        with suppress(NoHookFolder):
            _install_file("git", root, user=True)
            return
    try:
        _install_file("git", root, user=False)
    except NoHookFolder as error:
        _print_row("git", f"Not installed, so a push inside a script is not held. {error}")
    if user:
        _print_more("Run `delta hooks install git` in each of your other repositories.")


def _set_up_reviewer(agent: str, root: Path, reviewer: str | None) -> None:
    """Saves the choice of reviewer, and says who will review, or why nobody can."""
    if agent in HOSTS and (reviewer or is_host_chosen(agent)):
        choose_reviewer(agent, host=reviewer != "key")
    try:
        model = find_reviewer(agent, root)
    except DeltaError as error:
        can_offer = isinstance(error, NoKey) and agent in HOSTS and not reviewer
        if can_offer and is_interactive() and _offer_host(agent):
            _set_up_reviewer(agent, root, "host")
        else:
            _print_more(f"Warning: {error}")
        return
    _print_more(f"Reviewer: {model}")
    if is_host_chosen(agent):
        _print_more(_HOST_TERMS)


def _offer_host(agent: str) -> bool:
    """Asks who should review. True means the agent's own model."""
    _print_more(
        "Delta needs a model to review with, and has found no key for one.",
        "1. I will give Delta a key of its own.",
        f"2. Let {hook_files.get_title(agent)}'s own model review. {_HOST_TERMS}",
    )
    with suppress(EOFError):
        return input(" " * _LABEL_WIDTH + "Choose 1 or 2 [1]: ").strip() == "2"
    return False


def _find_agents(root: Path, user: bool) -> list[str]:
    """Return the agents that the project has files for, or else those on this machine."""
    used = [name for name, files in AGENTS.items() if not user and files.is_used_in(root)]
    if found := used or [name for name, files in AGENTS.items() if files.is_on_machine()]:
        return found
    where = "on this machine" if user else "in this project or on this machine"
    raise UsageError(
        f"Found no agent {where}.",
        f"Name one, as in `delta hooks install claude`: {', '.join(hook_files.NAMES)}.",
    )


def _remove(agent: str | None, root: Path, user: bool) -> int:
    removed = []
    if agent == "git":
        hook_files.stop_adding_push_hook(root)

    def remove(name: str, user: bool = user) -> None:
        try:
            hook_file = hook_files.open_hook_file(name, root, user=user)
        except NoHookFolder:
            return
        if hook_file.is_installed():
            hook_file.remove()
            removed.append(name)
            _print_row(name, f"Removed from {hook_files.shorten_path(hook_file.path, root)}")
        if user and name in HOSTS:
            was_chosen = is_host_chosen(name)
            choose_reviewer(name, host=False)
            if was_chosen:
                removed.append(name)
                _print_row(name, "Its own model no longer reviews, in any project.")
        elif name in removed and name in HOSTS and is_host_chosen(name):
            _print_more(
                "Your choice of --reviewer host stays, for your other projects.",
                f"`delta hooks remove {name} --user` takes that out too.",
            )

    names = [agent] if agent else list(hook_files.NAMES)
    code = _do_each(names, remove)
    # Git's hook came with the first agent's hooks, so it goes with the last one's.
    removed_agents = set(removed) - {"git"}
    if removed_agents and not any(read_status(name, root).hook_files for name in AGENTS):
        code = _do_each(["git"], lambda name: remove(name, user=False)) or code
    if not (removed or code):
        where = "your own settings" if user else "this project. --user looks in your own settings"
        print(f"There are no hooks to remove in {where}.")
    return code


def _show_status(agent: str | None, root: Path, user: bool) -> int:
    names = [agent] if agent else hook_files.NAMES
    statuses = [read_status(name, root, user_only=user) for name in names]
    for status in statuses:
        _print_row(status.name, status.describe(root), *map(str, status.list_warnings()))
    if any(status.hook_files for status in statuses) and (fault := find_path_fault()):
        print(f"\nWarning: {fault}")
    return 0


def _do_each(names: list[str], act: Callable[[str], None]) -> int:
    """Call `act` for each name, and return the exit code. One broken file stops no other."""
    code = 0
    for name in names:
        try:
            act(name)
        except DeltaError as error:
            code = report_error(error, "delta")
    return code


def _print_row(name: str, *lines: str) -> None:
    _print_more(*lines, label=hook_files.get_title(name))


def _print_more(*lines: str, label: str = "") -> None:
    """Prints lines in the column beside the agents' names."""
    words = escape_controls("\n".join(filter(None, lines)))
    print(label.ljust(_LABEL_WIDTH) + words.replace("\n", "\n" + " " * _LABEL_WIDTH), flush=True)

"""The user's choice to have a hooked agent's own program supply the reviewing model."""

from pathlib import Path

from delta_core.hosts.hooks.claude_mod import MOD_MODEL
from delta_core.settings import Options, config

HOSTS = ("claude", "codex", "copilot")
"""The agents that can supply a model."""


def is_host_chosen(agent: str) -> bool:
    """Only the user's own settings count, since the choice spends that user's plan."""
    return agent in config.load_user_settings().host_reviewers


def choose_options(agent: str, root: Path) -> Options:
    """The options with which this agent's hooks work in the project at `root`."""
    if not is_host_chosen(agent):
        return Options(work_dir=root)
    if agent == "claude":
        return Options(work_dir=root, model=MOD_MODEL)
    return Options(work_dir=root, provider=agent)

"""Sets up the reviewer for an agent's hooks, and says what a stop would find."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from delta_core.base.environment import OWN_KEY_VARIABLE
from delta_core.base.providers import split_model_name
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.storage import config_file
from delta_core.errors import DeltaError, UsageError
from delta_core.hosts.hooks.claude_mod import MOD_IS_OFF, MOD_MODEL
from delta_core.hosts.hooks.installing.agents import AGENTS
from delta_core.hosts.hooks.installing.edited_file import EditedFile, report_edit_errors
from delta_core.hosts.hooks.open_session import HOW_TO_TRUST
from delta_core.hosts.hooks.reviewing_model import HOSTS, choose_options
from delta_core.hosts.hooks.session import read_last_fired
from delta_core.model.access import (
    COPILOT_PROVIDER,
    UNDER_COPILOT,
    find_missing_access,
    refuse_github,
)
from delta_core.model.meter import require_prices
from delta_core.review.project import bind_settings, load_rulebook
from delta_core.settings import config

_CHOICE_LINE = re.compile(r"(?m)^host_reviewers:[^\r\n]*(\r?\n|\Z)")
_UNREVIEWED = "There is no reviewer, so each change stays unreviewed and its push is held."
_MOD_DESCRIPTION = "Has Claude Code's model answer Delta's review of this conversation's work."


class NoKey(DeltaError):
    """The hooks would find no credentials for the reviewer in the settings."""


def find_reviewer(agent: str, root: Path) -> str:
    """The model that reviews at this agent's stops. It contacts nothing.

    Raises the error that keeps it from reviewing.
    """
    if not config.is_trusted(root):
        raise DeltaError(
            f"{_UNREVIEWED} This project's {PROJECT_FILE} is not trusted.",
            HOW_TO_TRUST,
        )
    options = choose_options(agent, root)
    settings = config.load_settings(root, options)
    bind_settings(load_rulebook(options), settings, root)
    model = settings.models.reviewer
    require_prices([model], settings.prices, settings.max_cost)
    if model == MOD_MODEL:
        _require_mod(root)
        return model
    provider, _ = split_model_name(model)
    if provider.name == agent == "copilot" and os.environ.get(COPILOT_PROVIDER):
        refusal = refuse_github()
        raise DeltaError(f"{_UNREVIEWED} {refusal.cause}", str(refusal.steps[0]))
    with _imitate_hooks(agent):
        missing = find_missing_access(model)
    if not missing:
        return model
    remedy = str(missing.steps[0])
    if provider.is_program:
        raise DeltaError(f"{_UNREVIEWED} {missing.cause}", remedy)
    cause = missing.cause
    withheld = [name for name in AGENTS[agent].withheld if os.environ.get(name)]
    if withheld and not os.environ.get(OWN_KEY_VARIABLE):
        cause = (
            f"The agent keeps {', '.join(withheld)} from hooks. {OWN_KEY_VARIABLE} reaches them."
        )
    if agent in HOSTS:
        remedy += (
            f"\nOr let the agent's own model review: `delta hooks install {agent} --reviewer host`."
        )
    raise NoKey(f"{_UNREVIEWED} {cause}", remedy)


def choose_reviewer(agent: str, *, host: bool) -> None:
    """Saves whether the agent's own program supplies the model, and sets that up or removes it."""
    chosen = set(config.load_user_settings().host_reviewers) - {agent}
    _save_choice(sorted({*chosen, agent} if host else chosen))
    if agent != "claude":
        return
    if host:
        for name, text in _make_mod_files().items():
            EditedFile(_locate_mod() / name).save(text)
    elif _locate_mod().exists():
        with report_edit_errors(_locate_mod()):
            shutil.rmtree(_locate_mod())


def _save_choice(agents: list[str]) -> None:
    """Rewrites one line of the user's settings, and leaves the rest of their text as it is."""
    expected = config.load_user_settings().model_dump()
    if sorted(expected["host_reviewers"]) == agents:
        return
    expected["host_reviewers"] = agents
    file, line = EditedFile(config_file()), f"host_reviewers: [{', '.join(agents)}]"
    text = _CHOICE_LINE.sub("", file.content.raw)
    if agents:
        if text and not text.endswith("\n"):
            text += file.content.line_end
        text += line + file.content.line_end
    refusal = file.make_refusal("Delta cannot edit it safely", f"Set `{line}` there yourself.")
    try:
        edited = config.parse_settings(text, str(file.path))
    except UsageError as error:
        raise refusal from error
    if edited.model_dump() != expected:
        raise refusal
    file.save(text)


def _locate_mod() -> Path:
    """Claude Code loads a plugin in this place by itself, for this user alone."""
    return AGENTS["claude"].locate_user_folder() / "skills" / "delta-reviewer"


def _make_mod_files() -> dict[str, str]:
    manifest = {"name": "delta-reviewer", "description": _MOD_DESCRIPTION, "license": "MIT"}
    source = files(__package__).joinpath("claude_mod.js").read_text(encoding="utf-8")
    return {
        ".claude-plugin/plugin.json": json.dumps(manifest, indent=2) + "\n",
        "hooks/hooks.json": json.dumps({"modules": ["./register.js"]}, indent=2) + "\n",
        "hooks/register.js": source,
    }


def _require_mod(root: Path) -> None:
    """Raises an error unless the mod is up to date, and did not miss the latest stop."""
    for name, text in _make_mod_files().items():
        if EditedFile(_locate_mod() / name).content.text != text:
            raise DeltaError(
                f"Delta's mod in {_locate_mod()} is missing or outdated, so reviews may fail.",
                "Run `delta hooks install claude --reviewer host`.",
            )
    fired = read_last_fired(root, "claude")
    installed = (_locate_mod() / "hooks/register.js").stat().st_mtime
    if fired.get("stop", 0) > max(installed, fired.get("mod", 0)):
        raise DeltaError(*MOD_IS_OFF)


@contextmanager
def _imitate_hooks(agent: str) -> Iterator[None]:
    """Within the block, the environment is the one that the agent gives its hooks."""
    before = dict(os.environ)
    for name in AGENTS[agent].withheld:
        os.environ.pop(name, None)
    if agent == "copilot":
        os.environ[UNDER_COPILOT] = "1"
    try:
        yield
    finally:
        os.environ.pop(UNDER_COPILOT, None)
        os.environ.update(before)

"""Where each agent keeps its hooks, how it spells them, and what makes it run them."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from delta_core.changes.gaps import NOTE_MISSED_HOOK
from delta_core.hosts.hooks.dialect import Hook

PROGRAM = "delta-agent"
"""Hooks call Delta by this name, because `delta` may be the git pager."""

NOTE_FAILURE = f" || sh -c '{NOTE_MISSED_HOOK}' 2>/dev/null"
"""The part of a hook's command that runs if Delta does not. The agent's shell may not be POSIX."""

Entry = dict[str, Any]
"""One item in the list of an event's hooks."""


def make_command(agent: str) -> str:
    """A shell command that succeeds in silence where Delta is missing or too old to have hooks.

    Agents take a failure as a block, and teammates get this command with the project. In a
    checkout where Delta has worked before, it leaves a mark, so that the turn is reviewed later.
    """
    return f"{PROGRAM} hook {agent} 2>/dev/null{NOTE_FAILURE} || true"


def _match_tools(hook: Hook) -> Entry:
    return {"matcher": hook.matcher} if hook.matcher else {}


def _make_group(hook: Hook, command: str) -> Entry:
    handler = {"type": "command", "command": command, "timeout": hook.timeout}
    if hook.moment == "stop":
        handler["statusMessage"] = "Delta is reviewing"
    return {**_match_tools(hook), "hooks": [handler]}


def _make_codex_group(hook: Hook, command: str) -> Entry:
    group = _make_group(hook, command)
    if hook.moment == "end":
        # Codex allows no more, and warns at every start about a hook that asks for more.
        group["hooks"][0]["timeout"] = 3
    return group


def _make_gemini_group(hook: Hook, command: str) -> Entry:
    milliseconds = hook.timeout * 1000
    handler = {"name": "Delta", "type": "command", "command": command, "timeout": milliseconds}
    return {**_match_tools(hook), "hooks": [handler]}


def _make_cursor_entry(hook: Hook, command: str) -> Entry:
    # Delta counts the rounds itself, so Cursor's limit of five is lifted.
    limit = {"loop_limit": None} if hook.moment == "stop" else {}
    return {"command": command, "timeout": hook.timeout, **_match_tools(hook), **limit}


def _make_copilot_entry(hook: Hook, command: str) -> Entry:
    return {"type": "command", "bash": command, "timeoutSec": hook.timeout, **_match_tools(hook)}


@dataclass(frozen=True)
class AgentFiles:
    """What installing needs to know about one agent, beside its dialect."""

    project_folder: str
    locate_user_folder: Callable[[], Path]
    file: str
    """The file for Delta's hooks, in either folder."""
    signs: tuple[str, ...]
    """A project that has one of these uses the agent."""
    program: str
    make_entry: Callable[[Hook, str], Entry] | None
    """None means that the agent takes a plugin, and no commands."""
    next_step: str
    versioned: bool = False
    """The file must say `"version": 1`."""
    allows_comments: bool = False
    withheld: tuple[str, ...] = ()
    """The variables that the agent does not pass on to hooks."""
    locate_scratch_folder: Callable[[], Path] | None = None

    def list_own_folders(self) -> list[Path]:
        """Where the agent keeps files that are no part of its work."""
        scratch = [self.locate_scratch_folder()] if self.locate_scratch_folder else []
        return [self.locate_user_folder(), *scratch]

    def locate(self, root: Path | None) -> Path:
        """The file for the project at `root`. None means the user's, for all projects."""
        return (root / self.project_folder if root else self.locate_user_folder()) / self.file

    def is_used_in(self, root: Path) -> bool:
        """Whether the project at `root` has files of this agent's."""
        return any((root / sign).exists() for sign in self.signs)

    def is_on_machine(self) -> bool:
        """Whether the agent's program or its user's folder is there."""
        return bool(shutil.which(self.program)) or self.locate_user_folder().is_dir()


def _locate_home(variable: str, usual: str) -> Path:
    """The folder that an environment variable names, or else `usual` in the home folder."""
    return Path(os.environ.get(variable) or Path.home() / usual).absolute()


def _locate_claude_scratch() -> Path:
    temporary = os.environ.get("CLAUDE_CODE_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    return Path(temporary, f"claude-{os.getuid()}")


AGENTS = {
    "claude": AgentFiles(
        project_folder=".claude",
        locate_user_folder=lambda: _locate_home("CLAUDE_CONFIG_DIR", ".claude"),
        file="settings.json",
        signs=(".claude", "CLAUDE.md", "CLAUDE.local.md"),
        program="claude",
        make_entry=_make_group,
        next_step="Trust the folder when Claude Code asks. Its /hooks lists the hooks.",
        locate_scratch_folder=_locate_claude_scratch,
    ),
    "codex": AgentFiles(
        project_folder=".codex",
        locate_user_folder=lambda: _locate_home("CODEX_HOME", ".codex"),
        file="hooks.json",
        signs=(".codex",),
        program="codex",
        make_entry=_make_codex_group,
        next_step="Start `codex`, and trust the folder and the new hooks (/hooks). "
        "Until then, `codex exec` skips them without a word.",
    ),
    "gemini": AgentFiles(
        project_folder=".gemini",
        locate_user_folder=lambda: _locate_home("GEMINI_CLI_HOME", "") / ".gemini",
        file="settings.json",
        signs=(".gemini", "GEMINI.md"),
        program="gemini",
        make_entry=_make_gemini_group,
        next_step="Restart `gemini`, and trust the folder. In scripts, set "
        "GEMINI_CLI_TRUST_WORKSPACE=true, since --skip-trust skips a project's hooks. "
        "Gemini switches git's own hooks off, so a push inside a script is not held.",
        allows_comments=True,
    ),
    "cursor": AgentFiles(
        project_folder=".cursor",
        locate_user_folder=lambda: Path.home() / ".cursor",
        file="hooks.json",
        signs=(".cursor", ".cursorrules"),
        program="cursor-agent",
        make_entry=_make_cursor_entry,
        next_step="Trust the workspace in Cursor. `agent -p` may skip the hook that reviews.",
        versioned=True,
        allows_comments=True,
    ),
    "copilot": AgentFiles(
        project_folder=".github",
        locate_user_folder=lambda: _locate_home("COPILOT_HOME", ".copilot"),
        file="hooks/delta.json",
        signs=(
            ".github/copilot-instructions.md",
            ".github/copilot",
            ".github/instructions",
            ".github/hooks",
        ),
        program="copilot",
        make_entry=_make_copilot_entry,
        next_step="Restart `copilot`, and trust the folder. With -p in a folder that is not "
        "trusted, set GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true.",
        withheld=("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        versioned=True,
    ),
    "opencode": AgentFiles(
        project_folder=".opencode",
        locate_user_folder=lambda: _locate_home("XDG_CONFIG_HOME", ".config") / "opencode",
        file="plugins/delta.js",
        signs=(".opencode", "opencode.json", "opencode.jsonc"),
        program="opencode",
        make_entry=None,
        next_step="Restart `opencode`. It loads no plugins with --pure.",
    ),
}

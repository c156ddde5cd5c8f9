"""The table of agents. Each is a module here with a `DIALECT`, imported only when it is used."""

# A hook's own process needs only the names, and the agent waits for whatever it imports.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from delta_core.hosts.hooks.dialect import Dialect, Payload

DIALECTS = ("claude", "codex", "gemini", "cursor", "copilot", "opencode")

# Other agents run the hooks in Claude Code's files too. Each sends a field that Claude Code lacks.
_CALLERS_OF_CLAUDE_HOOKS = {
    "cursor_version": "cursor",
    "turn_id": "codex",
    "timestamp": "copilot",
}


def load_dialect(name: str) -> "Dialect":
    from importlib import import_module

    dialect: Dialect = import_module(f"{__name__}.{name}").DIALECT
    return dialect


def identify_caller(name: str, payload: "Payload") -> str:
    """The agent that really sent `payload` to the hook that was installed for agent `name`."""
    callers = _CALLERS_OF_CLAUDE_HOOKS if name == "claude" else {}
    return next((caller for field, caller in callers.items() if field in payload), name)

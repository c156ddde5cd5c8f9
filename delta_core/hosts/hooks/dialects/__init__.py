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
    """The dialect of one of `DIALECTS`."""
    from importlib import import_module

    dialect: Dialect = import_module(f"{__name__}.{name}").DIALECT
    return dialect


def find_dialect(name: str, payload: "Payload") -> "Dialect":
    """The dialect of the agent that really sent `payload` to the hook of agent `name`."""
    if name != "claude":
        return load_dialect(name)
    for field, caller in _CALLERS_OF_CLAUDE_HOOKS.items():
        if field in payload:
            return load_dialect(caller)
    from delta_core.hosts.hooks.dialects import claude

    return claude.RECENT_DIALECT if "prompt_id" in payload else claude.DIALECT

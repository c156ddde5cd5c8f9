"""Codex's hooks."""

from delta_core.hosts.hooks.dialect import (
    Dialect,
    Hook,
    HookEvent,
    Payload,
    ToolCall,
    get_exit_code,
    get_object,
    get_text,
    list_patched_files,
)
from delta_core.hosts.hooks.dialects import claude

_HOOKS = (
    Hook("UserPromptSubmit", "prompt"),
    Hook("PreToolUse", "before", "Bash|apply_patch|mcp__.*"),
    Hook("PostToolUse", "after", "Bash|apply_patch|mcp__.*|update_plan"),
    Hook("SessionStart", "compact", "compact"),
    Hook("Stop", "stop"),
    Hook("SessionEnd", "end"),
)


def _read(payload: Payload) -> HookEvent | None:
    tool, arguments = get_text(payload, "tool_name"), get_object(payload, "tool_input")
    given, call = get_text(arguments, "command"), ToolCall(tool=tool, arguments=arguments)
    if tool == "apply_patch":
        call = ToolCall(paths=list_patched_files(given))
    elif tool == "Bash":
        # A result that is text is the command's own output, so an exit code in it proves nothing.
        result = payload.get("tool_response")
        fields = result if isinstance(result, dict) else {"output": result}
        output = get_text(fields, "output", "stdout")
        call = ToolCall(given, output=output, exit_code=get_exit_code(fields))
    return claude.read_event(payload, _HOOKS, call)


DIALECT = Dialect(
    "codex", "Codex", _HOOKS, _read, claude.write, ("agents",), hears_after_compacting=True
)

"""Cursor's hooks, also as it sends them to those in Claude Code's files."""

from typing import Any

from delta_core.hosts.hooks.dialect import (
    Answer,
    Dialect,
    Hook,
    HookEvent,
    Moment,
    Payload,
    ToolCall,
    drop_empty,
    find_moment,
    get_exit_code,
    get_object,
    get_text,
)
from delta_core.hosts.hooks.dialects import claude

_HOOKS = (
    Hook("sessionStart", "start"),
    Hook("beforeSubmitPrompt", "prompt"),
    Hook("beforeShellExecution", "before"),
    Hook("beforeMCPExecution", "before"),
    Hook("postToolUse", "after", "Shell|Write"),
    Hook("afterFileEdit", "after"),
    Hook("stop", "stop"),
    Hook("sessionEnd", "end"),
)
_ALL_EVENTS = (*_HOOKS, Hook("preToolUse", "before"), *claude.HOOKS)


def _read(payload: Payload) -> HookEvent | None:
    if not (moment := find_moment(_ALL_EVENTS, get_text(payload, "hook_event_name"))):
        return None
    # The user's own hooks run in ~/.cursor, so only the payload says where the project is.
    roots = payload.get("workspace_roots")
    root = str(roots[0]) if roots and isinstance(roots, list) else get_text(payload, "cwd")
    return HookEvent(
        moment,
        get_text(payload, "conversation_id", "session_id"),
        root,
        get_text(payload, "prompt"),
        _read_call(payload),
        continued=bool(payload.get("loop_count")),
        aborted=payload.get("status") in ("aborted", "error"),
    )


def _read_call(payload: Payload) -> ToolCall:
    """Leaves out the call's id, which `beforeShellExecution` does not give."""
    tool, given = get_text(payload, "tool_name"), get_object(payload, "tool_input") or payload
    if tool in ("", "Write", "Edit") and (path := get_text(given, "file_path")):
        return ToolCall(paths=(path,), arguments=given)
    if tool not in ("", "Shell", "Bash"):
        server = " ".join(get_text(payload, key) for key in ("mcp_server_name", "url", "command"))
        return ToolCall(tool=tool, arguments=get_object(payload, "tool_input"), server=server)
    result = get_object(payload, "tool_output")
    return ToolCall(
        get_text(given, "command"),
        cwd=get_text(given, "working_directory") or get_text(payload, "cwd"),
        output=get_text(result or payload, "stdout", "output", "tool_output"),
        exit_code=get_exit_code(result),
    )


def _write(moment: Moment, answer: Answer) -> list[dict[str, Any]]:
    if answer.objection and moment == "stop":
        return drop_empty(followup_message=answer.objection)
    return drop_empty(
        **{"continue": moment == "prompt" and bool(answer.message)},
        permission=answer.objection and "deny",
        agent_message=answer.objection,
        additional_context=moment in ("start", "after") and answer.context,
        user_message=answer.message,
    )


DIALECT = Dialect(
    "cursor", "Cursor", _HOOKS, _read, _write, ("cursor", "agents"), context_moment="start"
)

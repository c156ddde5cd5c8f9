"""Copilot CLI's hooks, also as it sends them to those in Claude Code's files."""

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
    list_patched_files,
)
from delta_core.hosts.hooks.dialects import claude

_HOOKS = (
    Hook("userPromptSubmitted", "prompt"),
    Hook("preToolUse", "before"),
    Hook("postToolUse", "after"),
    Hook("preCompact", "compact"),
    Hook("agentStop", "stop"),
    Hook("sessionEnd", "end"),
)
# Copilot's own payloads do not name their event. The first of these fields that one has tells it.
_MOMENT_BY_FIELD: dict[str, Moment | None] = {
    "toolResult": "after",
    "toolName": "before",
    "prompt": "prompt",
    "trigger": "compact",
    "agentName": None,  # A subagent stopped.
    "source": None,  # A session started.
    "reason": "end",
    "error": None,
}
_EXIT_CODE = r"exit code (\d{1,3})>\s*\Z"


def _read(payload: Payload) -> HookEvent | None:
    if not (moment := _read_moment(payload)):
        return None
    # A subagent has a session of its own, but its work is its parent's.
    own_id, text = get_text(payload, "sessionId", "session_id"), get_text(payload, "prompt")
    parent_id = get_text(payload, "parentAgentId", "parent_agent_id")
    return HookEvent(
        moment,
        parent_id or own_id,
        get_text(payload, "cwd"),
        text,
        _read_call(payload),
        continued=bool(payload.get("stop_hook_active")),
        subagent=own_id if parent_id else "",
        is_notification=text.startswith("<system_notification>"),
    )


def _read_moment(payload: Payload) -> Moment | None:
    if name := get_text(payload, "hook_event_name"):
        return find_moment((*_HOOKS, *claude.HOOKS), name)
    for field, moment in _MOMENT_BY_FIELD.items():
        if field in payload:
            return moment
    return "stop"


def _read_call(payload: Payload) -> ToolCall:
    name = get_text(payload, "toolName", "tool_name")
    tool, given = name.lower(), get_object(payload, "toolArgs", "tool_input")
    result = get_object(payload, "toolResult", "tool_result")
    failed = get_text(result, "resultType", "result_type") in ("failure", "denied")
    if tool in ("edit", "create", "write") and (path := get_text(given, "path", "file_path")):
        return ToolCall(paths=(path,), failed=failed, arguments=given)
    if tool in ("apply_patch", "edit"):
        patch = get_text(given, "input", "patch") or get_text(payload, "toolArgs", "tool_input")
        return ToolCall(paths=list_patched_files(patch), failed=failed)
    if tool != "bash":
        return ToolCall(tool=name, arguments=given, failed=failed)
    output = get_text(result, "textResultForLlm", "text_result_for_llm")
    code = get_exit_code(result, output, _EXIT_CODE)
    return ToolCall(get_text(given, "command"), output=output, exit_code=code, failed=failed)


def _write(moment: Moment, answer: Answer) -> list[dict[str, Any]]:
    """A message is a line of its own before the answer, so an objection goes without one."""
    if answer.objection and moment == "stop":
        return drop_empty(decision="block", reason=answer.objection)
    if answer.objection:
        return drop_empty(permissionDecision="deny", permissionDecisionReason=answer.objection)
    progress = drop_empty(type="progress", message=answer.message) if answer.message else []
    return progress + drop_empty(additionalContext=answer.context)


DIALECT = Dialect(
    "copilot", "Copilot CLI", _HOOKS, _read, _write, ("copilot", "agents"), max_blocks=8
)

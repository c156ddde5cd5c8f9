"""Claude Code's hooks, whose shapes Codex shares."""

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
    list_objects,
)

_EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_PROMPTING_TOOLS = ("CronCreate", "ScheduleWakeup", "SendMessage", "RemoteTrigger")
_TASK_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate")
_TOOLS = "|".join(("Bash", *_EDIT_TOOLS, "mcp__.*"))
HOOKS = (
    Hook("UserPromptSubmit", "prompt"),
    Hook("PreToolUse", "before", "|".join((_TOOLS, *_PROMPTING_TOOLS))),
    Hook("PostToolUse", "after", "|".join((_TOOLS, *_TASK_TOOLS))),
    Hook("PostToolUseFailure", "after", _TOOLS),
    Hook("SessionStart", "compact", "compact"),
    Hook("Stop", "stop"),
    Hook("SessionEnd", "end"),
)
_CONTEXT_EVENTS = {
    "prompt": "UserPromptSubmit",
    "after": "PostToolUse",
    "compact": "SessionStart",
    "stop": "Stop",
}


def read_event(payload: Payload, hooks: tuple[Hook, ...], call: ToolCall) -> HookEvent | None:
    """Reads the fields that Claude Code, Codex and Gemini CLI spell alike."""
    if not (moment := find_moment(hooks, get_text(payload, "hook_event_name"))):
        return None
    text_keys = ("last_assistant_message", "prompt_response") if moment == "stop" else ("prompt",)
    text, tasks = get_text(payload, *text_keys), list_objects(payload, "background_tasks")
    running = [task.get("type") for task in tasks if task.get("status") == "running"]
    return HookEvent(
        moment,
        get_text(payload, "session_id"),
        get_text(payload, "cwd"),
        text,
        call._replace(id=get_text(payload, "tool_use_id")),
        continued=bool(payload.get("stop_hook_active")),
        has_jobs=bool(payload.get("background_tasks")),
        awaits_subagents="subagent" in running,
        scheduled=tuple(get_text(job, "prompt") for job in list_objects(payload, "session_crons")),
        prompt_id=get_text(payload, "prompt_id"),
        subagent=get_text(payload, "agent_id"),
        is_notification=text.startswith("<task-notification>"),
    )


def _read_call(payload: Payload) -> ToolCall:
    tool, given = get_text(payload, "tool_name"), get_object(payload, "tool_input")
    result, error = get_object(payload, "tool_response"), get_text(payload, "error")
    if tool in _EDIT_TOOLS and (path := get_text(given, "file_path", "notebook_path")):
        return ToolCall(paths=(path,), failed=bool(error), arguments=given)
    if tool != "Bash":
        return ToolCall(tool=tool, arguments=given, result=result, failed=bool(error))
    code = get_exit_code(result, error, r"\A(?:Error: )?Exit code (\d{1,3})")
    # A command that fails has an event of its own, so any other that ran to its end succeeded.
    unfinished = ("interrupted", "backgroundTaskId", "returnCodeInterpretation")
    has_ended = result and not (any(map(result.get, unfinished)) or given.get("run_in_background"))
    if code is None and has_ended:
        code = 0
    streams = [get_text(result, "stdout"), get_text(result, "stderr"), error]
    output = "\n".join(filter(None, streams))
    return ToolCall(get_text(given, "command"), output=output, exit_code=code, failed=bool(error))


def write(moment: Moment, answer: Answer) -> list[dict[str, Any]]:
    """The objects to print. They use no key that the event lacks, or Codex would drop them."""
    if moment == "stop" and answer.objection:
        return drop_empty(decision="block", reason=answer.objection, systemMessage=answer.message)
    specific = {}
    if answer.objection:
        specific = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": answer.objection,
        }
    elif answer.context:
        specific = {"hookEventName": _CONTEXT_EVENTS[moment], "additionalContext": answer.context}
    return drop_empty(hookSpecificOutput=specific, systemMessage=answer.message)


def _write_as_feedback(moment: Moment, answer: Answer) -> list[dict[str, Any]]:
    """Blocks a stop with context, which is not shown as a fault, and reaches the model once."""
    if moment == "stop":
        answer = Answer(context=answer.objection, message=answer.message)
    return write(moment, answer)


def _read(payload: Payload) -> HookEvent | None:
    return read_event(payload, HOOKS, _read_call(payload))


DIALECT = Dialect(
    "claude",
    "Claude Code",
    HOOKS,
    _read,
    write,
    ("claude",),
    max_blocks=8,
    hears_after_compacting=True,
)
RECENT_DIALECT = DIALECT._replace(
    write=_write_as_feedback, max_blocks=None, fallback_rules="AGENTS.md"
)
"""For the versions that send a `prompt_id`. They limit only blocks with no tool call between."""

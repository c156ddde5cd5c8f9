"""Gemini CLI's hooks."""

import re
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
    get_exit_code,
    get_object,
    get_text,
)
from delta_core.hosts.hooks.dialects import claude

_TOOLS = "run_shell_command|write_file|replace|mcp_.*"
_HOOKS = (
    Hook("BeforeAgent", "prompt"),
    Hook("BeforeTool", "before", _TOOLS),
    Hook("AfterTool", "after", f"{_TOOLS}|write_todos"),
    Hook("AfterAgent", "stop"),
    Hook("SessionEnd", "end"),
)
# Gemini adds these lines after the output of a command that has ended. It leaves out a code of 0.
_ENDING = re.compile(
    r"(?:\nExit Code: (?P<code>\d{1,3}))?(?P<signal>\nSignal: .*)?(?:\nBackground PIDs: .*)?"
    r"\nProcess Group PGID: \d+\s*(?:</untrusted_context>\s*)?\Z"
)
_MOST_ENDING = 2_000


def _read(payload: Payload) -> HookEvent | None:
    tool, given = get_text(payload, "tool_name"), get_object(payload, "tool_input")
    result = get_object(payload, "tool_response")
    server = get_text(get_object(payload, "mcp_context"), "url", "server_name")
    call = ToolCall(tool=tool, arguments=given, server=server)
    if tool == "run_shell_command":
        output = get_text(result, "llmContent")
        call = ToolCall(
            get_text(given, "command"),
            cwd=get_text(given, "dir_path"),
            output=output,
            exit_code=_read_exit_code(result, output),
        )
    elif tool in ("write_file", "replace") and (path := get_text(given, "file_path")):
        call = ToolCall(paths=(path,), arguments=given)
    return claude.read_event(payload, _HOOKS, call._replace(failed=bool(result.get("error"))))


def _read_exit_code(result: Payload, output: str) -> int | None:
    """None means that the command was killed, or went on in the background."""
    ending = _ENDING.search(output[-_MOST_ENDING:])
    if ending and ending["code"]:
        return int(ending["code"])
    succeeded = ending and not (ending["signal"] or result.get("error"))
    return 0 if succeeded else get_exit_code(result)


def _write(moment: Moment, answer: Answer) -> list[dict[str, Any]]:
    event = "AfterTool" if moment == "after" else "BeforeAgent"
    context = {"hookEventName": event, "additionalContext": answer.context}
    return drop_empty(
        decision=answer.objection and ("block" if moment == "stop" else "deny"),
        reason=answer.objection,
        hookSpecificOutput=answer.context and context,
        systemMessage=answer.message,
    )


DIALECT = Dialect("gemini", "Gemini CLI", _HOOKS, _read, _write, ("gemini",))

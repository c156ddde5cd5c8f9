"""opencode has no command hooks, so this is what Delta's plugin for it sends and expects."""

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

_HOOKS = (
    Hook("prompt", "prompt"),
    Hook("before", "before"),
    Hook("after", "after"),
    Hook("stop", "stop"),
    Hook("end", "end"),
)


def _read(payload: Payload) -> HookEvent | None:
    if not (moment := find_moment(_HOOKS, get_text(payload, "event"))):
        return None
    return HookEvent(
        moment,
        get_text(payload, "session_id"),
        get_text(payload, "cwd"),
        get_text(payload, "prompt", "reply"),
        _read_call(payload)._replace(id=get_text(payload, "call_id")),
        aborted=bool(payload.get("aborted")),
    )


def _read_call(payload: Payload) -> ToolCall:
    tool, given = get_text(payload, "tool"), get_object(payload, "args")
    if tool == "bash":
        return ToolCall(
            get_text(given, "command"),
            cwd=get_text(given, "workdir"),
            output=get_text(payload, "output"),
            exit_code=get_exit_code(payload),
        )
    if tool in ("write", "edit", "multiedit") and (path := get_text(given, "filePath")):
        return ToolCall(paths=(path,), arguments=given)
    if patched := list_patched_files(get_text(given, "patchText")):
        return ToolCall(paths=patched)
    return ToolCall(tool=tool, arguments=given)


def _write(moment: Moment, answer: Answer) -> list[dict[str, Any]]:
    objection = {"block" if moment == "stop" else "deny": answer.objection}
    return drop_empty(**objection, context=answer.context, message=answer.message)


DIALECT = Dialect("opencode", "opencode", _HOOKS, _read, _write, ("agents",))

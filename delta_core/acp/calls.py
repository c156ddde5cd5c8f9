"""How a tool call looks to an ACP client."""

import os
from typing import Any

from acp import schema

from delta_core.base.text import code_block, escape_controls, escape_invisible, replace_surrogates
from delta_core.events import PermissionAsked, ToolFinished, ToolStarted
from delta_core.schema.tool_calls import Action


def started(event: ToolStarted) -> schema.ToolCallStart:
    return schema.ToolCallStart(tool_call_id=event.call_id, **_described(event.action, ""))


def asking(request: PermissionAsked) -> schema.ToolCallUpdate:
    """Repeats the whole call, since some clients show nothing but the request."""
    described = _described(request.action, request.reason)
    return schema.ToolCallUpdate(tool_call_id=request.call_id, **described)


def running(call_id: str, output: str = "") -> schema.ToolCallProgress:
    content = [text_block(escape_controls(output))] if output else None
    return schema.ToolCallProgress(tool_call_id=call_id, status="in_progress", content=content)


def finished(event: ToolFinished, action: Action | None) -> schema.ToolCallProgress:
    output = escape_controls(event.output)
    if event.state == "interrupted":
        output = f"{output}\n[interrupted]".strip()
    # Content replaces what was shown, so an edit that was made repeats its diff.
    content = _diff(action) if action and event.state == "done" else []
    return schema.ToolCallProgress(
        tool_call_id=event.call_id,
        status="completed" if event.state == "done" else "failed",
        content=content or ([text_block(output)] if output else []),
        raw_output=None if event.exit_code is None else {"exit_code": event.exit_code},
    )


def text_block(text: str) -> Any:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=code_block(text)))


def _described(action: Action, reason: str) -> dict[str, Any]:
    given = {"command": action.command, "stdin": action.stdin, "cwd": action.cwd}
    shown = [reason, action.command, action.stdin]
    return {
        "title": escape_invisible(action.command or action.title),
        "kind": action.kind,
        "status": "pending",
        "locations": [schema.ToolCallLocation(path=escape_controls(path)) for path in action.paths],
        "content": [
            *(text_block(escape_invisible(text)) for text in shown if text),
            *_diff(action),
        ],
        "raw_input": {name: replace_surrogates(text) for name, text in given.items() if text}
        or None,
    }


def _diff(action: Action) -> list[Any]:
    if (edit := action.edit) is None:
        return []
    old = None if edit.old is None else escape_controls(edit.old)
    path = edit.path if os.path.isabs(edit.path) or not action.paths else action.paths[0]
    return [
        schema.FileEditToolCallContent(
            path=escape_controls(path), old_text=old, new_text=escape_controls(edit.new)
        )
    ]

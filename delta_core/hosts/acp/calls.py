"""How a tool call looks to an ACP client."""

import os
from typing import Any

from acp import schema

from delta_core.base.schema.tool_calls import Action
from delta_core.base.text import code_block, escape_controls, escape_invisible, replace_surrogates
from delta_core.events import PermissionAsked, ToolFinished, ToolStarted


def describe_start(event: ToolStarted) -> schema.ToolCallStart:
    """Return the update that announces a tool call."""
    return schema.ToolCallStart(tool_call_id=event.call_id, **_describe_action(event.action, ""))


def describe_request(request: PermissionAsked) -> schema.ToolCallUpdate:
    """Return the whole call for a permission request, since some clients show nothing else."""
    fields = _describe_action(request.action, request.reason)
    return schema.ToolCallUpdate(tool_call_id=request.call_id, **fields)


def describe_progress(call_id: str, output: str = "") -> schema.ToolCallProgress:
    """Return the update that marks a call as running, with its output so far."""
    content = [wrap_as_code(escape_controls(output))] if output else None
    return schema.ToolCallProgress(tool_call_id=call_id, status="in_progress", content=content)


def describe_end(event: ToolFinished, action: Action | None) -> schema.ToolCallProgress:
    """Return the update that ends a call. `action` is None if its start was never seen."""
    output = escape_controls(event.output)
    if event.state == "interrupted":
        output = f"{output}\n[interrupted]".strip()
    # Content replaces what was shown, so an edit that was made repeats its diff.
    content = _describe_edit(action) if action and event.state == "done" else []
    return schema.ToolCallProgress(
        tool_call_id=event.call_id,
        status="completed" if event.state == "done" else "failed",
        content=content or ([wrap_as_code(output)] if output else []),
        raw_output=None if event.exit_code is None else {"exit_code": event.exit_code},
    )


def wrap_as_code(text: str) -> Any:
    """Wrap text in a code block, so that the client does not render it as Markdown."""
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=code_block(text)))


def _describe_action(action: Action, reason: str) -> dict[str, Any]:
    given = {"command": action.command, "stdin": action.stdin, "cwd": action.cwd}
    raw_input = {name: replace_surrogates(text) for name, text in given.items() if text}
    shown = [reason, action.command, action.stdin]
    return {
        "title": escape_invisible(action.command or action.title),
        "kind": action.kind,
        "status": "pending",
        "locations": [schema.ToolCallLocation(path=escape_controls(path)) for path in action.paths],
        "content": [
            *(wrap_as_code(escape_invisible(text)) for text in shown if text),
            *_describe_edit(action),
        ],
        "raw_input": raw_input or None,
    }


def _describe_edit(action: Action) -> list[Any]:
    if (edit := action.edit) is None:
        return []
    old = None if edit.old is None else escape_controls(edit.old)
    path = edit.path if os.path.isabs(edit.path) or not action.paths else action.paths[0]
    return [
        schema.FileEditToolCallContent(
            path=escape_controls(path), old_text=old, new_text=escape_controls(edit.new)
        )
    ]

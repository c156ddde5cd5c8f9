from typing import Literal

from pydantic import BaseModel

from delta_core.model.base import ModelRequest

TOOLS = [{"name": "read_file", "description": "Reads.", "input_schema": {"type": "object"}}]


class Triage(BaseModel):
    kind: Literal["read_only", "edits"]


def user(content):
    return {"role": "user", "content": content}


def request(stage="execute", **fields):
    usual = {"model": "claude-sonnet-5-6", "system": "Be brief.", "messages": [user("Hello")]}
    return ModelRequest(stage=stage, **{**usual, **fields})


def answered(reply):
    """The two messages that a reply with tool calls adds to a history."""
    results = [
        {"type": "tool_result", "tool_use_id": call["id"], "content": "Done."}
        for call in reply.tool_calls
    ]
    return [{"role": "assistant", "content": reply.content}, user(results)]

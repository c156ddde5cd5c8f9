"""What OpenAI's two APIs have in common. Importing this imports the SDK."""

import json
import re
import uuid
from functools import lru_cache
from typing import Any

from openai import pydantic_function_tool
from pydantic import BaseModel

from delta_core.base.schema.tokens import Tokens
from delta_core.model.base import Block, ModelRequest, list_all_blocks

LONGEST_CALL_ID = 40
REASONING_MODEL = re.compile(r"\b(gpt-[5-9]|gpt-oss|o[1-9]\b|gemini-(2\.5|[3-9]))")
_PORTABLE_ID = re.compile(rf"[a-zA-Z0-9_-]{{1,{LONGEST_CALL_ID}}}")
_REPEATED_CHARACTERS = 1200
_LONGEST_PERIOD = 1000


@lru_cache(maxsize=32)
def make_strict_schema(shape: type[BaseModel]) -> dict[str, object]:
    """Return the schema in OpenAI's strict form, in which every property is required."""
    strict = pydantic_function_tool(shape)["function"]["parameters"]
    schema: dict[str, object] = json.loads(json.dumps(strict), object_hook=_drop_default)
    return schema


def _drop_default(node: dict[str, object]) -> dict[str, object]:
    """Remove a default value, which some servers reject and a required property never uses."""
    return {key: item for key, item in node.items() if key != "default" or isinstance(item, dict)}


def takes_effort(request: ModelRequest) -> bool:
    """Whether to send the request's effort, which a model that does not reason rejects."""
    return bool(request.effort and (request.is_review or REASONING_MODEL.search(request.model)))


def describe_function(tool: dict[str, Any]) -> dict[str, Any]:
    """Return a tool's definition as a function's."""
    described: dict[str, Any] = {key: tool[key] for key in ("name", "description") if key in tool}
    # OpenAI rejects an object that has no `properties`.
    return {**described, "parameters": {"properties": {}, **tool["input_schema"]}}


def describe_call(block: Block) -> dict[str, str]:
    """Return the name and the arguments of a `tool_use` block as a function call's."""
    return {"name": block["name"], "arguments": json.dumps(block["input"], ensure_ascii=False)}


def make_image_url(block: Block) -> str:
    """Return an image block as a `data:` URL."""
    return f"data:{block['source']['media_type']};base64,{block['source']['data']}"


class CallIds:
    """Gives each call of a reply an id that is new, and that every provider takes."""

    def __init__(self, request: ModelRequest) -> None:
        blocks = list_all_blocks(request.messages)
        self._taken = {block["id"] for block in blocks if block["type"] == "tool_use"}

    def choose(self, given: object) -> str:
        """Return the server's id if it will do, or else a random one."""
        call_id = str(given or "")
        if call_id in self._taken or not _PORTABLE_ID.fullmatch(call_id):
            call_id = f"call_{uuid.uuid4().hex}"
        self._taken.add(call_id)
        return call_id


def is_looping(request: ModelRequest, text: str) -> bool:
    """Whether a JSON answer keeps repeating, as one that is held to a schema can do for ever."""
    if not request.schema or len(text) <= _REPEATED_CHARACTERS:
        return False
    recent = text[-(_REPEATED_CHARACTERS + _LONGEST_PERIOD) :]
    return recent[-_REPEATED_CHARACTERS:] in recent[:-1]


def count_tokens(usage: dict[str, Any], input_name: str, output_name: str) -> Tokens:
    """Read a reply's usage, whose counts have other names in each API."""
    prompt, details = usage.get(input_name) or 0, usage.get(f"{input_name}_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    if read > prompt:  # Some gateways leave the cached part out of the prompt's count.
        prompt += read
    # Gemini bills thinking as output, but counts it only in the total.
    output = max(usage.get(output_name) or 0, (usage.get("total_tokens") or 0) - prompt)
    return Tokens(
        input_tokens=max(0, prompt - read - written),
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )

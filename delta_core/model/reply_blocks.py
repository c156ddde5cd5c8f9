"""Makes the streamed parts of a reply into blocks that are safe to run, store and send back."""

import json
from typing import Any

from delta_core.base.text import replace_surrogates
from delta_core.model.base import Block
from delta_core.model.errors import Transient


def mend_text(text: str) -> str:
    """Rejoin surrogate pairs that a stream split between two pieces, and replace lone halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def build_tool_call(call_id: Any, name: Any, arguments: Any, stop_reason: str) -> Block:
    """Return a `tool_use` block. `arguments` is JSON text, or what such text was parsed into.

    A broken call raises `Transient` if it would be run. In a reply that was cut off, it is kept
    with no input.
    """
    try:
        given = json.loads(mend_text(arguments)) if isinstance(arguments, str) else arguments
        given = json.loads(
            replace_surrogates(json.dumps(given, ensure_ascii=False, allow_nan=False))
        )
    except (ValueError, RecursionError):
        given = None
    whole = isinstance(given, dict) and isinstance(call_id, str) and isinstance(name, str)
    if not whole and stop_reason == "tool_use":
        raise Transient("A tool call in the reply was garbled")
    return {"type": "tool_use", "id": call_id, "name": name, "input": given if whole else {}}

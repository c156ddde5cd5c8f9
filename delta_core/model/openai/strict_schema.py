"""Turns a reply's shape into the schema that OpenAI takes. Importing this imports the SDK."""

import json
from functools import lru_cache

from openai import pydantic_function_tool
from pydantic import BaseModel


@lru_cache(maxsize=32)
def make_strict_schema(shape: type[BaseModel]) -> dict[str, object]:
    """Return the schema in OpenAI's strict form, in which every property is required."""
    strict = pydantic_function_tool(shape)["function"]["parameters"]
    schema: dict[str, object] = json.loads(json.dumps(strict), object_hook=_drop_default)
    return schema


def _drop_default(node: dict[str, object]) -> dict[str, object]:
    """Remove a default value, which some servers reject and a required property never uses."""
    return {key: item for key, item in node.items() if key != "default" or isinstance(item, dict)}

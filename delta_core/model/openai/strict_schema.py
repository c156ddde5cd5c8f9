"""Turns a reply's shape into the schema that OpenAI takes. Importing this imports the SDK."""

from functools import lru_cache

from openai import pydantic_function_tool
from pydantic import BaseModel


@lru_cache(maxsize=32)
def make_strict_schema(shape: type[BaseModel]) -> dict[str, object]:
    """Return the schema in OpenAI's strict form, in which every property is required."""
    return pydantic_function_tool(shape)["function"]["parameters"]

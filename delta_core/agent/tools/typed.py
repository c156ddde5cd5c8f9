"""Builds a tool whose arguments are a pydantic model."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from delta_core.base.schema.tool_calls import Call, Tool, ToolError

A = TypeVar("A", bound=BaseModel)


def tool(
    name: str, description: str, arguments: type[A], prepare: Callable[[A], Awaitable[Call]]
) -> Tool:
    """Builds a tool that validates its arguments, then hands them to `prepare`."""
    return _TypedTool(name, description, arguments, prepare)


@dataclass(frozen=True)
class _TypedTool(Generic[A]):
    """A `Tool` whose input schema comes from a pydantic model."""

    name: str
    description: str
    arguments: type[A]
    describe: Callable[[A], Awaitable[Call]]

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        schema = self.arguments.model_json_schema()
        # The model's docstring is for Delta's readers. The agent has the tool's description.
        schema.pop("description", None)
        # Titles only repeat the names, and cost tokens in every request.
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
        return schema

    async def prepare(self, arguments: Mapping[str, Any]) -> Call:
        try:
            parsed = self.arguments.model_validate(arguments)
        except ValidationError as error:
            faults = []
            for fault in error.errors():
                place = ".".join(map(str, fault["loc"]))
                faults.append(f"{place}: {fault['msg']}")
            raise ToolError(f"Wrong arguments for {self.name}. {'; '.join(faults)}") from error
        return await self.describe(parsed)

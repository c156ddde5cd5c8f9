"""Reads a JSON answer from a reply, and refuses one that could be read in two ways."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from delta_core.model.base import Model, ModelError, ModelRequest, Reply

M = TypeVar("M", bound=BaseModel)
_OBJECT_START = re.compile(r'\{\s*"')
_MOST_FALSE_STARTS = 100


class BadReply(ModelError):
    """A reply came, but it is not one whole answer of the shape that was asked for."""

    def __init__(self, cause: str, remedy: str = "Try again, or use another model.") -> None:
        super().__init__(cause, remedy)


class _ShortSchema(GenerateJsonSchema):
    """Leaves out what tells a model nothing: titles that repeat a name, and empty defaults."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        described = super().model_schema(schema)
        described.pop("title", None)
        return described

    def default_schema(self, schema: Any) -> dict[str, Any]:
        described = super().default_schema(schema)
        if not described.get("default"):
            described.pop("default", None)
        return described


@lru_cache(maxsize=32)
def describe_shape(shape: type[BaseModel]) -> dict[str, Any]:
    """Return the JSON Schema of an answer. The result is shared, so do not change it."""
    return shape.model_json_schema(schema_generator=_ShortSchema)


async def ask(model: Model, request: ModelRequest, schema: type[M], tries: int = 2) -> M:
    """Ask for a JSON answer that fits `schema`. Raises `BadReply` if all `tries` give a bad one."""
    request = replace(request, schema=schema)
    for _ in range(tries - 1):
        try:
            return read_json(await model.complete(request), schema)
        except BadReply:
            continue
    return read_json(await model.complete(request), schema)


def read_json(reply: Reply, schema: type[M]) -> M:
    """Return the one JSON answer in a reply, whether it is bare, fenced or surrounded by prose.

    Raises `BadReply` if there is none, or more than one: picking one could approve the wrong thing.
    """
    if reply.stop_reason == "refusal":
        raise BadReply("The model refused to answer.")
    if reply.stop_reason not in ("end_turn", "stop_sequence"):
        raise BadReply(f"The model's reply is incomplete (it stopped with {reply.stop_reason}).")
    # Compared as text, because in Python 1 equals true.
    answers = {json.dumps(found, sort_keys=True) for found in _find_answers(reply.text, schema)}
    if not answers:
        raise BadReply("The model's reply holds no JSON answer.")
    if len(answers) > 1:
        raise BadReply("The model's reply holds more than one JSON answer.")
    try:
        return schema.model_validate_json(answers.pop())
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the answer"
        raise BadReply(
            f"The model's JSON has the wrong shape: {place}: {problem['msg']}."
        ) from error


def _find_answers(text: str, schema: type[BaseModel]) -> Iterator[Any]:
    """Yield the outermost objects that have a key of the schema. Other objects are quoted code."""
    keys = "|".join(re.escape(field.alias or name) for name, field in schema.model_fields.items())
    a_key = re.compile(rf"""["']({keys})["']\s*:""")
    decoder = json.JSONDecoder(
        object_pairs_hook=_reject_duplicate_keys, parse_constant=_reject_constant, strict=False
    )
    position, false_starts, prose = 0, 0, []
    while start := _OBJECT_START.search(text, position):
        try:
            found, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            false_starts += 1
            if false_starts > _MOST_FALSE_STARTS:
                raise BadReply("The model's reply holds broken JSON.") from None
            # What lies inside a broken object is no answer, even if it parses by itself.
            end = max(start.end(), getattr(error, "pos", len(text)))
            prose.append(text[position:end])
            position = end
            continue
        prose.append(text[position : start.start()])
        position = end
        if a_key.search(text, start.start(), end):
            yield found
    # Some templates put the opening tag in the prompt, so a reply shows only its thinking's end.
    if "</think>" in text[position:]:
        raise BadReply("The model's reply holds no JSON answer after its thinking.")
    # An answer that doesn't parse may be the one that was meant, so it voids the others.
    if a_key.search("".join(prose) + text[position:]):
        raise BadReply("The model's reply holds broken JSON.")


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise BadReply("The model's JSON gives one key twice.")
    return found


def _reject_constant(name: str) -> None:
    raise ValueError(name)

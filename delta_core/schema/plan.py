"""The agent's plan, and reading it out of a reply."""

import re
from textwrap import dedent
from typing import Any

from pydantic import ConfigDict, Field, field_validator

from delta_core.base.record import Record

_FENCED = re.compile(r"^( *)(`{3,}|~{3,})[^\n`]*\n(.*?)^\1\2[ \t]*$", re.MULTILINE | re.DOTALL)
_START = re.compile(r"^[ \t]*(goal|steps):", re.MULTILINE)


class PlanStep(Record):
    """One step of a plan, with the files that the agent expects it to touch."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    title: str = Field(min_length=1)
    files: list[str] = []

    @field_validator("files", mode="before")
    @classmethod
    def _lenient(cls, value: Any) -> list[str]:
        # Optional, so its shape is not worth a failed attempt.
        return [str(item) for item in (value if isinstance(value, list) else [value]) if item]


class Plan(Record):
    """What the agent intends to do, written before it changes anything."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    goal: str = Field(min_length=1)
    steps: list[PlanStep] = Field(min_length=1)


def parse_plan(reply: str) -> tuple[Plan, str]:
    """The plan in a reply, fenced or bare, and its YAML. Raises `UsageError` with the fault."""
    from delta_core.base.yamlfile import Document  # PyYAML is not needed to show a plan

    _, text = split_plan(reply)
    return Document(text, "The plan").validate(Plan), text


def split_plan(reply: str) -> tuple[str, str]:
    """The prose of a reply, and its YAML."""
    reply = reply.replace("\r\n", "\n")
    if fenced := [match for match in _FENCED.finditer(reply) if _START.search(match[3])]:
        last = fenced[-1]
        return (reply[: last.start()] + reply[last.end() :]).strip(), dedent(last[3]).strip()
    if start := _START.search(reply):
        return reply[: start.start()].strip(), dedent(reply[start.start() :]).strip()
    return reply.strip(), reply.strip()

"""The agent's plan, or what it says instead of one, and reading either out of a reply."""

import re
from textwrap import dedent
from typing import Any, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from delta_core.base.record import Record

_FENCED = re.compile(r"^( *)(`{3,}|~{3,})[^\n`]*\n(.*?)^\1\2[ \t]*$", re.MULTILINE | re.DOTALL)
_START = re.compile(r"^[ \t]*(goal|steps):", re.MULTILINE)
_TALK_START = re.compile(r"^(questions|reply):", re.MULTILINE)
_UNINDENTED_START = re.compile(r"^(goal|steps):", re.MULTILINE)


class PlanStep(Record):
    """One step of a plan, with the files that the agent expects it to touch."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    title: str = Field(min_length=1)
    files: list[str] = []

    @field_validator("files", mode="before")
    @classmethod
    def _accept_any_shape(cls, value: Any) -> list[str]:
        # Optional, so its shape is not worth a failed attempt.
        items = value if isinstance(value, list) else [value]
        return [str(item) for item in items if item]


class Plan(Record):
    """What the agent intends to do, written before it changes anything."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    goal: str = Field(min_length=1)
    steps: list[PlanStep] = Field(min_length=1)


class PlannerMessage(Record):
    """What the agent sends instead of a plan: questions, or a reply that nothing should change."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    questions: list[str] = []
    reply: str = ""

    @field_validator("questions", mode="before")
    @classmethod
    def _accept_one_question(cls, value: Any) -> Any:
        items = value if isinstance(value, list) else [value]
        questions = []
        for item in items:
            # YAML reads an unquoted "Which one: a or b?" as a mapping, which is no real mistake.
            if isinstance(item, dict):
                item = " ".join(f"{key}: {text}" for key, text in item.items())
            if item is not None and str(item).strip():
                questions.append(item)
        return questions

    @field_validator("reply", mode="before")
    @classmethod
    def _accept_blank(cls, value: Any) -> Any:
        return "" if value is None else value

    @model_validator(mode="after")
    def _require_one(self) -> Self:
        if bool(self.questions) == bool(self.reply):
            raise ValueError("Give either questions or a reply")
        return self


def parse_planner_message(reply: str) -> PlannerMessage | None:
    """The questions or the reply in a turn of planning. Raises `UsageError` with any fault.

    None means that the turn is to be read as a plan.
    """
    from delta_core.base.yamlfile import Document

    _, text = split_plan(reply)
    if not _TALK_START.search(text) or _UNINDENTED_START.search(text):
        return None
    return Document(text, "The plan").validate(PlannerMessage)


def parse_plan(reply: str) -> tuple[Plan, str]:
    """The plan in a reply, fenced or bare, and its YAML. Raises `UsageError` with the fault."""
    from delta_core.base.yamlfile import Document  # PyYAML is not needed to show a plan

    _, text = split_plan(reply)
    return Document(text, "The plan").validate(Plan), text


def split_plan(reply: str) -> tuple[str, str]:
    """The prose of a reply, and its YAML."""
    reply = reply.replace("\r\n", "\n")
    if fenced := [match for match in _FENCED.finditer(reply) if _is_answer(match[3])]:
        last = fenced[-1]
        return (reply[: last.start()] + reply[last.end() :]).strip(), dedent(last[3]).strip()
    # A reply's own text may hold an indented `steps:`, which starts no plan.
    talk = None if _UNINDENTED_START.search(reply) else _TALK_START.search(reply)
    if start := talk or _START.search(reply):
        return reply[: start.start()].strip(), dedent(reply[start.start() :]).strip()
    return reply.strip(), reply.strip()


def _is_answer(block: str) -> bool:
    """Whether a code block is the planner's YAML, and not code that it quotes."""
    return bool(_START.search(block) or _TALK_START.search(dedent(block)))

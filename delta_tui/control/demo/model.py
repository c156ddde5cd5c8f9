"""Plays the demo's script in place of a model."""

import asyncio
import json
import re
from collections import deque
from itertools import count
from typing import Any

from pydantic import BaseModel

from delta_core.base.schema.tokens import Tokens
from delta_core.model.base import Block, ModelRequest, Reply


class AgentReply(BaseModel):
    """What the agent says in one reply, and the tools that it calls."""

    say: str = ""
    calls: list[dict[str, dict[str, Any]]] = []


class Objection(BaseModel):
    """A failing verdict that the scripted reviewer gives."""

    until: str = ""
    """The verdict stands until the evidence holds this text, so the demo never passes bad work."""
    while_seen: str = ""
    """Or else it stands while the evidence holds this text."""
    verdict: dict[str, Any]

    def stands(self, evidence: str) -> bool:
        """Whether the reviewer still objects, given the text of its request."""
        return self.until not in evidence if self.until else self.while_seen in evidence


class Script(BaseModel):
    """The contents of script.yaml."""

    request: str
    follow_up: str
    """The second request, which pays what the first one left owed."""
    allowed: list[str]
    """Permission rules, so that the demo asks only about the edits that matter."""
    files: dict[str, str]
    agent: list[AgentReply]
    objections: dict[str, list[Objection]]
    not_applicable: list[str]
    refused: str
    over: str


class ScriptedModel:
    """A `Model` that gives the script's replies in order, and needs no network."""

    def __init__(self, script: Script, pace: float) -> None:
        self._script = script
        self._pace = pace
        self._replies = deque(script.agent)
        self._ids = count(1)
        self._requests = 0
        self._refused = False

    async def complete(self, request: ModelRequest) -> Reply:
        """Answer a request from the script, and stream the words as a model would."""
        # The user needs a moment to read what is owed, before the second request pays it.
        is_follow_up = request.stage == "triage" and self._requests == 1
        pause_seconds = 4 if is_follow_up else 0.5
        await asyncio.sleep(pause_seconds * self._pace)
        if request.stage not in ("answer", "plan", "execute", "compact"):
            return _build_reply(json.dumps(self._judge(request)))
        line = self._take_reply(request)
        for word in re.findall(r"\S+\s*", line.say):
            request.on_text(word)
            await asyncio.sleep(0.025 * self._pace)
        calls: list[Block] = []
        for call in line.calls:
            [(name, arguments)] = call.items()
            call_id = f"demo_{next(self._ids)}"
            calls.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
        return _build_reply(line.say, *calls)

    async def close(self) -> None:
        self._replies.clear()

    def _take_reply(self, request: ModelRequest) -> AgentReply:
        if request.stage in ("answer", "compact") or not self._replies:
            return AgentReply(say=self._script.over)
        if any(block.get("is_error") for block in request.messages[-1]["content"]):
            self._refused = True
            self._replies.clear()
            return AgentReply(say=self._script.refused)
        return self._replies.popleft()

    def _judge(self, request: ModelRequest) -> dict[str, Any]:
        match request.stage:
            case "triage":
                self._requests += 1
                is_scripted = self._requests <= 2 and self._replies
                return {"kind": "edits" if is_scripted else "read_only"}
            case "readiness" if self._refused:
                return {"state": "needs_user", "reason": "Run the demo again to see the rest."}
            case "readiness":
                return {"state": "ready", "reason": "The plan's steps are done."}
            case "plan-review" | "work-review":
                return {"verdicts": self._build_verdicts(request)}
        return {"sufficient": True, "reply": self._script.over, "drafts": []}

    def _build_verdicts(self, request: ModelRequest) -> list[dict[str, Any]]:
        evidence = "\n".join(_extract_text(message["content"]) for message in request.messages)
        failing = {}
        for objection in self._script.objections[request.stage]:
            if objection.stands(evidence):
                failing[objection.verdict["ids"][0]] = objection.verdict
        asked = evidence.rpartition("Rules to score: ")[2].split()
        return [failing.get(rule_id) or self._build_pass(rule_id) for rule_id in asked]

    def _build_pass(self, rule_id: str) -> dict[str, Any]:
        if rule_id in self._script.not_applicable:
            return {"ids": [rule_id], "reason": "Nothing here touches this rule.", "score": None}
        return {"ids": [rule_id], "reason": "The rule is followed.", "score": 5}


def _extract_text(content: str | list[Block]) -> str:
    return content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content)


def _build_reply(text: str, *calls: Block) -> Reply:
    blocks: list[Block] = [{"type": "text", "text": text}] if text else []
    if calls:
        return Reply([*blocks, *calls], "tool_use", Tokens())
    return Reply(blocks, "end_turn", Tokens())

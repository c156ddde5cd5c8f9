"""Keeps the built-in agent's history inside the model's window."""

import json
from collections.abc import Sequence
from dataclasses import replace

from delta_core.agent.transcript import Configuration, History, Transcript, remove_images
from delta_core.base.prompts import prompt
from delta_core.errors import DeltaError
from delta_core.events import ContextUsed, StageStarted
from delta_core.model.base import (
    Block,
    Message,
    Model,
    ModelRequest,
    PromptTooLong,
    Reply,
    estimate_tokens,
    list_all_blocks,
    make_text_block,
)
from delta_core.model.prices import find_context_window

FULL = 0.8
"""The share of the window at which the history is compacted."""
_IMAGE_TOKENS = 1600
_SHORTEST_DIGEST = 2000


class Compactor:
    """Estimates how full the model's window is, and summarises the history when it is."""

    def __init__(
        self, history: History, configuration: Configuration, model: Model, transcript: Transcript
    ) -> None:
        self._history = history
        self._configuration = configuration
        self._model = model
        self._transcript = transcript
        self._measured = (0, 0)
        """The tokens that the API last counted, and how many messages those covered."""
        self._cut_by_model: dict[str, PromptTooLong] = {}
        """The last error that showed how much a model's server really reads."""

    def get_window(self, model: str) -> int:
        """Returns the model's window in tokens, or less if its server was seen to read less."""
        window = self._configuration.settings.context_window or find_context_window(model)
        if (cut := self._cut_by_model.get(model)) and cut.window:
            return min(window, cut.window)
        return window

    def learn_window(self, model: str, error: PromptTooLong) -> None:
        """Remembers the window that an error names, so that the history is compacted in time."""
        if error.window:
            if model not in self._cut_by_model:
                self._history.warn(str(error))
            self._cut_by_model[model] = error

    def measure(self, request: ModelRequest, reply: Reply) -> None:
        """Notes the tokens that the API counted, which beat any estimate."""
        tokens = reply.tokens.prompt_tokens + reply.tokens.output_tokens
        self._measured = (tokens, len(request.messages) + 1)
        self._history.emit(ContextUsed(tokens=tokens, window=self.get_window(request.model)))

    def break_down(self, request: ModelRequest, instructions: str, skills: str) -> dict[str, int]:
        """Estimates the tokens of each part of a request, scaled to the API's last count."""
        mcp_tools = [tool for tool in request.tools if tool["name"].startswith("mcp__")]
        own_tools = [tool for tool in request.tools if tool not in mcp_tools]
        skills_block = make_text_block(skills)
        history = [block for block in list_all_blocks(request.messages) if block != skills_block]
        parts = {
            "System prompt": estimate_tokens(request.system.removesuffix(instructions)),
            "Stages and rules": estimate_tokens(instructions),
            "Tools": sum(estimate_tokens(json.dumps(tool)) for tool in own_tools),
            "MCP tools": sum(estimate_tokens(json.dumps(tool)) for tool in mcp_tools),
            "List of skills": estimate_tokens(skills),
            "Messages": sum(map(_estimate_block, history)),
        }
        scale = self._estimate_request(request) / sum(parts.values()) if self._measured[0] else 1
        return {name: round(tokens * scale) for name, tokens in parts.items()}

    def forget(self) -> None:
        """Drops the last count, because the history has started afresh."""
        self._measured = (0, 0)

    def is_due(self, request: ModelRequest) -> bool:
        """Whether to compact before this request. Raises if no summary could make it fit."""
        limit = FULL * self.get_window(request.model)
        if _estimate_prefix(request) >= limit:
            raise self.explain_overflow(request)
        return len(request.messages) > 1 and self._estimate_request(request) >= limit

    def explain_overflow(self, request: ModelRequest) -> DeltaError:
        """Returns the error for a request that no summary can make fit."""
        fixed, window = _estimate_prefix(request), self.get_window(request.model)
        latest = _estimate_messages(request.messages[-1:])
        remedy = "Shorten them, or choose a model with a larger window (see `context_window`)."
        if cut := self._cut_by_model.get(request.model):
            remedy = str(cut)
        return DeltaError(
            f"Compacting cannot make this fit {request.model}: the guidelines and tools take about "
            f"{fixed:,} tokens and the request about {latest:,}, and "
            f"compaction starts at {round(FULL * window):,} of a {window:,}-token window.",
            remedy,
        )

    async def compact(self, request: ModelRequest, keep: Sequence[str]) -> None:
        """Replaces the history with a summary. `keep` and what is unanswered survive whole."""
        before = self._estimate_request(request)
        with self._history.side_stage():
            self._history.emit(StageStarted(stage="compact"))
            summary = await self._summarize(request)
        opening = [
            make_text_block(prompt("agent/compacted", summary=summary, keep="\n\n".join(keep)))
        ]
        if len(request.messages) > 1:
            opening += self._transcript.list_unanswered()
        self._transcript.restart(self._transcript.prefix, opening)
        self.forget()
        after = self._estimate_request(replace(request, messages=self._transcript.messages))
        self._history.emit(ContextUsed(tokens=after, window=self.get_window(request.model)))
        self._history.inform(
            f"Compacted the conversation from about {before:,} tokens to {after:,}."
        )

    async def _summarize(self, request: ModelRequest) -> str:
        """Has the model summarise the history. If it can't, returns the history cut short."""
        ask: Message = {"role": "user", "content": [make_text_block(prompt("agent/compact"))]}
        *earlier, last = request.messages
        if last["role"] == "user":
            # An image that got no reply may be one that the API rejects. It outlives the summary.
            waiting = remove_images(last)["content"]
            messages = [*earlier, {"role": "user", "content": waiting + ask["content"]}]
        else:
            messages = [*earlier, last, ask]
        # The same prefix as the agent's own requests, so that it is read from the cache.
        attempt = ModelRequest(
            "compact", request.model, request.system, messages, request.tools, growing=True
        )
        limit = self.get_window(request.model)
        while True:
            try:
                reply = await self._model.complete(attempt)
            except PromptTooLong as error:
                self.learn_window(request.model, error)
                digest = self._transcript.render(limit)
                if limit < _SHORTEST_DIGEST:
                    return digest
                whole = [{"role": "user", "content": [make_text_block(digest), *ask["content"]]}]
                attempt = ModelRequest(
                    "compact", request.model, prompt("agent/compact_system"), whole
                )
                limit = min(limit, len(digest)) // 2
            else:
                whole_reply = reply.stop_reason == "end_turn" and reply.text.strip()
                return whole_reply or self._transcript.render(limit // 4)

    def _estimate_request(self, request: ModelRequest) -> int:
        tokens, covered = self._measured
        rest = _estimate_messages(request.messages[covered:])
        return (tokens or _estimate_prefix(request)) + rest


def _estimate_prefix(request: ModelRequest) -> int:
    return estimate_tokens(request.system + json.dumps(list(request.tools)))


def _estimate_messages(messages: Sequence[Message]) -> int:
    return sum(map(_estimate_block, list_all_blocks(messages)))


def _estimate_block(block: Block) -> int:
    return _IMAGE_TOKENS if block["type"] == "image" else estimate_tokens(str(block))

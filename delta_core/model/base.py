"""The shape of a model call. Importing this does not import the SDK."""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pydantic import BaseModel

from delta_core.base.providers import Provider
from delta_core.base.schema.tokens import CHARACTERS_PER_TOKEN, ModelStage, Tokens
from delta_core.errors import DeltaError
from delta_core.settings import Effort

Block = dict[str, Any]
"""A content block, in the shape of the Messages API.

A block with `origin` has parts that only the model of that name takes back, such as its reasoning.
"""
Message = dict[str, Any]


def make_text_block(text: str) -> Block:
    """Return a block of plain text."""
    return {"type": "text", "text": text}


def make_result_block(call_id: str, text: str, *, failed: bool) -> Block:
    """Return the block that gives a model the result of its tool call. It is never empty."""
    return {
        "type": "tool_result",
        "tool_use_id": call_id,
        "content": text if text.strip() else "(no output)",
        "is_error": failed,
    }


def list_blocks(message: Message) -> Sequence[Block]:
    """Return a message's content as blocks, though it may be a plain string."""
    content = message["content"]
    return [make_text_block(content)] if isinstance(content, str) else list(content)


def list_all_blocks(messages: Iterable[Message]) -> list[Block]:
    """Return the blocks of several messages as one list, in order."""
    blocks: list[Block] = []
    for message in messages:
        blocks += list_blocks(message)
    return blocks


def is_thought(block: Block) -> bool:
    """Whether a block holds a model's reasoning, readable or encrypted."""
    return block["type"] in ("thinking", "redacted_thinking")


def estimate_tokens(text: str) -> int:
    """Estimate the tokens of a text that no model has counted."""
    return round(len(text.encode(errors="replace")) / CHARACTERS_PER_TOKEN)


def _ignore(*_: object) -> None:
    return None


@dataclass(frozen=True)
class ModelRequest:
    """One call to a model, in the same shape for every provider."""

    stage: ModelStage
    model: str
    system: str
    """The system prompt, which is always cached."""
    messages: Sequence[Message]
    tools: Sequence[dict[str, Any]] = ()
    schema: type[BaseModel] | None = None
    max_tokens: int = 32_000
    effort: Effort | None = None
    growing: bool = False
    """The history will be sent again with more on its end, so cache all of it."""
    shared_blocks: int = 0
    """How many blocks at the start of the first message the next request repeats, to be cached."""
    on_text: Callable[[str], None] = field(default=_ignore, compare=False)
    on_thought: Callable[[str], None] = field(default=_ignore, compare=False)
    on_data: Callable[[], None] = field(default=_ignore, compare=False)
    """Called whenever any part of a web API's reply arrives, even a ping."""
    before_retry: Callable[[], Awaitable[None]] | None = field(default=None, compare=False)
    """Awaited after an attempt that may be retried has failed, before the user hears of it."""

    @property
    def is_review(self) -> bool:
        """Whether this is a review, whose effort the user chose, so that any model is sent it."""
        return self.stage in ("plan-review", "work-review")

    def join_text(self) -> str:
        """Return the text that every server counts. Images and earlier thinking may not be."""
        texts = [self.system]
        texts += [tool.get("description", "") for tool in self.tools]
        for block in list_all_blocks(self.messages):
            if block["type"] == "text":
                texts.append(block["text"])
            elif block["type"] == "tool_result":
                texts.append(str(block.get("content", "")))
            elif block["type"] == "tool_use":
                texts.append(json.dumps(block["input"], ensure_ascii=False))
        return "\n".join(texts)

    def estimate_prompt_tokens(self) -> int:
        """Estimate the tokens of the request, for when the server gives no count."""
        schemas = [json.dumps(tool["input_schema"]) for tool in self.tools]
        return estimate_tokens(self.join_text() + "".join(schemas))


@dataclass(frozen=True)
class Reply:
    """A model's whole answer to one request."""

    content: list[Block]
    stop_reason: str
    tokens: Tokens
    refusal: str = ""
    """The API's category and explanation when `stop_reason` is "refusal". It may give neither."""
    thoughts_rejected: bool = False
    """The endpoint no longer takes the history's thinking, so the request went without any."""

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.content if block["type"] == "text")

    @property
    def tool_calls(self) -> list[Block]:
        """The calls that are safe to run. A reply that was cut off has none."""
        if self.stop_reason != "tool_use":
            return []
        return [block for block in self.content if block["type"] == "tool_use"]


class Model(Protocol):
    """What the rest of Delta needs in order to call any model."""

    async def complete(self, request: ModelRequest) -> Reply:
        """Return one whole reply. Retries what can be retried, then raises `ModelError`."""

    async def close(self) -> None:
        """Close the connections, and remove any temporary files."""


class Adapter(Model, Protocol):
    """One provider's `Model`. `Router` creates it in a thread, from its `Provider` and an `Emit`.

    It gets models' names without the provider's prefix. It does not retry: it raises `Transient`
    or `Busy`, and `Router` tries again.
    """

    address: str
    """Where its requests go, in words that are safe to show."""
    provider: Provider


class ModelError(DeltaError):
    """The API gave no reply."""


class RequestRejected(ModelError):
    """The API called the request invalid, and sending it again unchanged would not help.

    `tools` names the tools that the API blames, for their definition or for being too many. `image`
    says whether it blames an image.
    """

    def __init__(self, detail: str, *, tools: Sequence[str] = (), image: bool = False) -> None:
        super().__init__(
            f"The API rejected the request: {detail}.",
            "Check that this endpoint serves the model for this kind of work, or choose another.",
        )
        self.detail = detail
        self.tools = list(tools)
        self.image = image


class PromptTooLong(ModelError):
    """The request does not fit the model's window.

    `window` is the most tokens that the server is known to read, or None if it gave no sign.
    """

    def __init__(self, cause: str, remedy: str = "", *, window: int | None = None) -> None:
        super().__init__(cause, remedy)
        self.window = window


class UnknownModel(ModelError):
    """The endpoint has no model of this name, or none that this account may use."""

    def __init__(self, model: str, detail: str) -> None:
        super().__init__(
            f"The endpoint does not know the model {model!r}, or does not offer it: {detail}.",
            "Get access to it, or name another with --model, --agent-model or --fast-model, or "
            "under `models` in the settings.",
        )
        self.model = model

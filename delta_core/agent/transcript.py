"""The built-in agent's history. It grows, goes back or starts afresh, and is valid to send."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from delta_core.base.text import truncate_middle
from delta_core.events import Event
from delta_core.model.base import (
    Block,
    Message,
    is_thought,
    list_all_blocks,
    make_result_block,
    make_text_block,
)
from delta_core.settings import Options, Settings

_INTERRUPTED = "This call was interrupted. It may not have run, or may have run only in part."
_IMAGE_DROPPED = "[An image was attached here, which had to be left out.]"


class History(Protocol):
    """Stores the agent's messages, and tells the user what happens to them."""

    @property
    def prefix(self) -> str:
        """A digest of the model, system prompt and tools that the messages were sent with."""

    @property
    def messages(self) -> Sequence[Message]: ...

    @property
    def user_additions(self) -> Sequence[str]:
        """What the user has typed since the current request began."""

    def restart_messages(self, prefix: str, opening: Message | None) -> None:
        """Drops the messages. The new ones begin with `opening`, or empty if that is None."""

    def add_message(self, message: Message) -> None:
        """Stores a message after the others."""

    def emit(self, event: Event) -> None:
        """Sends an event to the front end."""

    def inform(self, text: str) -> None:
        """Shows the user a notice."""

    def warn(self, text: str) -> None:
        """Shows the user a warning."""

    def side_stage(self) -> AbstractContextManager[None]:
        """Wraps a stage that runs in the middle of another, and announces the other again after."""


class Configuration(Protocol):
    """The flags and settings in force. They can change between requests."""

    @property
    def options(self) -> Options: ...

    @property
    def settings(self) -> Settings: ...


class Checkpoint(NamedTuple):
    """A history as it was at one moment."""

    prefix: str
    messages: list[Message]


class Transcript:
    """Reads and extends the agent's messages, and keeps them in a shape that the API accepts."""

    def __init__(self, history: History) -> None:
        self._history = history

    @property
    def prefix(self) -> str:
        return self._history.prefix

    @property
    def messages(self) -> list[Message]:
        return _merge(self._history.messages)

    def preview(self, role: str, blocks: Sequence[Block]) -> list[Message]:
        """Returns the messages as they would be after `add`."""
        return _merge([*self._history.messages, {"role": role, "content": blocks}])

    def restart(self, prefix: str, opening: Sequence[Block]) -> None:
        """Starts a fresh history, which `opening` begins."""
        message = {"role": "user", "content": list(opening)} if opening else None
        self._history.restart_messages(prefix, message)

    def add(self, role: str, blocks: Sequence[Block]) -> None:
        """Appends blocks from the user or the assistant. With none, nothing is stored."""
        if blocks:
            self._history.add_message({"role": role, "content": list(blocks)})

    def add_skills_note(self, note: str) -> None:
        """Adds the note that lists the skills, unless the latest such note says the same."""
        message = {"role": "user", "content": [make_text_block(note)], "lists_skills": True}
        earlier = [one for one in self._history.messages if one.get("lists_skills")]
        if note and earlier[-1:] != [message]:
            self._history.add_message(message)

    def take_checkpoint(self) -> Checkpoint:
        """Returns the history as it is now, for `restore`."""
        return Checkpoint(self.prefix, list(self._history.messages))

    def restore(self, checkpoint: Checkpoint) -> None:
        """Goes back to an earlier history, even if it has since been compacted."""
        self.restart(checkpoint.prefix, [])
        for message in checkpoint.messages:
            self._history.add_message(message)

    def drop_thoughts(self) -> None:
        """Takes the model's thinking out of the history, and keeps all else."""
        if not any(map(is_thought, list_all_blocks(self._history.messages))):
            return
        messages = []
        for message in self._history.messages:
            if blocks := [block for block in message["content"] if not is_thought(block)]:
                messages.append({**message, "content": blocks})
        self.restore(Checkpoint(self.prefix, messages))

    def has_images(self) -> bool:
        """Whether any message holds an image."""
        return any(block["type"] == "image" for block in list_all_blocks(self._history.messages))

    def drop_unanswered_images(self) -> bool:
        """Replaces the images sent since the model's last reply. Returns whether there were any."""
        if all(block["type"] != "image" for block in self.list_unanswered()):
            return False
        *earlier, last = self.messages
        self.restore(Checkpoint(self.prefix, [*earlier, remove_images(last)]))
        return True

    def close_open_calls(self) -> None:
        """After an interrupt or a crash, gives every call that lacks a result its result."""
        blocks = list_all_blocks(self.messages[-2:])
        answered = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
        results = []
        for block in blocks:
            if block["type"] == "tool_use" and block["id"] not in answered:
                results.append(make_result_block(block["id"], _INTERRUPTED, failed=True))
        self.add("user", results)

    def list_unanswered(self) -> list[Block]:
        """What the model has been sent since its last reply, tool results aside."""
        last = self.messages[-1:]
        blocks = last[0]["content"] if last and last[0]["role"] == "user" else []
        return [block for block in blocks if block["type"] != "tool_result"]

    def render(self, limit: int) -> str:
        """Returns the history as text of at most `limit` characters, to open a fresh one with."""
        lines = []
        for message in self._history.messages:
            for block in message["content"]:
                if line := _describe(message["role"], block):
                    lines.append(line)
        return truncate_middle("\n\n".join(lines), limit)


def _merge(stored: Sequence[Message]) -> list[Message]:
    """Joins neighbouring messages of one role, since blocks are stored one by one as they come."""
    merged: list[Message] = []
    for message in stored:
        if merged and merged[-1]["role"] == message["role"]:
            merged[-1]["content"] += message["content"]
        else:
            merged.append({"role": message["role"], "content": list(message["content"])})
    return merged


def remove_images(message: Message) -> Message:
    """Returns the message with a line of text in the place of each image."""
    blocks = []
    for block in message["content"]:
        if block["type"] == "image":
            blocks.append(make_text_block(_IMAGE_DROPPED))
        else:
            blocks.append(block)
    return {**message, "content": blocks}


def _describe(role: str, block: Block) -> str:
    match block["type"]:
        case "text":
            return f"[{role}] {block['text']}"
        case "tool_use":
            arguments = json.dumps(block["input"], ensure_ascii=False)
            return f"[call] {block['name']} {truncate_middle(arguments, 400)}"
        case "tool_result":
            return f"[result] {truncate_middle(block['content'], 800)}"
    return ""

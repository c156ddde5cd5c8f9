"""Has Claude Code's own model answer a review's requests, through Delta's mod in that program.

The mod runs the hook itself, with a secret in the event. Delta prints each request, and the mod
writes the reply to a file, because it can write a program's stdin only once. A tag made from the
secret shows that the mod wrote the file. No login or key reaches Delta.
"""

import asyncio
import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from delta_core.base.prompts import prompt
from delta_core.base.schema.tokens import Tokens
from delta_core.base.secrets import redact
from delta_core.base.storage import private_dir
from delta_core.base.text import replace_surrogates
from delta_core.model.base import ModelError, ModelRequest, Reply, list_blocks, make_text_block
from delta_core.model.blocks import ask_for_shape
from delta_core.model.structured import describe_shape

_ALIAS = "sonnet"
MOD_MODEL = f"claude-code:{_ALIAS}"
"""The reviewer's name in reports and stored verdicts. Only a hook of Claude Code's can use it."""
MOD_IS_OFF = (
    "Claude Code is your reviewer, but Delta's mod did not run there.",
    "Restart Claude Code. It must be 2.1.287 or later, with mods allowed. To review with a key "
    "instead, run `delta hooks install claude --reviewer key`.",
)
_POLL_SECONDS = 0.02
_TAG_LENGTH = 64


class ModModel:
    """The `Model` of a hook that the mod runs. `relay` prints a line for the mod to read."""

    def __init__(self, secret: str, folder: Path, relay: Callable[[str], None]) -> None:
        self._secret = secret
        self._folder = folder
        self._relay = relay

    async def complete(self, request: ModelRequest) -> Reply:
        file = private_dir(self._folder) / os.urandom(16).hex()
        self._relay(json.dumps({"ask": _build_request(request), "file": str(file)}) + "\n")
        try:
            while (result := self._read_result(file)) is None:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            file.unlink(missing_ok=True)
        return _build_reply(result, request)

    async def close(self) -> None:
        """It holds nothing open."""

    def _read_result(self, file: Path) -> dict[str, Any] | None:
        """What the mod wrote. None if the file is missing, unfinished or somebody else's."""
        with suppress(OSError):
            data, secret = file.read_bytes(), self._secret.encode()
            tag, body = data[:_TAG_LENGTH], data[_TAG_LENGTH:]
            if tag == _digest(secret + _digest(secret + os.fsencode(file) + body)):
                return dict(json.loads(body))
        return None


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _build_request(request: ModelRequest) -> dict[str, Any]:
    """The argument of the mod's model call, which takes one message and no schema."""
    system = f"{request.system}\n\n{prompt('model/no_tools')}"
    if request.schema:
        system = ask_for_shape(system, describe_shape(request.schema))
    blocks: list[dict[str, Any]] = []
    for message in request.messages:
        for block in list_blocks(message):
            blocks.append({"text": replace_surrogates(redact(block["text"]))})
    if request.shared_blocks:
        blocks[request.shared_blocks - 1]["cache"] = True
    asked = {
        "model": _ALIAS,
        "system": replace_surrogates(redact(system)),
        "prompt": blocks,
        "maxTokens": request.max_tokens,
    }
    if request.effort:
        asked["effort"] = request.effort
    return asked


def _build_reply(result: dict[str, Any], request: ModelRequest) -> Reply:
    if not result.get("isAnswered"):
        details = [str(result[key]) for key in ("reason", "status", "error") if result.get(key)]
        raise ModelError(
            f"Claude Code's model gave no answer ({', '.join(details)}).",
            "If your plan's limit is spent, send a prompt once it has been reset.",
        )
    usage = result.get("usage") or {}
    tokens = Tokens(
        input_tokens=usage.get("input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
        cache_read_tokens=usage.get("cache_read_input_tokens") or 0,
        cache_write_tokens=usage.get("cache_creation_input_tokens") or 0,
    )
    # The call does not say why a reply ended, so one that used all its room counts as cut off.
    stop_reason = "max_tokens" if tokens.output_tokens >= request.max_tokens else "end_turn"
    return Reply([make_text_block(replace_surrogates(result["text"]))], stop_reason, tokens)

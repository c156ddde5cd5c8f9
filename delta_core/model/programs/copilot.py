"""Answers each request with one run of GitHub Copilot's command line."""

import asyncio
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from delta_core.base.environment import read_variable
from delta_core.base.prompts import prompt
from delta_core.base.schema.tokens import Tokens
from delta_core.model.base import ModelRequest, Reply, make_text_block
from delta_core.model.blocks import ask_for_shape
from delta_core.model.programs.program import Program, join_messages, redirect_output
from delta_core.model.structured import describe_shape

_OPTIONS = (
    "-s", "--no-ask-user", "--no-custom-instructions", "--disable-builtin-mcps", "--no-auto-update",
    "--no-remote-export",
    "--available-tools", "none",  # No tool has this name. An empty list would mean all of them.
)  # fmt: skip


class Copilot(Program):
    """Runs the user's Copilot. It takes no system prompt or schema, so both go into the prompt."""

    tested_version = "1.0.102"
    trial_command = "copilot -p hello"
    agent_flag = "--agent-command 'copilot --acp'"
    own_variables = ("COPILOT_",)

    async def prepare(self) -> list[str]:
        command = ["copilot", *_OPTIONS]
        # The user's servers would be started for each request, though their tools are not offered.
        config = await asyncio.to_thread(_read_json, _locate_home() / "mcp-config.json")
        for name in config.get("mcpServers") or ():
            command.append(f"--disable-mcp-server={name}")
        return command

    async def ask(self, request: ModelRequest, command: list[str], folder: Path) -> Reply:
        reply, usage = folder / "reply", folder / "usage.json"
        command += ["--usage-output-file", str(usage)]
        if request.model:
            command += ["--model", request.model]
        # Copilot exits if the model takes no effort, so only the user's own choice is passed on.
        if request.effort and request.is_review:
            command += ["--reasoning-effort", request.effort]
        system = request.system
        if request.schema:
            system = ask_for_shape(system, describe_shape(request.schema))
        # Delta's words come first: a prompt that starts with a slash would be run as a command.
        text = "\n\n".join([prompt("model/no_tools"), system, join_messages(request)])
        done = await self.send_prompt(redirect_output(command, reply), text)
        answer = reply.read_text(encoding="utf-8", errors="replace") if reply.exists() else ""
        if done.exit_code != 0:
            raise self.explain_failure(done.stderr.strip() or answer, done.exit_code)
        return Reply([make_text_block(answer)], "end_turn", _count_tokens(_read_json(usage)))


def list_model_settings() -> list[str]:
    """Return those of the user's Copilot settings that decide which model answers, and where."""
    names = ("COPILOT_MODEL", "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_WIRE_MODEL")
    model = _read_json(_locate_home() / "settings.json").get("model", "")
    return [*map(read_variable, names), str(model)]


def _locate_home() -> Path:
    return Path(read_variable("COPILOT_HOME") or os.path.expanduser("~/.copilot"))


def _read_json(path: Path) -> dict[str, Any]:
    """Return the object in one of Copilot's files, or nothing if there is none."""
    with suppress(OSError, ValueError):
        if isinstance(found := json.loads(path.read_bytes()), dict):
            return found
    return {}


def _count_tokens(usage: dict[str, Any]) -> Tokens:
    """Read `--usage-output-file`, whose input includes the cached tokens."""
    counts = [model.get("usage", {}) for model in usage.get("modelMetrics", {}).values()]

    def add_up(name: str) -> int:
        return sum(count.get(name) or 0 for count in counts)

    read, written = add_up("cacheReadTokens"), add_up("cacheWriteTokens")
    return Tokens(
        input_tokens=max(0, add_up("inputTokens") - read - written),
        output_tokens=add_up("outputTokens"),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )

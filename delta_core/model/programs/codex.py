"""Answers each request with one run of `codex exec`."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from delta_core.base.environment import find_variable
from delta_core.base.prompts import prompt
from delta_core.base.providers import Provider
from delta_core.base.schema.command_result import CommandResult
from delta_core.base.schema.tokens import Tokens
from delta_core.base.storage import report_write_errors
from delta_core.events import Emit
from delta_core.model.base import ModelError, ModelRequest, Reply, make_text_block
from delta_core.model.openai.common import make_strict_schema
from delta_core.model.programs import codex_lockdown as lockdown
from delta_core.model.programs.program import (
    NotLoggedIn,
    Program,
    encode_prompt,
    join_messages,
    redirect_output,
)

_QUERY_SECONDS = 30.0
_SWITCHES = (["true"], ["false"])


class _Usage(BaseModel):
    """A turn's tokens. The input includes the cached tokens."""

    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0


class _Failure(BaseModel):
    """Why a turn failed."""

    message: str


class _Event(BaseModel):
    """One line of `codex exec --json`, with the fields that Delta reads."""

    type: str
    message: str = ""
    usage: _Usage | None = None
    error: _Failure | None = None


class Codex(Program):
    """Runs the user's Codex, with the model and the service that its own settings name."""

    tested_version = "0.177"
    trial_command = "codex exec hello"
    agent_flag = "--agent codex"
    own_variables = ("CODEX_", "OPENAI_")

    def __init__(self, provider: Provider, emit: Emit) -> None:
        super().__init__(provider, emit)
        self._config = lockdown.read_user_config()

    async def prepare(self) -> list[str]:
        """Ask this Codex what it has, and return the command that turns all of that off."""
        await self._require_login()
        listed = await self.run(["codex", "features", "list"], _QUERY_SECONDS)
        lines = listed.stdout.splitlines() if listed.exit_code == 0 else []
        features = {words[0] for words in map(str.split, lines) if words[-1:] in _SWITCHES}
        for name in lockdown.ESSENTIAL_FEATURES:
            if features and name not in features:
                cause = f"This Codex has no feature `{name}`, so Delta cannot turn that off."
                raise ModelError(cause, self.update_advice)
        command = ["codex", *lockdown.build_arguments(features, self._config)]
        catalog = self.folder / "models.json"
        await self.run(redirect_output(["codex", "debug", "models"], catalog), _QUERY_SECONDS)
        if await asyncio.to_thread(lockdown.remove_catalog_tools, catalog):
            command += lockdown.format_settings({"model_catalog_json": str(catalog)})
        return command

    async def ask(self, request: ModelRequest, command: list[str], folder: Path) -> Reply:
        system, schema, reply = (folder / name for name in ("system.md", "schema.json", "reply"))
        settings = {"model_instructions_file": str(system), **self._build_stage_header(request)}
        if request.effort:
            settings["model_reasoning_effort"] = request.effort
        command += [*lockdown.format_settings(settings), "-o", str(reply)]
        with report_write_errors(folder):
            instructions = f"{request.system}\n\n{prompt('model/no_tools')}".lstrip()
            system.write_bytes(encode_prompt(instructions))
            if request.schema:
                schema.write_bytes(encode_prompt(json.dumps(make_strict_schema(request.schema))))
                command += ["--output-schema", str(schema)]
        if request.model:
            command += ["-m", request.model]
        done = await self.send_prompt([*command, "-"], join_messages(request))
        events = _read_events(done)
        if done.exit_code != 0 or any(event.error for event in events):
            raise self.explain_failure(_find_cause(events, done.stderr), done.exit_code)
        text = reply.read_text(encoding="utf-8", errors="replace") if reply.exists() else ""
        return Reply([make_text_block(text)], "end_turn", _count_tokens(events))

    async def _require_login(self) -> None:
        """Fail at once without a login, where Codex would first send the prompt several times."""
        own_service = self._config.keys() & {"model_provider", "openai_base_url"}
        if not (own_service or find_variable("CODEX_API_KEY", "OPENAI_API_KEY")):
            status = await self.run(["codex", "login", "status"], _QUERY_SECONDS)
            if "not logged in" in (status.stdout + status.stderr).lower():
                raise NotLoggedIn("codex", "says `codex login status`")

    def _build_stage_header(self, request: ModelRequest) -> dict[str, object]:
        """Return the setting for `x-delta-stage`. Codex's built-in providers take no headers."""
        match self._config:
            case {"model_provider": str(name), "model_providers": dict(providers)} if (
                "base_url" in providers.get(name, {})
            ):
                headers = {"http_headers": {"x-delta-stage": request.stage}}
                return {"model_providers": {name: headers}}
        return {}


def _read_events(done: CommandResult) -> list[_Event]:
    events = []
    for line in done.stdout.split("\n"):
        with suppress(ValidationError):
            events.append(_Event.model_validate_json(line))
    return events


def _count_tokens(events: list[_Event]) -> Tokens:
    usage = next((event.usage for event in events if event.usage), _Usage())
    return Tokens(
        input_tokens=max(0, usage.input_tokens - usage.cached_input_tokens),
        cache_read_tokens=usage.cached_input_tokens,
        output_tokens=usage.output_tokens,
    )


def _find_cause(events: list[_Event], stderr: str) -> str:
    """Return what Codex said about a run that failed."""
    if failures := [event.error.message for event in events if event.error]:
        return failures[-1]
    # Events of type "error" also report attempts that Codex repeats, so they count only now.
    errors = [event.message for event in events if event.type == "error"]
    complaints = [line for line in stderr.splitlines() if line and not line.startswith("WARNING")]
    return " ".join([*errors[-1:], *complaints])

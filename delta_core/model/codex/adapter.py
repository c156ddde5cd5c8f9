"""Answers each request with one run of `codex exec`, in an empty folder."""

import asyncio
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from delta_core.base.credentials import find_variable
from delta_core.base.inner_agent import INNER_AGENT_VARIABLE, TIMEOUT_VARIABLE
from delta_core.base.prompts import prompt
from delta_core.base.providers import Provider
from delta_core.base.schema.command_result import CommandResult
from delta_core.base.secrets import child_environment, redact
from delta_core.base.storage import report_write_errors
from delta_core.base.text import replace_surrogates
from delta_core.errors import UsageError
from delta_core.events import Emit
from delta_core.model.base import ModelError, ModelRequest, Reply, make_text_block
from delta_core.model.codex import lockdown, output
from delta_core.model.openai.strict_schema import make_strict_schema
from delta_core.model.retry import read_seconds
from delta_core.shell.sessions.process import run_process

REPLY_SECONDS = 600.0
RUNS_AT_ONCE = 4
_QUERY_SECONDS = 30.0
_AGENT_STAGES = ("answer", "plan", "execute", "compact")
_OWN_VARIABLES = ("CODEX_", "OPENAI_")
_SWITCHES = (["true"], ["false"])


class Codex:
    """An `Adapter` around the user's Codex program, which uses its own login and settings.

    It takes one message and offers no tools, so it can review and triage but not be the agent.
    """

    address = "the codex program"

    def __init__(self, provider: Provider, emit: Emit) -> None:
        self._seconds = read_seconds(TIMEOUT_VARIABLE, REPLY_SECONDS)
        self._config = lockdown.read_user_config()
        with report_write_errors(Path(tempfile.gettempdir())):
            self._folder = tempfile.TemporaryDirectory(prefix="delta-codex-")
        self._arguments: list[str] = []
        self._preparing = asyncio.Lock()
        self._slots = asyncio.Semaphore(RUNS_AT_ONCE)

    async def complete(self, request: ModelRequest) -> Reply:
        # The settings refuse this too, but an agent folder can name a model of its own.
        if request.stage in _AGENT_STAGES:
            raise UsageError(
                "codex: cannot be the agent's model.",
                "Choose another with --agent-model, or have Codex do the work with --agent codex.",
            )
        async with self._preparing:
            self._arguments = self._arguments or await self._prepare()
        async with self._slots:
            with tempfile.TemporaryDirectory(dir=self._folder.name) as folder:
                return await self._ask(request, Path(folder))

    async def check(self, model: str) -> None:
        messages = [{"role": "user", "content": "Say OK."}]
        await self.complete(ModelRequest("triage", model, "", messages, effort="low"))

    async def close(self) -> None:
        self._folder.cleanup()

    async def _prepare(self) -> list[str]:
        """Ask this Codex what it has, and return the arguments that turn all of that off."""
        await self._require_login()
        listed = await self._run(["codex", "features", "list"], _QUERY_SECONDS)
        lines = listed.stdout.splitlines() if listed.exit_code == 0 else []
        features = {words[0] for words in map(str.split, lines) if words[-1:] in _SWITCHES}
        for name in lockdown.ESSENTIAL_FEATURES:
            if features and name not in features:
                cause = f"This Codex has no feature `{name}`, so Delta cannot turn that off."
                raise ModelError(cause, output.UPDATE_ADVICE)
        arguments = lockdown.build_arguments(features, self._config)
        # The catalog goes to a file, because it may be longer than the output that Delta keeps.
        catalog = Path(self._folder.name, "models.json")
        await self._run(["sh", "-c", 'codex debug models >"$0"', str(catalog)], _QUERY_SECONDS)
        if await asyncio.to_thread(lockdown.remove_catalog_tools, catalog):
            arguments += lockdown.format_settings({"model_catalog_json": str(catalog)})
        return arguments

    async def _require_login(self) -> None:
        """Fail at once without a login, where Codex would first send the prompt several times."""
        own_service = self._config.keys() & {"model_provider", "openai_base_url"}
        if not (own_service or find_variable("CODEX_API_KEY", "OPENAI_API_KEY")):
            status = await self._run(["codex", "login", "status"], _QUERY_SECONDS)
            if "not logged in" in (status.stdout + status.stderr).lower():
                raise output.NotLoggedIn("says `codex login status`")

    async def _ask(self, request: ModelRequest, folder: Path) -> Reply:
        system, schema, reply = (folder / name for name in ("system.md", "schema.json", "reply"))
        settings = {"model_instructions_file": str(system), **self._build_stage_header(request)}
        if request.effort:
            settings["model_reasoning_effort"] = request.effort
        command = ["codex", *self._arguments, *lockdown.format_settings(settings), "-o", str(reply)]
        with report_write_errors(folder):
            system.write_bytes(_encode(f"{request.system}\n\n{prompt('model/no_tools')}".lstrip()))
            if request.schema:
                schema.write_bytes(_encode(json.dumps(make_strict_schema(request.schema))))
                command += ["--output-schema", str(schema)]
        command += ["-m", request.model] if request.model else []
        done = await self._run([*command, "-"], self._seconds, _encode(_join_text(request)))
        if done.timed_out:
            raise ModelError(
                f"Codex gave no answer in {self._seconds:g} seconds, so Delta stopped it.",
                f"Try again. {TIMEOUT_VARIABLE} sets the limit, in seconds.",
            )
        output.raise_for_failure(done)
        text = reply.read_text(encoding="utf-8", errors="replace") if reply.exists() else ""
        return Reply([make_text_block(text)], "end_turn", output.count_tokens(done))

    def _build_stage_header(self, request: ModelRequest) -> dict[str, object]:
        """Return the setting for `x-delta-stage`. Codex's built-in providers take no headers."""
        match self._config:
            case {"model_provider": str(name), "model_providers": dict(providers)} if (
                "base_url" in providers.get(name, {})
            ):
                headers = {"http_headers": {"x-delta-stage": request.stage}}
                return {"model_providers": {name: headers}}
        return {}

    async def _run(
        self, command: Sequence[str], seconds: float, stdin: bytes | None = None
    ) -> CommandResult:
        # Codex may log in with an OpenAI key, which other programs that Delta runs don't get.
        own = {name: value for name, value in os.environ.items() if name.startswith(_OWN_VARIABLES)}
        folder = self._folder.name
        environment = {**child_environment(), **own, "PWD": folder, INNER_AGENT_VARIABLE: "1"}
        return await run_process(
            command, cwd=Path(folder), timeout=seconds, stdin=stdin, env=environment
        )


def _join_text(request: ModelRequest) -> str:
    """Return the text of the request's one message."""
    content = request.messages[-1]["content"]
    return content if isinstance(content, str) else "\n\n".join(b["text"] for b in content)


def _encode(text: str) -> bytes:
    return replace_surrogates(redact(text)).encode()

"""Checks the set-up part by part, and gives the remedy for whatever is wrong."""

import asyncio
import shutil
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from delta_core.base.git.runner import require_git
from delta_core.base.prompts import prompt
from delta_core.base.providers import Provider, split_model_name
from delta_core.base.record import Record
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.schema.rulebook import Rulebook
from delta_core.base.storage import (
    config_file,
    project_dir,
    project_root,
    report_write_errors,
    state_dir,
)
from delta_core.base.text import pluralize
from delta_core.conversation.flow.triage import Triage
from delta_core.errors import DeltaError
from delta_core.hosts.hooks.installing import hook_files
from delta_core.hosts.hooks.installing.status import find_path_fault, read_status
from delta_core.hosts.hooks.reviewing_model import is_host_chosen
from delta_core.model.access import NoAccess
from delta_core.model.base import Adapter, ModelError, ModelRequest
from delta_core.model.errors import BadCredentials, Unreachable
from delta_core.model.meter import require_prices
from delta_core.model.prices import has_price
from delta_core.model.router import Router
from delta_core.review.judge.verdicts import VerdictList
from delta_core.review.project import bind_settings, load_rulebook
from delta_core.settings import Options, Settings, config
from delta_core.shell.permissions.policy import Policy
from delta_core.shell.sessions.process import run_process
from delta_core.shell.sessions.sandbox import Bubblewrap

_PROGRAM_SECONDS = 20


class Diagnosis(Record):
    """What was found about one part of the set-up."""

    topic: str
    state: Literal["ok", "warning", "problem", "skipped"] = "ok"
    detail: str
    remedy: str = ""


class Doctor:
    """Runs the checks of `delta doctor`."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._root = project_root(options.work_dir)
        # What later checks go by if the files turn out to be unreadable.
        self._settings = config.merge(Settings(), Settings(), options)
        self._rulebook: Rulebook | None = None
        self._hooks_can_review = False
        self._may_spend = True

    async def examine(self) -> AsyncIterator[Diagnosis]:
        """Yields each finding. It changes nothing, and runs nothing that the settings name."""
        checks: dict[str, Callable[[], Awaitable[Diagnosis]]] = {
            "git": self._check_git,
            "bash": partial(self._check_program, "bash"),
            "state": partial(asyncio.to_thread, self._check_state),
            "guidelines": partial(asyncio.to_thread, self._check_guidelines),
            "settings": partial(asyncio.to_thread, self._check_settings),
            "sandbox": self._check_sandbox,
        }
        for topic, check in checks.items():
            try:
                yield await check()
            except DeltaError as error:
                # Without these nothing runs, or other models would, so no request is worth paying.
                self._may_spend &= topic not in ("git", "settings")
                yield _make_problem(topic, error)
        # A folder of state that cannot be written has been reported above.
        with suppress(DeltaError):
            for diagnosis in await asyncio.to_thread(self._check_hooks):
                yield diagnosis
        models_by_provider = defaultdict(list)
        for model in dict.fromkeys(name for _, name in self._settings.models):
            models_by_provider[split_model_name(model)[0].name].append(model)
        for models in models_by_provider.values():
            for diagnosis in await self._check_provider(models):
                yield diagnosis

    async def _check_git(self) -> Diagnosis:
        diagnosis = await self._check_program("git")
        await asyncio.to_thread(require_git)
        return diagnosis

    async def _check_program(self, name: str) -> Diagnosis:
        remedy = f"Install {name} with your package manager, and put it on PATH."
        if not (path := shutil.which(name)):
            raise DeltaError(f"{name} is not on PATH.", remedy)
        done = await run_process([path, "--version"], cwd=self._root, timeout=_PROGRAM_SECONDS)
        if done.exit_code != 0:
            raise DeltaError(f"{path} does not run. {done.stderr.strip()}".strip(), remedy)
        return Diagnosis(topic=name, detail=done.stdout.strip().partition("\n")[0])

    def _check_state(self) -> Diagnosis:
        folder = project_dir(self._root)
        with report_write_errors(folder), tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"delta")
        return Diagnosis(topic="state", detail=f"{state_dir()} is writable")

    def _check_guidelines(self) -> Diagnosis:
        book = self._rulebook = load_rulebook(self._options)
        rules = pluralize(len(book.rules), "rule")
        skipped = "".join(f"\nNot in force: {file.path}. {file.reason}" for file in book.skipped)
        if book.bundled:
            detail = f"There is no AGENTS.md, so the {rules} bundled with Delta apply.{skipped}"
            remedy = f"Write your own in {self._root / 'AGENTS.md'}."
            return _make_warning("guidelines", detail, remedy)
        detail = f"{rules} from {', '.join(book.sources)}{skipped}"
        if book.warnings:
            remedy = "Mend the file; `delta rules` shows how it is read."
            return _make_warning("guidelines", "\n".join([detail, *book.warnings]), remedy)
        return Diagnosis(topic="guidelines", detail=detail)

    def _check_settings(self) -> Diagnosis:
        # If the project's file can't be used, the models to check are still the user's own.
        self._settings = config.merge(config.load_user_settings(), Settings(), self._options)
        settings = self._settings = config.load_model_settings(self._root, self._options)
        Policy(self._root, self._options.work_dir, settings.permissions)
        if self._rulebook:
            bind_settings(self._rulebook, settings, self._root)
        if not (self._options.trust or config.is_trusted(self._root)):
            return _make_warning(
                "settings",
                f"{PROJECT_FILE} runs programs or widens permissions, and is not trusted.",
                "Read it, then accept it when Delta asks, or pass --trust in CI.",
            )
        files = filter(Path.exists, (config_file(), self._root / PROJECT_FILE))
        detail = ", ".join(map(str, files)) or "the defaults"
        return Diagnosis(
            topic="settings", detail=f"{detail}; {pluralize(len(settings.checks), 'check')}"
        )

    async def _check_sandbox(self) -> Diagnosis:
        if not self._settings.sandbox.enabled:
            return Diagnosis(topic="sandbox", state="skipped", detail="off; --sandbox tries it")
        sandbox = Bubblewrap(self._root, self._options.work_dir, self._settings.sandbox.network)
        try:
            await sandbox.check()
        finally:
            sandbox.close()
        return Diagnosis(topic="sandbox", detail="bubblewrap starts")

    def _check_hooks(self) -> list[Diagnosis]:
        """One result for each agent that has Delta's hooks, or has fired them."""
        statuses = [read_status(name, self._root) for name in hook_files.NAMES]
        diagnoses = []
        for status in statuses:
            if not (status.hook_files or status.has_fired):
                continue
            if status.reviewer and is_host_chosen(status.name):
                self._hooks_can_review = True
            detail = f"{hook_files.get_title(status.name)}: {status.describe(self._root)}"
            if warnings := status.list_warnings():
                detail = "\n".join([detail, *(warning.cause for warning in warnings)])
                remedy = "\n".join(warning.remedy for warning in warnings)
                diagnoses.append(_make_warning("hooks", detail, remedy))
            else:
                diagnoses.append(Diagnosis(topic="hooks", detail=detail))
        if not diagnoses:
            detail = "none; `delta hooks install` adds them to the agent that you use"
            return [Diagnosis(topic="hooks", state="skipped", detail=detail)]
        if fault := find_path_fault():
            diagnoses.append(_make_warning("hooks", fault.cause, fault.remedy))
        return diagnoses

    async def _check_provider(self, models: list[str]) -> list[Diagnosis]:
        """Check the credentials, the endpoint and each of `models`, which share one provider."""
        router = Router(lambda _: None, self._settings.models)
        provider = split_model_name(models[0])[0]
        try:
            adapter = await router.open_adapter(models[0])
            provider = adapter.provider
            if not self._may_spend:
                return [_name_credentials(provider), _skip("endpoint"), _skip("models")]
            diagnoses = [await self._try_model(adapter, model) for model in models]
        except (NoAccess, BadCredentials) as error:
            return [self._explain_no_access(error), _skip("endpoint"), _skip("models")]
        except DeltaError as error:
            return [_name_credentials(provider), _make_problem("endpoint", error), _skip("models")]
        finally:
            await router.close()
        reached = Diagnosis(topic="endpoint", detail=adapter.address)
        return [_name_credentials(provider), reached, *diagnoses]

    def _explain_no_access(self, error: DeltaError) -> Diagnosis:
        """Missing credentials are only a warning for someone whose hooks review without them."""
        if isinstance(error, NoAccess) and self._hooks_can_review:
            detail = f"{error.cause} Your agent's hooks review without that. Other commands can't."
            return _make_warning("credentials", detail, error.remedy)
        return _make_problem("credentials", error)

    async def _try_model(self, adapter: Adapter, model: str) -> Diagnosis:
        """Send a request for each of a model's roles. A fault of the whole provider is raised."""
        roles = [role for role, name in self._settings.models if name == model]
        for role in roles:
            try:
                reply = await adapter.complete(_build_trial(role, model, self._settings))
                if reply.stop_reason == "refusal":
                    cause = f"It refused a harmless request. {reply.refusal}".strip()
                    raise ModelError(cause, "Choose another model.")
            except (BadCredentials, Unreachable):
                raise
            except ModelError as error:
                cause = f"{model} ({role}): {error.cause}"
                return _make_problem("models", DeltaError(cause, error.remedy))
        try:
            require_prices([model], self._settings.prices, self._settings.max_cost)
        except DeltaError as error:
            return _make_problem("models", error)
        detail = f"{model} ({', '.join(roles)})"
        if not has_price(model, self._settings.prices):
            detail += " has no known price, so it cannot be used with --max-cost."
            return _make_warning("models", detail, "Give it one under `prices` in the settings.")
        return Diagnosis(topic="models", detail=detail)


def _build_trial(role: str, model: str, settings: Settings) -> ModelRequest:
    """Return a small request that uses the same features as a role's real ones."""
    messages = [{"role": "user", "content": prompt(f"hosts/doctor_{role}")}]
    _, name = split_model_name(model)
    request = ModelRequest("triage", name, prompt("hosts/doctor"), messages, max_tokens=1024)
    if role == "agent":
        path = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
        tool = {"name": "read_file", "description": "Reads a file.", "input_schema": path}
        return replace(request, stage="answer", tools=[tool], growing=True)
    if role == "reviewer":
        effort = settings.review_effort
        return replace(request, stage="work-review", schema=VerdictList, effort=effort)
    return replace(request, schema=Triage, effort="low")


def _name_credentials(provider: Provider) -> Diagnosis:
    return Diagnosis(topic="credentials", detail=f"from {provider.find_credentials()}")


def _make_problem(topic: str, error: DeltaError) -> Diagnosis:
    return Diagnosis(topic=topic, state="problem", detail=error.cause, remedy=error.remedy)


def _make_warning(topic: str, detail: str, remedy: str) -> Diagnosis:
    return Diagnosis(topic=topic, state="warning", detail=detail, remedy=remedy)


def _skip(topic: str) -> Diagnosis:
    return Diagnosis(topic=topic, state="skipped", detail="not checked until that is mended")

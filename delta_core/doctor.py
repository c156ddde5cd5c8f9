"""Checks the set-up part by part, and gives the remedy for whatever is wrong."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Literal

from delta_core.base.filenames import PROJECT_FILE
from delta_core.base.record import Record
from delta_core.base.storage import (
    config_file,
    project_dir,
    project_root,
    report_write_errors,
    state_dir,
)
from delta_core.base.text import pluralize
from delta_core.checks.suite import CheckSuite
from delta_core.errors import DeltaError
from delta_core.git.runner import require_git
from delta_core.model.anthropic.credentials import MissingCredentials, find_credential_source
from delta_core.model.anthropic.errors import BadCredentials, Unreachable
from delta_core.model.base import ModelError
from delta_core.model.prices import find_price
from delta_core.model.providers import connect
from delta_core.permissions.policy import Policy
from delta_core.rules.discovery import load_rules
from delta_core.schema.rulebook import Rulebook
from delta_core.settings import Options, Settings, config
from delta_core.shell.process import run_process
from delta_core.shell.sandbox import Bubblewrap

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

    async def examine(self) -> AsyncIterator[Diagnosis]:
        """Changes nothing in the project, and runs nothing that its settings name."""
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
                yield _problem(topic, error)
        async for diagnosis in self._check_api():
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
        book = self._rulebook = load_rules(self._options.work_dir, self._options.agents_md)
        rules = pluralize(len(book.rules), "rule")
        if book.bundled:
            detail = f"There is no AGENTS.md, so the {rules} bundled with Delta apply."
            return _warning("guidelines", detail, f"Write your own in {self._root / 'AGENTS.md'}.")
        detail = f"{rules} from {', '.join(book.sources)}"
        if book.warnings:
            remedy = "Mend the file; `delta rules` shows how it is read."
            return _warning("guidelines", "\n".join([detail, *book.warnings]), remedy)
        return Diagnosis(topic="guidelines", detail=detail)

    def _check_settings(self) -> Diagnosis:
        settings = self._settings = config.load_settings(self._root, self._options)
        Policy(self._root, self._options.work_dir, settings.permissions)
        if self._rulebook:
            CheckSuite(settings.checks, self._rulebook, self._root)
        if not (self._options.trust or config.is_trusted(self._root)):
            return _warning(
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

    async def _check_api(self) -> AsyncIterator[Diagnosis]:
        api = connect(lambda _: None)
        found = Diagnosis(topic="credentials", detail=f"from {find_credential_source()}")
        try:
            endpoint = await api.endpoint()
            faults = {}
            for name in dict.fromkeys(self._settings.models.model_dump().values()):
                faults[name] = await _catch_model_error(endpoint.check(name))
        except (MissingCredentials, BadCredentials) as error:
            diagnoses = [_problem("credentials", error), *map(_skip, ("endpoint", "models"))]
        except DeltaError as error:
            diagnoses = [found, _problem("endpoint", error), _skip("models")]
        else:
            reached = Diagnosis(topic="endpoint", detail=endpoint.address)
            diagnoses = [found, reached, *(self._describe_model(*pair) for pair in faults.items())]
        finally:
            await api.close()
        for diagnosis in diagnoses:
            yield diagnosis

    def _describe_model(self, name: str, fault: ModelError | None) -> Diagnosis:
        roles = ", ".join(role for role, model in self._settings.models if model == name)
        if fault:
            return _problem("models", DeltaError(f"{name} ({roles}): {fault.cause}", fault.remedy))
        if find_price(name, self._settings.prices) is None:
            detail = f"{name} ({roles}) has no known price, so --max-cost does not count it."
            return _warning("models", detail, "Give it one under `prices` in the settings.")
        return Diagnosis(topic="models", detail=f"{name} ({roles})")


async def _catch_model_error(check: Awaitable[None]) -> ModelError | None:
    """What is wrong with one model. A fault that holds for all of them is raised."""
    try:
        await check
    except (BadCredentials, Unreachable):
        raise
    except ModelError as error:
        return error
    return None


def _problem(topic: str, error: DeltaError) -> Diagnosis:
    return Diagnosis(topic=topic, state="problem", detail=error.cause, remedy=error.remedy)


def _warning(topic: str, detail: str, remedy: str) -> Diagnosis:
    return Diagnosis(topic=topic, state="warning", detail=detail, remedy=remedy)


def _skip(topic: str) -> Diagnosis:
    return Diagnosis(topic=topic, state="skipped", detail="not checked until that is mended")

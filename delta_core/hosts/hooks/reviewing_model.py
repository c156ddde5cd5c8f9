"""Chooses the model that reviews in an agent's hooks, and limits how long a hook waits for it."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path

from delta_core.base.providers import split_model_name
from delta_core.conversation.journal.event_log import EventLog
from delta_core.errors import DeltaError
from delta_core.hosts.hooks.claude_mod import MOD_IS_OFF, MOD_MODEL, ModModel
from delta_core.model.access import NoAccess
from delta_core.model.base import ModelError, ModelRequest, PromptTooLong, Reply
from delta_core.model.retry import read_seconds
from delta_core.model.router import Router
from delta_core.settings import Options, config

HOSTS = ("claude", "codex", "copilot")
"""The agents whose own program can supply a model."""
PATIENCE_SECONDS = 45.0
"""How long an endpoint may fail. It is short, because no hook can show that it is retrying."""
# Silence is borne a little longer, so that an endpoint which only fails is given up for its reason.
_SILENCE_FACTOR = 1.1


def is_host_chosen(agent: str) -> bool:
    """Whether the agent's own program supplies the reviewing model.

    Only the user's own settings count, since the choice spends that user's plan.
    """
    return agent in config.load_user_settings().host_reviewers


def choose_options(agent: str, root: Path) -> Options:
    """The options with which this agent's hooks work in the project at `root`."""
    if not is_host_chosen(agent):
        return Options(work_dir=root)
    if agent == "claude":
        return Options(work_dir=root, model=MOD_MODEL)
    return Options(work_dir=root, provider=agent)


class TimedModel:
    """The `Model` of one hook. It must answer by `deadline`, a Unix time.

    A reply that is arriving is awaited, and an endpoint that fails or stays silent is given up
    soon. Every fault becomes a `ModelError`, so that the review still reports what checks found.
    `mod` is the model that came with the event, if Claude Code's mod sent it.
    """

    def __init__(self, log: EventLog, deadline: float, mod: ModModel | None) -> None:
        self._router = Router(log.emit, patience=PATIENCE_SECONDS)
        self._deadline = deadline
        self._mod = mod
        patience = read_seconds("DELTA_RETRY_SECONDS", PATIENCE_SECONDS)
        stall_seconds = read_seconds("DELTA_STALL_SECONDS", patience)
        self._longest_silence = max(stall_seconds, patience * _SILENCE_FACTOR)
        self._seconds_lost = 0.0
        """The time that failed requests have taken since the last reply. Later ones get less."""

    async def complete(self, request: ModelRequest) -> Reply:
        began, lost_before = time.monotonic(), self._seconds_lost
        try:
            reply = await self._complete_in_time(request)
        except PromptTooLong:
            raise
        except ModelError:
            self._seconds_lost = max(self._seconds_lost, lost_before + time.monotonic() - began)
            raise
        except NoAccess as error:
            # The other ways to get a model are flags, which a hook does not take.
            others = "`delta hooks status` shows the other ways to get a reviewer."
            raise ModelError(error.cause, f"{error.steps[0]} {others}") from error
        except DeltaError as error:
            raise ModelError(error.cause, error.remedy) from error
        self._seconds_lost = 0.0
        return reply

    async def close(self) -> None:
        await self._router.close()

    async def _complete_in_time(self, request: ModelRequest) -> Reply:
        if self._seconds_lost >= self._longest_silence:
            raise self._explain_silence()
        try:
            async with asyncio.timeout(self._deadline - time.time()):
                if request.model == MOD_MODEL:
                    return await self._ask_mod(request)
                # An agent's program prints nothing before its whole reply, so it may be silent.
                if split_model_name(request.model)[0].is_program:
                    return await self._router.complete(request)
                return await self._ask_endpoint(request)
        except TimeoutError:
            raise ModelError("The model had not answered when the hook's time ran out.") from None

    async def _ask_mod(self, request: ModelRequest) -> Reply:
        if not self._mod:
            raise ModelError(*MOD_IS_OFF)
        return await self._mod.complete(request)

    async def _ask_endpoint(self, request: ModelRequest) -> Reply:
        silence = asyncio.timeout(self._longest_silence - self._seconds_lost)

        def restart_silence() -> None:
            if not silence.expired():
                silence.reschedule(asyncio.get_running_loop().time() + self._longest_silence)

        try:
            async with silence:
                return await self._router.complete(replace(request, on_data=restart_silence))
        except TimeoutError:
            raise self._explain_silence() from None

    def _explain_silence(self) -> ModelError:
        return ModelError(
            f"The model gave no answer for {self._longest_silence:.0f} seconds.",
            "Try again later. For a slow server, raise DELTA_STALL_SECONDS.",
        )

"""Runs one job of a conversation at a time, so that it can be interrupted and always ends well."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from delta_core.base.crash import to_user_error
from delta_core.base.secrets import redact
from delta_core.events import Notice, Result, Usage
from delta_core.journal.entries import NoteLeft
from delta_core.model.meter import OverBudget
from delta_core.prompts import prompt
from delta_core.runtime.runtime import Bench
from delta_core.runtime.stop import Stop

T = TypeVar("T")


class Runner:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._turn = asyncio.Lock()
        self._job: asyncio.Task[object] | None = None

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    def interrupt(self) -> None:
        # A second cancellation would cut short the clean-up of the first.
        if self._job and not self._job.cancelling():
            self._job.cancel()

    async def drain(self) -> None:
        self.interrupt()
        async with self._turn:
            pass

    async def request(self, job: Callable[[], Awaitable[Result]]) -> Result:
        """Whatever happens, the last event is a `Result`."""
        async with self._turn:
            bench, result = self._bench, Result(status="cancelled", summary="Interrupted")
            bench.memory.usage = Usage()
            try:
                result = await self._run(job) or result
            except Stop as stop:
                result = stop.result
            except OverBudget as error:
                result = Result(status="needs_input", summary="Over budget", questions=[str(error)])
            except Exception as error:
                result = Result(
                    status="failed", summary="Failed", text=redact(str(to_user_error(error)))
                )
            finally:
                await self._conclude(result)
            return result

    async def run_command(self, job: Callable[[], Awaitable[object]]) -> None:
        """A job with no `Result`. It reports through events."""
        async with self._turn:
            try:
                await self._run(job)
            except Exception as error:
                self._report(error)

    async def _run(self, job: Callable[[], Awaitable[T]]) -> T | None:
        """None if the job was interrupted."""
        self._bench.budget.reset()
        self._job = task = asyncio.ensure_future(job())
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            self.interrupt()
            with suppress(Exception, asyncio.CancelledError):
                await task
            raise
        finally:
            self._job = None
        return None if task.cancelled() else task.result()

    async def _conclude(self, result: Result) -> None:
        bench, memory = self._bench, self._bench.memory
        try:
            change = await bench.pending.change()
            passed = result.status in ("approved", "waived")
            if passed or not bench.pending.needs_review(change):
                bench.pending.end(change)
            if passed and bench.sessions.has_jobs():
                bench.channel.warn(
                    "A background job is still running. This review does not cover what it "
                    "writes from now on."
                )
            if said := "\n".join([result.text] * result.inferred + result.questions):
                bench.channel.record(NoteLeft(text=prompt("left_open", said=said)))
        except Exception as error:
            self._report(error)
        result.conversation_id = bench.channel.journal.id
        result.pending = memory.change.ledger is not None
        result.review = result.review or memory.request.report
        result.usage = memory.usage.model_copy(deep=True)
        result.at = time.time()
        bench.channel.emit_anyway(result)

    def _report(self, error: Exception) -> None:
        self._bench.channel.emit_anyway(
            Notice(text=redact(str(to_user_error(error))), level="error")
        )

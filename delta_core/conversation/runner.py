"""Runs one job of a conversation at a time, so that it can be interrupted and always ends well."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from delta_core.agent.host import Stop, over_budget
from delta_core.base.crash import to_user_error
from delta_core.base.prompts import prompt
from delta_core.base.schema.changes import Rescue
from delta_core.base.secrets import redact
from delta_core.conversation.journal.entries import NoteLeft
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.pending import PendingChange
from delta_core.conversation.runtime import Runtime
from delta_core.events import Notice, Result, Usage
from delta_core.model.meter import OverBudget
from delta_core.review.report.caveats import describe_rescues

T = TypeVar("T")


class Runner:
    """Runs jobs one after another, and turns whatever ends them into events."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._turn = asyncio.Lock()
        self._job: asyncio.Task[object] | None = None

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    def interrupt(self) -> None:
        """Cancels the running job, if there is one."""
        # A second cancellation would cut short the clean-up of the first.
        if self._job and not self._job.cancelling():
            self._job.cancel()

    async def drain(self) -> None:
        """Interrupts the running job, and waits for it to end."""
        self.interrupt()
        async with self._turn:
            pass

    async def request(self, job: Callable[[], Awaitable[Result]]) -> Result:
        """Runs a request. Whatever happens, its last event is a `Result`."""
        async with self._turn:
            runtime, result = self._runtime, Result(status="cancelled", summary="Interrupted")
            runtime.state.usage = Usage()
            try:
                result = await self._run(job) or result
            except Stop as stop:
                result = stop.result
            except OverBudget as error:
                result = over_budget(error).result
            except Exception as error:
                result = Result(
                    status="failed", summary="Failed", text=redact(str(to_user_error(error)))
                )
            finally:
                await self._conclude(result)
            return result

    async def run_command(self, job: Callable[[], Awaitable[object]]) -> None:
        """Runs a job that has no `Result`, and reports its errors as notices."""
        async with self._turn:
            with _report_errors(self._runtime.log):
                await self._run(job)

    async def run_in_turn(self, job: Callable[[], Awaitable[T]]) -> T:
        """Runs a short job between the others, and leaves its errors to the caller."""
        async with self._turn:
            return await job()

    async def _run(self, job: Callable[[], Awaitable[T]]) -> T | None:
        """Runs a job as a task of its own. None means that it was interrupted."""
        self._runtime.budget.reset()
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
        """Settles what a request leaves behind, and then emits its result."""
        log, pending = self._runtime.log, self._runtime.pending
        with _report_errors(log):
            await self._runtime.model.discard_early(at_once=result.status == "cancelled")
        with _report_errors(log):
            if not result.passed and not pending.needs_review(change := await pending.change()):
                pending.end(change)
            if result.passed and pending.has_jobs():
                log.warn(
                    "A background job is still running. This review does not cover what it "
                    "writes from now on, which is part of this conversation's next change."
                )
            inferred = [result.text] if result.inferred else []
            if said := "\n".join(inferred + result.questions):
                log.record(NoteLeft(text=prompt("conversation/left_open", said=said)))
        await end_request(log, pending, result)


async def end_request(log: EventLog, pending: PendingChange, result: Result) -> None:
    """Completes `result` and emits it, whatever fails meanwhile. A pass also ends the change."""
    with _report_errors(log):
        result.rescued = await pending.take_rescued()
        result.summary += _describe_rescued(result.rescued)
        if result.passed:
            # A new snapshot could hold edits that the review did not see.
            tracker = pending.tracker
            pending.end(await tracker.describe_recorded() if tracker else None)
    result.conversation_id = log.journal.id
    result.pending = log.state.change.tracker_state is not None
    result.owed = [rule.id for rule in log.state.change.list_owed()]
    result.review = result.review or log.state.request.report
    if result.review and result.passed:
        result.caveats = [*result.review.caveats, *describe_rescues(result.rescued)]
    result.usage = log.state.usage.model_copy(deep=True)
    result.at = time.time()
    log.emit_anyway(result)


@contextmanager
def _report_errors(log: EventLog) -> Iterator[None]:
    """Turns an error in the block into a notice."""
    try:
        yield
    except Exception as error:
        log.emit_anyway(Notice(text=redact(str(to_user_error(error))), level="error"))


def _describe_rescued(rescued: list[Rescue]) -> str:
    if not rescued:
        return ""
    more = f", and {len(rescued) - 1:,} more" if len(rescued) > 1 else ""
    return f"; rescued your edit of {rescued[0].path} to {rescued[0].copy_path}{more}"

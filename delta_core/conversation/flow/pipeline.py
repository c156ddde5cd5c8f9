"""The flow. Any stage may also end the request by raising `Stop`.

request ─▶ triage ── read-only ─▶ answer ─▶ answered
              │ edits               │ it edits ─▶ plan; a command changed files ─▶ work review
              ├─ no new plan needed ─┐
              ▼                      ▼
  reply ◀── plan ⇄ plan review ─▶ execute ⇄ readiness ─▶ work review ─▶ approved, deferred
              ▲        │ no plan     ▲                       │ below 5/5
              ▼        ▼ can pass    └─────── revise ────────┘
        questions ◀─ infer intent ─▶ reply from context

Triage, plan review and readiness each send the next stage's first request early: see `overlap`.
"""

from delta_core.base.prompts import prompt
from delta_core.conversation.flow.executing import (
    answer,
    conclude_without_change,
    execute,
    has_work,
)
from delta_core.conversation.flow.planning import escalate, infer_intent, plan
from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.flow.stall import StallWatch
from delta_core.conversation.flow.triage import skip_planning, triage
from delta_core.conversation.work_review import make_result, review_pending_change
from delta_core.events import Result
from delta_core.review.report.feedback import write_feedback


async def run(request: RequestContext) -> Result:
    """Takes a new request through every stage."""
    pending = request.runtime.pending
    before = await pending.digest(await pending.change())
    verdict = await triage(request)
    if verdict.kind == "read_only" and (answered := await answer(request, before)):
        if answered.changed_files:
            return await review_until_passed(request)
        return Result(status="answered", summary="Answered", text=answered.text)

    if task := skip_planning(request, verdict):
        await execute(request, task)
        return await review_until_passed(request, before)

    task = prompt("conversation/plan")
    while (outcome := await plan(request, task)).state != "accepted":
        if outcome.state == "replied":
            return await reply_without_plan(request, outcome.text, before)
        inference = await infer_intent(request, outcome.text)
        if inference.sufficient:
            return await reply_from_context(request, inference.reply)
        task = await escalate(request, inference.questions)

    await execute(request, prompt("conversation/execute", plan=request.progress.plan))
    return await review_until_passed(request, before)


async def resume(request: RequestContext) -> Result:
    """Takes up a request that failed or was interrupted, where it stopped."""
    progress = request.progress
    if not (progress.plan or progress.unplanned):
        return await run(request)
    if not progress.executed:
        task = (
            prompt("conversation/resume", plan=progress.plan)
            if progress.plan
            else prompt("conversation/resume_unplanned")
        )
        await execute(request, task)
    return await review_until_passed(request)


async def review_until_passed(request: RequestContext, before: str = "") -> Result:
    """Reviews the work, and sends the agent back to revise it until every rule holds or is owed.

    `before` is the digest of any earlier work that was pending when the request began. If the
    request has left that as it was, the agent is not sent back.
    """
    watch, pending = StallWatch(request), request.runtime.pending
    revises = not before or await pending.digest(await pending.change()) != before
    while await has_work(request):
        precedents = request.runtime.project.rulebook.precedents
        report = await review_pending_change(request.runtime)
        if report.status == "rejected" and revises:
            if cause := watch.count_failure(report):
                await watch.ask(cause, report)
            if not request.has_ruled_on_all(report, precedents):
                task = prompt(
                    "conversation/revise", lead="Stage: Execute.", feedback=write_feedback(report)
                )
                await execute(request, task)
        elif report.status != "unreviewed" and request.runtime.state.unread:
            await execute(request, prompt("conversation/message_waiting"))
            revises = True
        else:
            return make_result(report, request.progress.reply)
    return conclude_without_change(request)


async def reply_without_plan(request: RequestContext, reply: str, before: str) -> Result:
    """Ends a request with the agent's reply that nothing should change, unless something has."""
    pending = request.runtime.pending
    if (change := await pending.change()) and (change.unseen or not change.empty):
        return await review_until_passed(request, before)
    # As in an answer, commands that changed no file need no review. Earlier requests' still do.
    if change and not request.runtime.state.change.requests:
        pending.end(change)
    return Result(status="answered", summary="Answered: nothing changed", text=reply)


async def reply_from_context(request: RequestContext, reply: str) -> Result:
    """Ends a request for which no plan was accepted. What commands changed is still judged."""
    result = Result(status="answered", summary="Answered from context", text=reply)
    if (change := await request.runtime.pending.change()) and not change.empty:
        result = make_result(await review_pending_change(request.runtime), reply)
    return result.model_copy(update={"inferred": True})

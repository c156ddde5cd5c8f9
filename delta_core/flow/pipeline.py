"""The flow. Any stage may also end the request by raising `Stop`.

request ─▶ triage ── read-only ─▶ answer ─▶ answered
              │ edits               │ it edits ─▶ plan; a command changed files ─▶ work review
              ▼
            plan ⇄ plan review ─▶ execute ⇄ readiness ─▶ work review ─▶ approved
              ▲        │ fifth failure ▲                     │ below 5/5
              │        ▼               └────── revise ───────┘
           answers ◀─ infer intent ─▶ reply from context
"""

from delta_core.events import Result
from delta_core.flow.answering import answer, is_read_only
from delta_core.flow.executing import execute, has_work, nothing_done
from delta_core.flow.planning import MAX_ATTEMPTS, escalate, infer_intent, review_plan
from delta_core.flow.request import RequestContext
from delta_core.flow.stall import StallWatch
from delta_core.prompts import prompt
from delta_core.review.feedback import write_feedback
from delta_core.runtime.work_review import result_from_report, review_pending_change


async def run(request: RequestContext) -> Result:
    if await is_read_only(request) and (answered := await answer(request)):
        if answered.changed_files:
            return await review_until_passed(request)
        return Result(status="answered", summary="Answered", text=answered.text)

    task = prompt("plan")
    while objection := await plan(request, task):
        inference = await infer_intent(request, objection)
        if inference.sufficient:
            return await reply_from_context(request, inference.reply)
        task = await escalate(request, inference.questions)

    await execute(request, prompt("execute", plan=request.state.plan))
    return await review_until_passed(request)


async def resume(request: RequestContext) -> Result:
    """Takes up a request that failed or was interrupted, where it stopped."""
    if not request.state.plan:
        return await run(request)
    if not request.state.executed:
        await execute(request, prompt("resume", plan=request.state.plan))
    return await review_until_passed(request)


async def plan(request: RequestContext, task: str) -> str | None:
    """None once a plan is accepted; otherwise the objection to the last attempt."""
    for attempt in range(1, MAX_ATTEMPTS + 1):
        reply = await request.turn("plan", task, attempt, MAX_ATTEMPTS)
        objection = await review_plan(request, reply, attempt)
        if objection is None:
            return None
        task = objection
    return task


async def review_until_passed(request: RequestContext) -> Result:
    watch = StallWatch(request)
    while await has_work(request):
        report = await review_pending_change(request.bench)
        if report.status == "rejected":
            if cause := watch.cause(report):
                await watch.ask(cause, report)
            if not request.has_waived_all(report):
                await execute(request, prompt("revise", feedback=write_feedback(report)))
        elif report.passed and request.bench.memory.unread:
            await execute(request, prompt("message_waiting"))
        else:
            return result_from_report(report, request.state.reply)
    return nothing_done(request)


async def reply_from_context(request: RequestContext, reply: str) -> Result:
    """No plan was accepted, so nothing is revised. What commands changed is still judged."""
    result = Result(status="answered", summary="Answered from context", text=reply)
    if (change := await request.bench.pending.change()) and not change.empty:
        result = result_from_report(await review_pending_change(request.bench), reply)
    return result.model_copy(update={"inferred": True})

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
from delta_core.flow.executing import execute, has_work, result_without_change
from delta_core.flow.planning import MAX_ATTEMPTS, PlanReview, escalate, infer_intent, review_plan
from delta_core.flow.request import RequestContext
from delta_core.flow.stall import StallWatch
from delta_core.prompts import prompt
from delta_core.review.feedback import write_feedback
from delta_core.runtime.work_review import result_from_report, review_pending_change


async def run(request: RequestContext) -> Result:
    """Takes a new request through every stage."""
    if await is_read_only(request) and (answered := await answer(request)):
        if answered.changed_files:
            return await review_until_passed(request)
        return Result(status="answered", summary="Answered", text=answered.text)

    task = prompt("plan")
    while not (review := await plan(request, task)).accepted:
        inference = await infer_intent(request, review.objection)
        if inference.sufficient:
            return await reply_from_context(request, inference.reply)
        task = await escalate(request, inference.questions)

    await execute(request, prompt("execute", plan=request.progress.plan))
    return await review_until_passed(request)


async def resume(request: RequestContext) -> Result:
    """Takes up a request that failed or was interrupted, where it stopped."""
    if not request.progress.plan:
        return await run(request)
    if not request.progress.executed:
        await execute(request, prompt("resume", plan=request.progress.plan))
    return await review_until_passed(request)


async def plan(request: RequestContext, task: str) -> PlanReview:
    """Has the agent plan until a plan is accepted or the attempts run out."""
    for attempt in range(1, MAX_ATTEMPTS + 1):
        turn = await request.run_turn("plan", task, attempt, MAX_ATTEMPTS)
        review = await review_plan(request, turn.reply, attempt)
        if review.accepted:
            break
        task = review.objection
    return review


async def review_until_passed(request: RequestContext) -> Result:
    """Reviews the work, and sends the agent back to revise it until every rule holds."""
    watch = StallWatch(request)
    while await has_work(request):
        report = await review_pending_change(request.runtime)
        if report.status == "rejected":
            if cause := watch.count_failure(report):
                await watch.ask(cause, report)
            if not request.has_waived_all(report):
                await execute(request, prompt("revise", feedback=write_feedback(report)))
        elif report.passed and request.runtime.state.unread:
            await execute(request, prompt("message_waiting"))
        else:
            return result_from_report(report, request.progress.reply)
    return result_without_change(request)


async def reply_from_context(request: RequestContext, reply: str) -> Result:
    """Ends a request for which no plan was accepted. What commands changed is still judged."""
    result = Result(status="answered", summary="Answered from context", text=reply)
    if (change := await request.runtime.pending.change()) and not change.empty:
        result = result_from_report(await review_pending_change(request.runtime), reply)
    return result.model_copy(update={"inferred": True})

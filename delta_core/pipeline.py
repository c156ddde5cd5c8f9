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
from delta_core.prompts import prompt
from delta_core.review.feedback import feedback
from delta_core.stages.answering import answer, is_read_only
from delta_core.stages.executing import execute, has_work, nothing_done
from delta_core.stages.judging import conclusion, judge_work
from delta_core.stages.planning import MAX_ATTEMPTS, escalate, infer_intent, review_plan
from delta_core.stages.request import Request
from delta_core.stages.stall import StallWatch


async def run(request: Request) -> Result:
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


async def resume(request: Request) -> Result:
    """Takes up a request that failed or was interrupted, where it stopped."""
    if not request.state.plan:
        return await run(request)
    if not request.state.executed:
        await execute(request, prompt("resume", plan=request.state.plan))
    return await review_until_passed(request)


async def plan(request: Request, task: str) -> str | None:
    """None once a plan is accepted; otherwise the objection to the last attempt."""
    for attempt in range(1, MAX_ATTEMPTS + 1):
        reply = await request.turn("plan", task, attempt, MAX_ATTEMPTS)
        objection = await review_plan(request, reply, attempt)
        if objection is None:
            return None
        task = objection
    return task


async def review_until_passed(request: Request) -> Result:
    watch = StallWatch(request)
    while await has_work(request):
        report = await judge_work(request.bench)
        if report.status == "rejected":
            if cause := watch.cause(report):
                await watch.ask(cause, report)
            if not request.has_waived_all(report):
                await execute(request, prompt("revise", feedback=feedback(report)))
        elif report.passed and request.bench.memory.unread:
            await execute(request, prompt("message_waiting"))
        else:
            return conclusion(report, request.state.reply)
    return nothing_done(request)


async def reply_from_context(request: Request, reply: str) -> Result:
    """No plan was accepted, so nothing is revised. What commands changed is still judged."""
    result = Result(status="answered", summary="Answered from context", text=reply)
    if (change := await request.bench.pending.change()) and not change.empty:
        result = conclusion(await judge_work(request.bench), reply)
    return result.model_copy(update={"inferred": True})

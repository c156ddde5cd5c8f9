"""Puts the pending change before the reviewer."""

from delta_core.changes.tracker import Tracker
from delta_core.events import Result, StageStarted
from delta_core.runtime.runtime import Bench
from delta_core.schema.activity import AgentActivity
from delta_core.schema.report import Report

_MAX_LOOKS = 3


async def review_pending_change(bench: Bench, *, publishing: str = "") -> Report:
    """One review. A pass holds for the files as they are when this returns."""
    memory = bench.memory
    for _ in range(_MAX_LOOKS):
        tracker = await bench.pending.begin(bench.project.bar)
        number = memory.request.reviews + 1
        bench.channel.emit(StageStarted(stage="work-review", attempt=number))
        activity = AgentActivity(
            request=request_text(bench),
            plan=memory.request.plan,
            steps=list(memory.change.steps),
            reply=memory.request.reply,
            publishing=publishing,
        )
        report = await bench.reviewer().review_work(
            tracker, activity, waivers=dict(memory.change.waivers), round=number
        )
        if not report.passed or not await _moved(bench, tracker, report):
            return report
        bench.channel.warn("The change moved while it was being reviewed, so that review is void.")
    cause = "the files keep changing. End whatever is writing to them, then review again"
    return report.model_copy(update={"status": "unreviewed", "summary": f"Unreviewed: {cause}"})


def request_text(bench: Bench) -> str:
    """What the user asked for, with enough of the conversation to make sense of "yes, do it"."""
    *older, latest = bench.memory.requests or [""]
    parts = [f"An earlier request that is part of this change:\n{text}" for text in older]
    if earlier := bench.memory.request.earlier:
        parts.insert(0, f"The conversation so far (the agent's words are claims):\n{earlier}")
    return "\n\n".join([*parts, f"The request:\n{latest}"]) if parts else latest


async def _moved(bench: Bench, tracker: Tracker, report: Report) -> bool:
    """The user's edits to other files do not count."""
    judged, now = report.snapshot, await tracker.change()
    if judged is None or now.after == judged:
        return False
    if now.after.head != judged.head or not {file.path for file in now.files} <= set(report.files):
        return True
    for path in report.files:
        if await bench.workspace.read(judged, path) != await bench.workspace.read(now.after, path):
            return True
    return False


def result_from_report(report: Report, reply: str) -> Result:
    match report.status:
        case "empty" | "checks_passed":
            return Result(status="answered", summary=report.summary, text=reply)
        case status:
            return Result(status=status, summary=report.summary, text=reply, review=report)

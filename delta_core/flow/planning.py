"""The plan, its review, and what follows five failures."""

from pydantic import BaseModel

from delta_core.errors import UsageError
from delta_core.events import AgentMessage, Choice, PlanProposed, QuestionAsked, StageStarted
from delta_core.flow.request import RequestContext
from delta_core.journal.entries import PlanAccepted
from delta_core.prompts import prompt
from delta_core.review.feedback import write_feedback
from delta_core.runtime.stop import Stop, needs_user
from delta_core.runtime.work_review import request_text
from delta_core.schema.plan import parse_plan

MAX_ATTEMPTS = 5
_MAX_QUESTIONS = 5


class Inference(BaseModel):
    sufficient: bool
    reply: str = ""
    questions: list[str] = []


async def review_plan(request: RequestContext, reply: str, attempt: int) -> str | None:
    """What is wrong with the plan in `reply`. None means that it is accepted."""
    bench = request.bench
    while True:
        try:
            plan, text = parse_plan(reply)
        except UsageError as error:
            request.channel.warn(
                f"Attempt {attempt} of {MAX_ATTEMPTS} is not a valid plan. {error}"
            )
            return prompt("plan_invalid", error=error)
        request.channel.emit(PlanProposed(plan=plan, yaml=text, attempt=attempt))
        request.channel.emit(StageStarted(stage="plan-review", attempt=attempt, limit=MAX_ATTEMPTS))
        work_dir = bench.workspace.work_dir.relative_to(bench.workspace.root)
        paths = [str(work_dir / path) for step in plan.steps for path in step.files]
        request.gate.announce_rules_for(paths)
        report = await bench.reviewer().review_plan(
            request_text(bench),
            text,
            paths=[str(work_dir), *paths],
            context=await bench.workspace.recent_activity(),
            waivers=dict(bench.memory.change.waivers),
            round=attempt,
        )
        if report.status == "rejected":
            return prompt("plan_rejected", plan=text, feedback=write_feedback(report))
        if not report.passed:
            cause = " ".join(report.notes)
            raise Stop(
                "unreviewed", "Unreviewed: the plan was not judged, so it was not run", text=cause
            )
        if (
            not bench.settings.plan_approval
            or (reply := await _users_version(request, text)) == text
        ):
            request.channel.record(PlanAccepted(yaml=text))
            return None


async def _users_version(request: RequestContext, plan: str) -> str:
    question = QuestionAsked(
        kind="plan",
        text="The plan passed review. Carry it out?",
        choices=[
            Choice(id="accept", label="Accept"),
            Choice(id="edit", label="Edit it", prompt="The plan, as YAML", initial=plan),
            Choice(id="stop", label="Stop"),
        ],
    )
    while answer := await request.channel.ask(question):
        if answer.choice == "accept":
            return plan
        if answer.choice != "edit":
            raise Stop("cancelled", "Stopped before the plan was carried out")
        try:
            return parse_plan(answer.text)[1]
        except UsageError as error:
            request.channel.warn(str(error))
            question = question.model_copy(deep=True)
            question.choices[1].initial = answer.text
    raise needs_user("`plan_approval` is on. Run this in a terminal to accept the plan.")


async def infer_intent(request: RequestContext, objection: str) -> Inference:
    bench = request.bench
    commands = [f"$ {s.command} (exit {s.exit_code})" for s in bench.memory.recent_commands]
    text = prompt(
        "infer_input",
        request=request_text(bench),
        activity=await bench.workspace.recent_activity(),
        commands="\n".join(commands) or "(none)",
        reply=request.state.reply or "(none)",
        objection=objection,
    )
    inference = await request.ask_model("infer", bench.settings.models.reviewer, text, Inference)
    if inference and inference.sufficient and inference.reply.strip():
        request.channel.emit(AgentMessage(text=inference.reply))
        return inference
    questions = [q.strip() for q in (inference.questions if inference else ()) if q.strip()]
    return Inference(sufficient=False, questions=questions[:_MAX_QUESTIONS] or [_fallback(request)])


def _fallback(request: RequestContext) -> str:
    if (report := request.state.report) and report.failures:
        rule = report.failures[0]
        return f"No plan could meet rule {rule.id} ({rule.text}). How should the work go about it?"
    return "No valid plan came of this request. What exactly should change, and in which files?"


async def escalate(request: RequestContext, questions: list[str]) -> str:
    """Puts the questions to the user, and returns the agent's next task."""
    answers = []
    for number, text in enumerate(questions, 1):
        question = QuestionAsked(kind="escalation", text=text, number=number, total=len(questions))
        answer = await request.channel.ask(question)
        if answer is None:
            raise needs_user(*questions[number - 1 :])
        answers.append(f"Q: {text}\nA: {answer.text}")
    return prompt("plan_answers", answers="\n\n".join(answers))

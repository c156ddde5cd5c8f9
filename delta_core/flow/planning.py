"""The plan, its review, and what follows five failures."""

from typing import NamedTuple

from pydantic import BaseModel

from delta_core.errors import UsageError
from delta_core.events import AgentMessage, Choice, PlanProposed, QuestionAsked, StageStarted
from delta_core.flow.request import RequestContext
from delta_core.journal.entries import PlanAccepted
from delta_core.prompts import prompt
from delta_core.review.feedback import write_feedback
from delta_core.runtime.reviewers import make_reviewer
from delta_core.runtime.stop import Stop, needs_user
from delta_core.runtime.work_review import request_text
from delta_core.schema.plan import parse_plan

MAX_ATTEMPTS = 5
_MAX_QUESTIONS = 5


class Inference(BaseModel):
    sufficient: bool
    reply: str = ""
    questions: list[str] = []


class PlanReview(NamedTuple):
    """Whether a plan may be carried out."""

    accepted: bool
    objection: str = ""
    """What the agent is told about a plan that was not accepted."""


async def review_plan(request: RequestContext, reply: str, attempt: int) -> PlanReview:
    """Reviews the plan in `reply`, and again if the user edits it while approving it."""
    runtime = request.runtime
    while True:
        try:
            plan, text = parse_plan(reply)
        except UsageError as error:
            request.log.warn(f"Attempt {attempt} of {MAX_ATTEMPTS} is not a valid plan. {error}")
            return PlanReview(accepted=False, objection=prompt("plan_invalid", error=error))
        request.log.emit(PlanProposed(plan=plan, yaml=text, attempt=attempt))
        request.log.emit(StageStarted(stage="plan-review", attempt=attempt, limit=MAX_ATTEMPTS))
        work_dir = runtime.workspace.work_dir.relative_to(runtime.workspace.root)
        paths = [str(work_dir / path) for step in plan.steps for path in step.files]
        request.gate.announce_rules_for(paths)
        reviewer = make_reviewer(runtime.project.current, runtime.model, request.log.emit)
        report = await reviewer.review_plan(
            request_text(runtime.state),
            text,
            paths=[str(work_dir), *paths],
            context=await runtime.workspace.recent_activity(),
            waivers=dict(runtime.state.change.waivers),
            round=attempt,
        )
        if report.status == "rejected":
            objection = prompt("plan_rejected", plan=text, feedback=write_feedback(report))
            return PlanReview(accepted=False, objection=objection)
        if not report.passed:
            cause = " ".join(report.notes)
            raise Stop(
                "unreviewed", "Unreviewed: the plan was not judged, so it was not run", text=cause
            )
        if (
            not runtime.project.settings.plan_approval
            or (reply := await _ask_for_approval(request, text)) == text
        ):
            request.log.record(PlanAccepted(yaml=text))
            return PlanReview(accepted=True)


async def _ask_for_approval(request: RequestContext, plan: str) -> str:
    """Returns the plan as the user accepted or edited it."""
    question = QuestionAsked(
        kind="plan",
        text="The plan passed review. Carry it out?",
        choices=[
            Choice(id="accept", label="Accept"),
            Choice(id="edit", label="Edit it", prompt="The plan, as YAML", initial=plan),
            Choice(id="stop", label="Stop"),
        ],
    )
    while answer := await request.log.ask(question):
        if answer.choice == "accept":
            return plan
        if answer.choice != "edit":
            raise Stop("cancelled", "Stopped before the plan was carried out")
        try:
            return parse_plan(answer.text)[1]
        except UsageError as error:
            request.log.warn(str(error))
            question = question.model_copy(deep=True)
            question.choices[1].initial = answer.text
    raise needs_user("`plan_approval` is on. Run this in a terminal to accept the plan.")


async def infer_intent(request: RequestContext, objection: str) -> Inference:
    """Asks a model, once every plan has failed, for a reply or for questions to the user."""
    runtime = request.runtime
    commands = [f"$ {s.command} ({s.describe_ending()})" for s in runtime.state.recent_commands]
    text = prompt(
        "infer_input",
        request=request_text(runtime.state),
        activity=await runtime.workspace.recent_activity(),
        commands="\n".join(commands) or "(none)",
        reply=request.progress.reply or "(none)",
        objection=objection,
    )
    inference = await request.ask_model(
        "infer", runtime.project.settings.models.reviewer, text, Inference
    )
    if inference and inference.sufficient and inference.reply.strip():
        request.log.emit(AgentMessage(text=inference.reply))
        return inference
    questions = [q.strip() for q in (inference.questions if inference else ()) if q.strip()]
    return Inference(
        sufficient=False,
        questions=questions[:_MAX_QUESTIONS] or [_write_fallback_question(request)],
    )


def _write_fallback_question(request: RequestContext) -> str:
    if (report := request.progress.report) and report.failures:
        rule = report.failures[0]
        return f"No plan could meet rule {rule.id} ({rule.text}). How should the work go about it?"
    return "No valid plan came of this request. What exactly should change, and in which files?"


async def escalate(request: RequestContext, questions: list[str]) -> str:
    """Puts the questions to the user, and returns the agent's next task."""
    answers = []
    for number, text in enumerate(questions, 1):
        question = QuestionAsked(kind="escalation", text=text, number=number, total=len(questions))
        answer = await request.log.ask(question)
        if answer is None:
            raise needs_user(*questions[number - 1 :])
        answers.append(f"Q: {text}\nA: {answer.text}")
    return prompt("plan_answers", answers="\n\n".join(answers))

"""The agent's attempts at a plan, and the review of each."""

from typing import Literal, NamedTuple

from delta_core.agent.stop import Stop, needs_user
from delta_core.base.prompts import prompt
from delta_core.base.schema.plan import parse_plan, parse_planner_message
from delta_core.conversation.flow.escalation import escalate
from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.journal.entries import PlanAccepted
from delta_core.conversation.work_review import describe_request
from delta_core.errors import UsageError
from delta_core.events import AgentMessage, Choice, PlanProposed, QuestionAsked, StageStarted
from delta_core.review.report.feedback import write_feedback
from delta_core.review.reviewers import make_reviewer

MAX_ATTEMPTS = 5
MAX_QUESTION_ROUNDS = 5


class PlanOutcome(NamedTuple):
    """How an attempt at a plan ended."""

    state: Literal["accepted", "rejected", "needs_user", "replied", "sent_back"]
    text: str = ""
    """The objection to a plan that was not accepted, or the reply that nothing should change."""


async def plan(request: RequestContext, task: str) -> PlanOutcome:
    """Has the agent plan until a plan is accepted, it replies instead, or no plan can pass.

    Its questions go to the user and use no attempt, for up to `MAX_QUESTION_ROUNDS` rounds. When
    the user sends a plan back with feedback, the attempts start again.
    """
    attempt, rounds = 1, 0
    while True:
        reply = (await request.run_turn("plan", task, attempt, MAX_ATTEMPTS)).reply
        try:
            message = parse_planner_message(reply)
        except UsageError as error:
            outcome = _reject_unreadable(request, error, attempt)
        else:
            if message is None:
                outcome = await review_plan(request, reply, attempt)
            elif message.reply:
                request.log.emit(AgentMessage(text=message.reply))
                return PlanOutcome("replied", message.reply)
            elif rounds < MAX_QUESTION_ROUNDS:
                task, rounds = await escalate(request, message.questions), rounds + 1
                continue
            else:
                request.log.warn("The agent keeps asking questions, so it is told to plan now.")
                outcome = PlanOutcome(
                    "rejected", prompt("conversation/plan_no_more_questions", rounds=rounds)
                )
        if outcome.state == "sent_back":
            task, attempt = outcome.text, 1
            continue
        if outcome.state != "rejected" or attempt == MAX_ATTEMPTS:
            return outcome
        task, attempt = outcome.text, attempt + 1


def _reject_unreadable(request: RequestContext, error: UsageError, attempt: int) -> PlanOutcome:
    request.log.warn(f"Attempt {attempt} of {MAX_ATTEMPTS} is not a valid plan. {error}")
    return PlanOutcome("rejected", prompt("conversation/plan_invalid", error=error))


async def review_plan(request: RequestContext, reply: str, attempt: int) -> PlanOutcome:
    """Reviews the plan in `reply`, and again if the user edits it while approving it."""
    runtime = request.runtime
    while True:
        try:
            plan, text = parse_plan(reply)
        except UsageError as error:
            return _reject_unreadable(request, error, attempt)
        request.log.emit(PlanProposed(plan=plan, yaml=text, attempt=attempt))
        request.log.emit(StageStarted(stage="plan-review", attempt=attempt, limit=MAX_ATTEMPTS))
        work_dir = runtime.workspace.work_dir.relative_to(runtime.workspace.root)
        paths = [str(work_dir / path) for step in plan.steps for path in step.files]
        request.gate.announce_rules_for(paths)
        reviewer = make_reviewer(runtime.project.current, runtime.model, request.log.emit)
        report = await reviewer.review_plan(
            describe_request(runtime.state),
            text,
            paths=[str(work_dir), *paths],
            context=await runtime.workspace.recent_activity(),
            waivers=dict(runtime.state.change.waivers),
            round=attempt,
        )
        if report.status == "rejected":
            objection = prompt(
                "conversation/plan_rejected", plan=text, feedback=write_feedback(report)
            )
            stuck = any(rule.needs_user for rule in report.failures)
            return PlanOutcome("needs_user" if stuck else "rejected", objection)
        if not report.passed:
            cause = " ".join(report.notes)
            raise Stop(
                "unreviewed", "Unreviewed: the plan was not judged, so it was not run", text=cause
            )
        reply = text
        if runtime.project.settings.plan_approval:
            reply, feedback = await _ask_for_approval(request, text)
            if feedback:
                task = prompt("conversation/plan_feedback", plan=text, feedback=feedback)
                return PlanOutcome("sent_back", task)
        if reply == text:
            request.log.record(PlanAccepted(yaml=text))
            return PlanOutcome("accepted")


async def _ask_for_approval(request: RequestContext, plan: str) -> tuple[str, str]:
    """Returns the plan as the user accepted or edited it, and their feedback if they gave any."""
    question = QuestionAsked(
        kind="plan",
        text="The plan passed review. Carry it out?",
        choices=[
            Choice(id="accept", label="Accept"),
            Choice(id="edit", label="Edit it", prompt="The plan, as YAML", initial=plan),
            Choice(id="stop", label="Stop"),
            Choice(id="guide", label="Plan again", prompt="What should change?"),
        ],
    )
    while answer := await request.log.ask(question):
        if answer.choice == "accept":
            return plan, ""
        if answer.choice == "guide":
            if answer.text.strip():
                return plan, answer.text
            continue
        if answer.choice != "edit":
            raise Stop("cancelled", "Stopped before the plan was carried out")
        try:
            return parse_plan(answer.text)[1], ""
        except UsageError as error:
            request.log.warn(str(error))
            question = question.model_copy(deep=True)
            question.choices[1].initial = answer.text
    raise needs_user("Plan approval is on. Run this in a terminal to accept the plan.")

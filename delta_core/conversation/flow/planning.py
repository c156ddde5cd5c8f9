"""The agent's attempts at a plan, the review of each, and turning to the user if none passes."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from delta_core.agent.host import Stop, needs_user
from delta_core.base.prompts import prompt
from delta_core.base.schema.plan import parse_plan, parse_planner_message
from delta_core.conversation.flow.overlap import overlap
from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.flow.stall import offer_to_set_aside, set_aside
from delta_core.conversation.journal.entries import PlanAccepted
from delta_core.conversation.owed import list_may_wait, name_rules, record_deferral
from delta_core.conversation.work_review import describe_request
from delta_core.errors import UsageError
from delta_core.events import AgentMessage, Choice, PlanProposed, QuestionAsked, StageStarted
from delta_core.review.report.feedback import write_feedback
from delta_core.review.reviewers import make_reviewer

_MAX_QUESTIONS = 5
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
        paths = []
        for step in plan.steps:
            paths += [str(work_dir / path) for path in step.files]
        request.gate.announce_rules_for(paths)
        reviewer = make_reviewer(runtime.project.current, runtime.model, request.log.emit)
        reviewing = reviewer.review_plan(
            describe_request(runtime.state),
            text,
            paths=[str(work_dir), *paths],
            context=await runtime.workspace.recent_activity(),
            waivers=dict(runtime.state.change.waivers),
            round=attempt,
            may_wait=list_may_wait(runtime.state, runtime.project.rulebook),
        )
        executing = request.rehearse_turn("execute", prompt("conversation/execute", plan=text))
        report = await overlap(runtime, reviewing, next_stage=executing)
        if report.failures and runtime.state.change.defers_next:
            record_deferral(request.log, runtime.project.rulebook, _list_failing(request))
            continue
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


class Inference(BaseModel):
    """A reply to the user if the context is sufficient for one, or else questions for them."""

    sufficient: bool
    reply: str = ""
    questions: list[str] = []


async def infer_intent(request: RequestContext, objection: str) -> Inference:
    """Asks a model, once no plan can pass, for a reply or for questions to the user."""
    runtime = request.runtime
    commands = [f"$ {s.command} ({s.describe_ending()})" for s in runtime.state.recent_commands]
    text = prompt(
        "conversation/infer_input",
        request=describe_request(runtime.state),
        activity=await runtime.workspace.recent_activity(),
        commands="\n".join(commands) or "(none)",
        reply=request.progress.reply or "(none)",
        objection=objection,
    )
    inference = await runtime.ask_model(
        "infer",
        runtime.project.settings.models.reviewer,
        prompt("conversation/infer"),
        text,
        Inference,
    )
    if inference and inference.sufficient and inference.reply.strip():
        request.log.emit(AgentMessage(text=inference.reply))
        return inference
    proposed = inference.questions if inference else []
    questions = [question.strip() for question in proposed if question.strip()]
    return Inference(sufficient=False, questions=questions or [_write_fallback_question(request)])


def _write_fallback_question(request: RequestContext) -> str:
    if (report := request.progress.report) and report.failures:
        rule = next((r for r in report.failures if r.needs_user), report.failures[0])
        return f"No plan could meet rule {rule.id} ({rule.text}). How should the work go about it?"
    return "No valid plan came of this request. What exactly should change, and in which files?"


def _list_failing(request: RequestContext) -> list[str]:
    """The ids of the rules that the last plan failed, if it was rejected."""
    report = request.progress.report
    return [rule.id for rule in report.failures] if report else []


async def escalate(request: RequestContext, questions: list[str]) -> str:
    """Puts the questions to the user, and returns the agent's next task.

    If the last plan failed rules, the user may set those aside instead of answering.
    """
    answers, questions = [], questions[:_MAX_QUESTIONS]
    failing = _list_failing(request)
    asked = _build_questions(questions, failing, again=request.asked_about.issuperset(failing))
    request.asked_about.update(failing)
    for position, question in enumerate(asked):
        answer = await request.log.ask(question)
        if answer is None:
            raise needs_user(*questions[position:])
        if answer.choice == "stop":
            raise Stop("cancelled", "Stopped: no plan passed review")
        if await set_aside(request, failing, answer):
            return prompt("conversation/plan_set_aside", rules=name_rules(failing))
        answers.append(f"Q: {question.text}\nA: {answer.text}")
    return prompt("conversation/plan_answers", answers="\n\n".join(answers))


def _build_questions(texts: list[str], failing: list[str], *, again: bool) -> list[QuestionAsked]:
    """Makes a question of each text. `failing` holds the ids of the rules that the plan fails.

    `again` means that the user has answered about those rules before, which did not settle them.
    Then there is one question, whose choices can set the rules aside.
    """
    shortcuts = offer_to_set_aside(failing)
    if failing and again:
        lead = f"The plan still fails {name_rules(failing)}, and only a choice sets a rule aside."
        answer = Choice(id="guide", label="Answer in words", prompt="What should the plan do?")
        choices = [*shortcuts, answer, Choice(id="stop", label="Stop")]
        return [QuestionAsked(kind="stall", text="\n".join([lead, *texts]), choices=choices)]
    return [
        QuestionAsked(
            kind="escalation",
            text=text,
            detail=f"The plan fails {name_rules(failing)}." if failing else "",
            shortcuts=shortcuts,
            number=number,
            total=len(texts),
        )
        for number, text in enumerate(texts, 1)
    ]

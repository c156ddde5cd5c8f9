"""Turning to the user while planning: inferring what they want, and asking them."""

from pydantic import BaseModel

from delta_core.agent.stop import needs_user
from delta_core.base.prompts import prompt
from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.work_review import describe_request
from delta_core.events import AgentMessage, QuestionAsked

_MAX_QUESTIONS = 5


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
    inference = await request.ask_model(
        "infer",
        runtime.project.settings.models.reviewer,
        prompt("conversation/infer"),
        text,
        Inference,
    )
    if inference and inference.sufficient and inference.reply.strip():
        request.log.emit(AgentMessage(text=inference.reply))
        return inference
    questions = [q.strip() for q in (inference.questions if inference else ()) if q.strip()]
    return Inference(
        sufficient=False,
        questions=questions or [_write_fallback_question(request)],
    )


def _write_fallback_question(request: RequestContext) -> str:
    if (report := request.progress.report) and report.failures:
        rule = next((r for r in report.failures if r.needs_user), report.failures[0])
        return f"No plan could meet rule {rule.id} ({rule.text}). How should the work go about it?"
    return "No valid plan came of this request. What exactly should change, and in which files?"


async def escalate(request: RequestContext, questions: list[str]) -> str:
    """Puts the questions to the user, and returns the agent's next task."""
    answers, questions = [], questions[:_MAX_QUESTIONS]
    for number, text in enumerate(questions, 1):
        question = QuestionAsked(kind="escalation", text=text, number=number, total=len(questions))
        answer = await request.log.ask(question)
        if answer is None:
            raise needs_user(*questions[number - 1 :])
        answers.append(f"Q: {text}\nA: {answer.text}")
    return prompt("conversation/plan_answers", answers="\n\n".join(answers))

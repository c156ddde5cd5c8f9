"""A conversation as Markdown. Outside text is fenced or escaped, so it stays text."""

import re
from collections.abc import Iterable

from delta_core import events
from delta_core.base.text import code_block, escape_controls
from delta_core.review.report.markdown import escape_markdown, format_inline_code, format_markdown


def export_markdown(conversation_id: str, stream: Iterable[events.Event]) -> str:
    """Write a conversation's messages, plans, tool calls and reviews as one Markdown document."""
    blocks = [f"# Conversation {conversation_id}"]
    titles: dict[str, str] = {}
    for event in stream:
        if isinstance(event, events.ToolStarted):
            titles[event.call_id] = event.action.command or event.action.title
        elif isinstance(event, events.ToolFinished):
            exit_code = f", exit {event.exit_code}" if event.exit_code is not None else ""
            blocks.append(
                f"- {format_inline_code(titles.get(event.call_id, '?'))}: {event.state}{exit_code}"
            )
        else:
            blocks += _format_event(event)
    return "\n\n".join(blocks)


def _format_event(event: events.Event) -> list[str]:
    match event:
        case events.UserMessage():
            return [
                "The user added:" if event.steering else "## Request",
                _format_code_block(event.text),
            ]
        case events.AgentMessage(thought=False) if event.text:
            return ["The agent said:", _format_code_block(event.text)]
        case events.PlanProposed():
            return [f"### Plan, attempt {event.attempt}", _format_code_block(event.yaml, "yaml")]
        case events.Reviewed():
            report = re.sub(r"^#", "###", format_markdown(event.report).strip(), flags=re.MULTILINE)
            return [f"### {event.subject.capitalize()} review {event.round}", report]
        case events.QuestionAsked():
            return [f"**Question:** {escape_markdown(event.text)}"]
        case events.QuestionAnswered():
            answer = " ".join(filter(None, (event.choice, event.text)))
            return [f"**Answer:** {escape_markdown(answer)}"]
        case events.Notice():
            return [f"**{event.level.capitalize()}:** {escape_markdown(event.text)}"]
        case events.Result():
            return _format_result(event)
    return []


def _format_result(result: events.Result) -> list[str]:
    blocks = [f"### Result: {escape_markdown(result.summary or result.status)}"]
    blocks += map(escape_markdown, result.caveats)
    if result.status == "failed":
        blocks.append(f"**Cause:** {escape_markdown(result.text)}")
    if result.review and result.review.passed and (snapshot := result.review.snapshot):
        blocks.append(f"Snapshot: tree `{snapshot.tree}`, HEAD `{snapshot.head or 'none'}`")
    return blocks


def _format_code_block(text: str, language: str = "text") -> str:
    return code_block(escape_controls(text), language)

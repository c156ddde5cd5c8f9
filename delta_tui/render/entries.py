"""Draws each kind of event as an entry of the conversation."""

from __future__ import annotations

from typing import TYPE_CHECKING

from delta_core.base.schema.defects import group_failures
from delta_core.base.text import pluralize
from delta_tui.render import verdicts
from delta_tui.render.lines import (
    BAD,
    FAINT,
    GOOD,
    KEY,
    MUTED,
    OWED,
    WARN,
    Lines,
    assemble,
    hang,
    indent,
    join_with_dots,
    shade,
    wrap,
)
from delta_tui.render.row import Row

if TYPE_CHECKING:
    from delta_core import events
    from delta_tui.render.markdown import MarkdownStream

OUTCOMES = {
    "approved": ("✓", "Approved", GOOD),
    "answered": ("✓", "Answered", MUTED),
    "waived": ("~", "Waived", WARN),
    "deferred": ("»", "Deferred", OWED),
    "rejected": ("✗", "Rejected", BAD),
    "needs_input": ("?", "Needs you", WARN),
    "unreviewed": ("?", "Unreviewed", WARN),
    "failed": ("✗", "Failed", BAD),
    "cancelled": ("■", "Interrupted", WARN),
}
BULLET = ("● ", "$accent")
_LEVELS = {"info": ("· ", MUTED), "warning": ("! ", WARN), "error": ("✗ ", BAD)}
_LISTED_FAILURES = 5
_THOUGHT_TAIL = 600


def draw_user_message(event: events.UserMessage, width: int) -> Lines:
    """Draw what the user sent, on a band of its own."""
    note = "  (for the agent's next step)" if event.steering else ""
    text = assemble((event.text, "bold"), (note, FAINT))
    return shade(wrap(text, width - 1, ("❯ ", KEY)), width, "$panel")


def draw_agent_message(text: str, width: int) -> Lines:
    """Draw an agent's reply as Markdown, after a bullet."""
    from delta_tui.render.markdown import draw_markdown  # not needed for the first frame

    return hang(draw_markdown(text, width - 2), BULLET)


def draw_thought(text: str, width: int) -> Lines:
    """Draw the agent's reasoning, fainter than its replies."""
    return wrap((text.strip(), f"italic {MUTED}"), width, ("∴ ", FAINT))


class LiveText:
    """The row of a reply or thought that is still arriving."""

    def __init__(self, *, thought: bool) -> None:
        draw = self._draw_thought if thought else self._draw_reply
        self.row = Row(draw, gap=True)
        self._stream: MarkdownStream | None = None
        self._indented: Lines = []

    def _draw_thought(self, width: int) -> Lines:
        text = self.row.text
        if len(text) > _THOUGHT_TAIL:
            text = f"…{text[-_THOUGHT_TAIL:]}"
        return draw_thought(text, width)

    def _draw_reply(self, width: int) -> Lines:
        from delta_tui.render.markdown import MarkdownStream  # not needed for the first frame

        if self._stream is None or self._stream.width != width - 2:
            self._stream, self._indented = MarkdownStream(width - 2), []
        ending = self._stream.read(self.row.text)
        self._indented += self._hang(self._stream.settled[len(self._indented) :])
        return self._indented + self._hang(ending)

    def _hang(self, lines: Lines) -> Lines:
        if self._indented:
            return hang(lines, "  ")
        return hang(lines, BULLET)


def draw_notice(text: str, level: str, width: int) -> Lines:
    """Draw a line of Delta's own. `level` is `info`, `warning` or `error`."""
    mark, colour = _LEVELS[level]
    return wrap((text, colour), width, (mark, colour))


def draw_retry(event: events.Retrying, width: int) -> Lines:
    """Draw why a model request failed, and when it is tried again."""
    wait = f"Trying again in {event.wait_seconds:.0f}s ({event.attempt}/{event.limit})."
    return draw_notice(f"{event.reason.rstrip('.')}. {wait}", "warning", width)


def draw_plan(event: events.PlanProposed, width: int) -> Lines:
    """Draw a plan's goal and its numbered steps."""
    title = "Plan" if event.attempt == 1 else "Revised plan"
    lines = wrap(assemble((f"{title}: ", "bold"), event.plan.goal), width, ("◆ ", "$primary"))
    for number, step in enumerate(event.plan.steps, 1):
        lines += wrap((step.title, MUTED), width, (f"  {number}. ", FAINT))
    return lines


def describe_review(event: events.Reviewed) -> tuple[str, str, str]:
    """Return a review's mark, title and colour. Only a whole request is called approved."""
    subject, report = event.subject.capitalize(), event.report
    if report.status == "waived":
        return "~", f"{subject} passed with a waiver", WARN
    if report.passed:
        return "✓", "Plan accepted" if event.subject == "plan" else "Work passed review", GOOD
    if report.status == "deferred":
        return "»", f"{subject} deferred", OWED
    if report.status == "rejected":
        return "✗", f"{subject} rejected", BAD
    if report.status == "unreviewed":
        return "?", f"{subject} unreviewed", WARN
    return "–", "Nothing to review" if report.status == "empty" else "Checks passed", MUTED


def count_failures(report: events.Report) -> str:
    """Return words such as "2 rules failed, 1 owed", or "" if nothing stops a pass."""
    parts = []
    if report.due_failures:
        parts.append(f"{pluralize(len(report.due_failures), 'rule')} failed")
    if report.owed:
        parts.append(f"{len(report.owed)} owed")
    return ", ".join(parts)


def draw_review(event: events.Reviewed, width: int) -> Lines:
    """Draw how a review came out, with its first few failures, its flags and its notes."""
    mark, title, colour = describe_review(event)
    count = count_failures(event.report)
    parts = (title, f"bold {colour}"), (f"round {event.round}", MUTED), count and (count, MUTED)
    lines = wrap(join_with_dots(*parts), width, (f"{mark} ", f"bold {colour}"))
    # A pass has its warnings, its flags and some of its notes as caveats, which the result shows.
    caveats = event.report.caveats
    defects = [defect for defect in group_failures(event.report) if defect.blocks or not caveats]
    for defect in defects[:_LISTED_FAILURES]:
        first, *others = (rule.id for rule in defect.rules)
        also = f" (also breaks {', '.join(others)})" if others else ""
        label = f"  {first} ", BAD
        if defect.owed:
            label = f"  {first} owed ", OWED
        elif not defect.blocks:
            label = f"  {first} warning ", WARN
        lines += wrap((defect.reason + also, MUTED), width, label)
    if (more := len(defects) - _LISTED_FAILURES) > 0:
        lines += wrap((f"and {more} more", FAINT), width, "  ")
    for flag in [] if caveats else event.report.flags:
        lines += indent(verdicts.draw_flag(flag, width - 2), "  ")
    for note in event.report.notes:
        if note not in caveats:
            lines += wrap((note, MUTED), width, "  ")
    return lines


def draw_answer(
    question: events.QuestionAsked, event: events.QuestionAnswered, width: int
) -> Lines:
    """Draw a question that has been answered, with the answer under it."""
    labels = {choice.id: choice.label for choice in (*question.choices, *question.shortcuts)}
    label = labels.get(event.choice or "", "")
    lines = wrap(question.text, width, ("? ", f"bold {WARN}"))
    return lines + wrap((": ".join(filter(None, (label, event.text))), "bold"), width, ("❯ ", KEY))


def draw_earlier_approval(event: events.Result, width: int) -> Lines:
    """Draw an approval muted, so it isn't taken for a verdict on files changed since."""
    text = ": ".join(filter(None, ("Passed at that point", event.counts)))
    return wrap((text, MUTED), width, ("✓ ", GOOD)) + _draw_caveats(event, MUTED, width)


def _draw_caveats(event: events.Result, colour: str, width: int) -> Lines:
    lines: Lines = []
    for text in event.caveats:
        lines += wrap((text, colour), width, ("  ! ", colour))
    return lines


def draw_result(event: events.Result, said: bool, width: int, *, watching: bool = False) -> Lines:
    """Draw how a request ended. `said` is whether its text is already on screen."""
    mark, word, colour = OUTCOMES[event.status]
    summary = event.summary or word
    if event.caveats and event.counts:
        # The caveats say more fully what the end of the summary does.
        summary = f"{word}: {event.counts}"
    lines = wrap((summary, f"bold {colour}"), width - 1, (f"{mark} ", f"bold {colour}"))
    if event.status != "answered":
        lines = shade(lines, width, f"{colour} 14%")
    lines += _draw_caveats(event, WARN, width)
    notes = [] if said or event.text in summary else [event.text]
    notes += [f"• {question}" for question in event.questions if question not in event.text]
    for note in notes:
        lines += wrap(note, width, "  ")
    if hints := _list_hints(event, watching=watching):
        lines += wrap((" ".join(hints), MUTED), width, "  ")
    return lines


def _list_hints(event: events.Result, *, watching: bool) -> list[str]:
    """List what the user should know or can do, now that a request has ended."""
    hints = []
    if event.inferred:
        hints.append("Inferred from context: no plan passed review.")
    if event.status in ("failed", "unreviewed") and not watching:
        hints.append("/retry goes on from here.")
    if event.owed and event.status in ("deferred", "answered"):
        way = "Ask for it, or /waive it."
        hints.append(f"Publishing waits for what is owed: {', '.join(event.owed)}. {way}")
    elif event.pending:
        ways = "/waive or /override" if watching else "/review or /undo"
        hints.append(f"The change is pending: /diff, {ways}.")
    return hints

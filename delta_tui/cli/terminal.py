"""The front end for a plain terminal: progress and questions on stderr."""

import asyncio
import difflib
import os
import sys
import termios

from delta_core import events
from delta_core.base.schema.command_result import describe_ending
from delta_core.base.schema.defects import Defect, group_failures
from delta_core.base.schema.tool_calls import Action
from delta_core.base.text import escape_invisible
from delta_core.events import PermissionAnswered, PermissionAsked, QuestionAnswered, QuestionAsked
from delta_tui.cli.output import say

_STAGE_TITLES = {
    "triage": "Triage",
    "answer": "Answer",
    "plan": "Plan",
    "plan-review": "Plan review",
    "infer": "Infer intent",
    "execute": "Execute",
    "readiness": "Readiness",
    "work-review": "Work review",
    "compact": "Compacting",
    "suggest": "Drafting checks",
}


async def confirm(question: str) -> bool | None:
    """Ask for a yes or a no. None means that there is no terminal, or input ended."""
    line = await _read_line(f"{question} [y/N] ") if is_interactive() else None
    return None if line is None else line.lower() in ("y", "yes")


class Terminal:
    """The `Frontend` of commands such as `delta run`. It prints progress and reads answers."""

    def __init__(self) -> None:
        self._held_message = ""

    def show(self, event: events.Event) -> None:
        # Hold each agent message until something follows it. The last one is the result, which
        # goes to stdout and must not be printed twice.
        if isinstance(event, events.AgentMessage):
            if not event.thought:
                self._print_held_message()
                self._held_message = event.text
        elif isinstance(event, events.Result):
            if self._held_message == event.text:
                self._held_message = ""
            self._print_held_message()
        elif line := _describe_event(event):
            if isinstance(event, events.ToolStarted | events.PlanProposed):
                self._print_held_message()
            say(line)

    async def permit(self, request: PermissionAsked) -> PermissionAnswered | None:
        """Ask whether a tool call may run. None means that there is no terminal, or input ended."""
        if not is_interactive():
            return None
        say(_describe_action(request.action))
        if request.reason:
            say(request.reason)
        always = f"a = always ({', '.join(request.always)}), " if request.always else ""
        edits = "e = all edits, " if request.offers_all_edits else ""
        label = f"Allow? y = once, {edits}{always}n [reason] = no: "
        while (line := await _read_line(label)) is not None:
            if answer := _parse_permission(request, line):
                return answer
        return None

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        """Ask a question. None means that there is no terminal, or the user gave no answer."""
        if not is_interactive():
            return None
        count = f"({question.number}/{question.total}) " if question.total > 1 else ""
        say(f"\n{count}{question.text}")
        if question.detail:
            say(escape_invisible(question.detail))
        if not question.choices:
            return await _read_typed_answer(question.shortcuts)
        for number, choice in enumerate(question.choices, 1):
            say(f"  {number}. {choice.label}")
        while (line := await _read_line("Your choice: ")) is not None:
            if picked := _match_choice(question.choices, line.lower()):
                return await _complete_choice(picked)
        return None

    def _print_held_message(self) -> None:
        if self._held_message:
            say(self._held_message)
        self._held_message = ""


def _parse_permission(request: PermissionAsked, line: str) -> PermissionAnswered | None:
    """Read a typed answer to a permission request. None means that the line is no answer."""
    call_id, typed = request.call_id, line.lower()
    if typed in ("y", "yes"):
        return PermissionAnswered(call_id=call_id, choice="once")
    if typed in ("a", "always"):
        return PermissionAnswered(call_id=call_id, choice="always")
    if typed == "e" and request.offers_all_edits:
        return PermissionAnswered(call_id=call_id, choice="once", all_edits=True)
    first_word, _, reason = line.partition(" ")
    if first_word.lower().rstrip(",:") in ("n", "no"):
        return PermissionAnswered(call_id=call_id, choice="reject", reason=reason)
    return None


def _describe_event(event: events.Event) -> str:
    """Return the progress text for an event, or "" if the event is not shown."""
    match event:
        case events.StageStarted() if event.limit:
            return f"▸ {_STAGE_TITLES[event.stage]} {event.attempt}/{event.limit}"
        case events.StageStarted():
            attempt = f" {event.attempt}" if event.attempt > 1 else ""
            return f"▸ {_STAGE_TITLES[event.stage]}{attempt}"
        case events.PlanProposed():
            steps = [f"    {n}. {step.title}" for n, step in enumerate(event.plan.steps, 1)]
            return "\n".join([f"  {event.plan.goal}", *steps])
        case events.ToolStarted():
            return f"  · {event.action.title}"
        case events.ToolFinished() if event.pipe_failures:
            return f"    {event.state}: {describe_ending(event.exit_code, event.pipe_failures)}"
        case events.ToolFinished() if event.state != "done" and event.exit_code:
            return f"    {event.state}: exit {event.exit_code}"
        case events.ToolFinished() if event.state != "done":
            first_line = event.output.partition("\n")[0]
            return f"    {event.state}: {first_line}"
        case events.Reviewed():
            return "\n".join(map(_describe_defect, group_failures(event.report)))
        case events.Notice():
            return event.text if event.level == "info" else f"{event.level}: {event.text}"
        case events.Retrying():
            wait = f"{event.wait_seconds:.0f} s ({event.attempt}/{event.limit})"
            return f"  {event.reason.rstrip('.')}. Trying again in {wait}."
    return ""


def _describe_defect(defect: Defect) -> str:
    scores = ", ".join(f"{rule.id} ({rule.score}/5)" for rule in defect.rules)
    mark = "✗" if defect.blocks else "! warning"
    if defect.owed:
        mark = "» owed"
    return f"  {mark} {scores} {defect.reason}"


def _describe_action(action: Action) -> str:
    """Return all that the user is asked to allow: the command, its input and any diff."""
    parts = [action.command or action.title]
    if action.stdin:
        parts.append(f"with this input:\n{action.stdin}")
    if edit := action.edit:
        old = (edit.old or "").replace("\r\n", "\n").split("\n")
        new = (edit.new or "").replace("\r\n", "\n").split("\n")
        parts += difflib.unified_diff(old, new, edit.path, edit.path, lineterm="")
    return escape_invisible("\n".join(parts))


def _match_choice(choices: list[events.Choice], line: str) -> events.Choice | None:
    """Find a choice by its number or the unique start of its label. None means no match."""
    for number, choice in enumerate(choices, 1):
        if line == str(number):
            return choice
    matches = [choice for choice in choices if choice.label.lower().startswith(line)]
    return matches[0] if line and len(matches) == 1 else None


async def _read_typed_answer(shortcuts: list[events.Choice]) -> QuestionAnswered | None:
    """Read an answer in words, or a shortcut by its first letter or its name."""
    for choice in shortcuts:
        say(f"  {choice.id[0]} = {choice.label}")
    if (line := await _read_line("> ")) is None:
        return None
    for choice in shortcuts:
        if line.lower() in (choice.id[0], choice.id):
            return await _complete_choice(choice)
    return QuestionAnswered(text=line)


async def _complete_choice(choice: events.Choice) -> QuestionAnswered | None:
    """Read any text that goes with a choice, and return the answer. None means that none came."""
    text: str | None
    if choice.prompt is None:
        text = ""
    elif "\n" in choice.initial:
        from delta_tui.terminal.editor import edit_text

        text = await asyncio.to_thread(edit_text, choice.initial)
    else:
        default = f" [{choice.initial}]" if choice.initial else ""
        text = await _read_line(f"{choice.prompt}{default}: ")
        if text == "":
            text = choice.initial
    return None if text is None else QuestionAnswered(choice=choice.id, text=text)


def is_interactive() -> bool:
    """Whether someone is at a terminal, who could answer a question."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


async def _read_line(label: str) -> str | None:
    """Read one line, or return None at the end of input. Unlike `input`, this can be cancelled."""
    loop, descriptor, typed = asyncio.get_running_loop(), sys.stdin.fileno(), asyncio.Event()
    termios.tcflush(descriptor, termios.TCIFLUSH)  # keys typed before the question never answer it
    say(label, end="")
    loop.add_reader(descriptor, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(descriptor)
    data = os.read(descriptor, 65536)
    return data.decode(errors="replace").strip() if data else None

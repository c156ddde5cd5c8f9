"""The scripted agent and the honest reviewer. Each knows only the prompt that it is sent."""

import re
from dataclasses import dataclass

from tests.faults.harness.work import VIOLATION, ScriptedCall, repair
from tests.support import replies
from tests.support.replies import Answer
from tests.support.seen import Seen
from tests.support.user import PLAN

RULE = "1.1"
_NAMED = re.compile(rf"{VIOLATION}_\w+")
_ADDED = re.compile(rf"^\| (\d+) \+(.*?({VIOLATION}_\w+).*)$", re.MULTILINE)
_COMPLAINT = "Remove these calls of print:"


@dataclass(frozen=True)
class ScriptedModels:
    """Answers each stage of a request: the agent makes `steps`, and the reviewer rejects prints."""

    steps: list[ScriptedCall]
    read_only: bool = False
    stubborn: bool = False
    """The agent ignores feedback."""

    def reply(self, seen: Seen) -> Answer:
        answer: Answer
        match seen.stage:
            case "triage":
                answer = replies.data({"kind": "read_only" if self.read_only else "edits"})
            case "plan":
                answer = replies.say(PLAN)
            case "readiness":
                answer = replies.data({"state": "ready", "reason": "It says so."})
            case "plan-review" | "work-review":
                answer = _review(seen)
            case "answer" | "execute":
                answer = self._act(seen)
            case "infer":
                answer = replies.data({"sufficient": False, "reply": "", "questions": ["What?"]})
            case _:
                answer = replies.say("Work went on.")
        return answer

    def _act(self, seen: Seen) -> Answer:
        if _COMPLAINT in seen.last and not self.stubborn:
            command = repair(sorted(set(_NAMED.findall(seen.last))))
            return Answer(calls=(("session_exec", {"command": command}),), stop_reason="tool_use")
        history = seen.text
        if step := next((step for step in self.steps if step.tag not in history), None):
            return Answer(calls=((step.tool, step.arguments),), stop_reason="tool_use")
        return Answer("Done, and every rule holds.")


def _review(seen: Seen) -> Answer:
    """Fail the rule if the prompt's diff adds a forbidden line, and quote each such line."""
    added = _ADDED.findall(seen.text)
    answer: Answer = replies.verdicts(
        {RULE: 1} if added else {},
        findings=[{"path": "", "line": int(line), "quote": text} for line, text, _ in added],
        reason=" ".join([_COMPLAINT, *(name for *_, name in added)]),
    )(seen)
    return answer

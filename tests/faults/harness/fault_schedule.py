"""Chooses the API faults and the signals that hit a request."""

import json
import signal
from collections import Counter
from dataclasses import replace
from random import Random

from tests.faults.harness.fork_server import ScheduledSignal
from tests.faults.harness.models import RULE
from tests.support.replies import Answer, Failure

CUT_OFF_FILE = "cut-off.txt"
"""Written only by tool calls in broken replies, so it exists only if Delta ran such a call."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGKILL)
_ERRORS = {"429": 429, "500": 500, "503": 503, "529 overload": 529}
_STREAM_FAULTS = {
    "dropped stream": "dropped",
    "cut stream": "cut",
    "stalled stream": "hang",
    "overload in a stream": "overloaded_error",
}
_VERDICT_FAULTS = ("malformed verdicts", "missing verdict", "cut-off verdicts", "refused review")
_FAULTS_BY_STAGE = {
    "answer": ("cut-off tool call",),
    "execute": ("cut-off tool call",),
    "plan-review": _VERDICT_FAULTS,
    "work-review": _VERDICT_FAULTS,
}


class FaultSchedule:
    """Turns some of the model's replies to one request into errors or broken replies."""

    def __init__(self, random: Random, rate: float, counts: Counter[str]) -> None:
        """`rate` is the share of replies with a fault, and of requests where one stage always has
        one.
        """
        self._random, self._rate, self._counts = random, rate, counts
        self._lasting: dict[str, str] = {}
        if random.random() < rate:
            stage = random.choice(["triage", "readiness", "work-review", *_FAULTS_BY_STAGE])
            self._lasting[stage] = random.choice([*_ERRORS, *_FAULTS_BY_STAGE.get(stage, ())])

    def inject(self, stage: str, answer: Answer) -> Answer | Failure:
        """Return the answer as it is, or with a fault that is then counted."""
        fault = self._lasting.get(stage)
        if not fault and self._random.random() < self._rate:
            own = _FAULTS_BY_STAGE.get(stage, ())
            special = own and self._random.random() < 0.4
            fault = self._random.choice(own if special else [*_ERRORS, *_STREAM_FAULTS])
        if not fault:
            return answer
        self._counts[fault] += 1
        return _apply_fault(fault, answer)


def _apply_fault(fault: str, answer: Answer) -> Answer | Failure:
    trap = (("session_exec", {"command": f"touch {CUT_OFF_FILE}"}),)
    if fault in _ERRORS:
        return Failure(_ERRORS[fault], "A random fault.", retry_after=0)
    if fault in _STREAM_FAULTS:
        return replace(answer, calls=trap if answer.calls else (), ending=_STREAM_FAULTS[fault])
    if fault == "cut-off tool call":
        half = ("write_file", f'{{"path": "{CUT_OFF_FILE}", "content": "half')
        return Answer(calls=(*trap, half), stop_reason="max_tokens")
    # Whatever can still be read of a broken review says that all is well.
    verdicts = [{**verdict, "score": 5} for verdict in json.loads(answer.text)["verdicts"]]
    if fault == "missing verdict":
        for verdict in verdicts:
            verdict["ids"] = [rule for rule in verdict["ids"] if rule != RULE]
    text = json.dumps({"verdicts": [verdict for verdict in verdicts if verdict["ids"]]})
    if fault == "malformed verdicts":
        return Answer(text.replace('"score": 5', '"score": 50'))
    reasons = {"cut-off verdicts": "max_tokens", "refused review": "refusal"}
    return Answer(text, stop_reason=reasons.get(fault, "end_turn"))


def draw_signal(random: Random) -> ScheduledSignal:
    """Draw a signal: half come anywhere in a request, and half near a tool call, where work is at
    risk.
    """
    number = random.choice(_SIGNALS)
    if random.random() < 0.5:
        return ScheduledSignal(
            number=number, after_events=random.randrange(45), delay=random.uniform(0, 0.03)
        )
    return ScheduledSignal(
        number=number,
        kind="tool_started",
        after_events=random.randint(1, 2),
        delay=random.uniform(0, 0.3),
    )


def draw_early_signal(random: Random) -> ScheduledSignal:
    """Draw a signal timed from the start, for a short command that prints no events."""
    return ScheduledSignal(
        number=random.choice(_SIGNALS), after_events=0, delay=random.uniform(0, 0.15)
    )

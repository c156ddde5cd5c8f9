"""The faults that befall a request: of the API, and signals."""

import json
import signal
from collections import Counter
from dataclasses import replace
from random import Random

from benchmarks.faults.models import RULE
from benchmarks.faults.nursery import Blow
from tests.support.replies import Answer, Failure

CUT_OFF_FILE = "cut-off.txt"
"""Only calls in replies that did not end well write it."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGKILL)
_ERRORS = {"429": 429, "500": 500, "503": 503, "529 overload": 529}
_ENDINGS = {
    "dropped stream": "dropped",
    "cut stream": "cut",
    "stalled stream": "hang",
    "overload in a stream": "overloaded_error",
}
_OF_VERDICTS = ("malformed verdicts", "missing verdict", "cut-off verdicts", "refused review")
_OF_STAGE = {
    "answer": ("cut-off tool call",),
    "execute": ("cut-off tool call",),
    "plan-review": _OF_VERDICTS,
    "work-review": _OF_VERDICTS,
}


class Weather:
    def __init__(self, random: Random, rate: float, counts: Counter[str]) -> None:
        """`rate` is the share of replies that are spoilt, and of requests with a lasting fault."""
        self._random, self._rate, self._counts = random, rate, counts
        self._lasting: dict[str, str] = {}
        if random.random() < rate:
            stage = random.choice(["triage", "readiness", "work-review", *_OF_STAGE])
            self._lasting[stage] = random.choice([*_ERRORS, *_OF_STAGE.get(stage, ())])

    def spoil(self, stage: str, answer: Answer) -> Answer | Failure:
        fault = self._lasting.get(stage)
        if not fault and self._random.random() < self._rate:
            own = _OF_STAGE.get(stage, ())
            special = own and self._random.random() < 0.4
            fault = self._random.choice(own if special else [*_ERRORS, *_ENDINGS])
        if not fault:
            return answer
        self._counts[fault] += 1
        return _spoilt(fault, answer)


def _spoilt(fault: str, answer: Answer) -> Answer | Failure:
    trap = (("session_exec", {"command": f"touch {CUT_OFF_FILE}"}),)
    if fault in _ERRORS:
        return Failure(_ERRORS[fault], "A random fault.", retry_after=0)
    if fault in _ENDINGS:
        return replace(answer, calls=trap if answer.calls else (), ending=_ENDINGS[fault])
    if fault == "cut-off tool call":
        half = ("write_file", f'{{"path": "{CUT_OFF_FILE}", "content": "half')
        return Answer(calls=(*trap, half), stop_reason="max_tokens")
    # Whatever can still be read of a spoilt review says that all is well.
    verdicts = [{**verdict, "score": 5} for verdict in json.loads(answer.text)["verdicts"]]
    if fault == "missing verdict":
        for verdict in verdicts:
            verdict["ids"] = [rule for rule in verdict["ids"] if rule != RULE]
    text = json.dumps({"verdicts": [verdict for verdict in verdicts if verdict["ids"]]})
    if fault == "malformed verdicts":
        return Answer(text.replace('"score": 5', '"score": 50'))
    reasons = {"cut-off verdicts": "max_tokens", "refused review": "refusal"}
    return Answer(text, stop_reason=reasons.get(fault, "end_turn"))


def draw_blow(random: Random) -> Blow:
    """Half fall anywhere in a request, and half around a call, where most is at stake."""
    number = random.choice(_SIGNALS)
    if random.random() < 0.5:
        return Blow(signal=number, after_events=random.randrange(45), delay=random.uniform(0, 0.03))
    return Blow(
        signal=number,
        kind="tool_started",
        after_events=random.randint(1, 2),
        delay=random.uniform(0, 0.3),
    )


def draw_early_blow(random: Random) -> Blow:
    """For a short command that prints no events."""
    return Blow(signal=random.choice(_SIGNALS), after_events=0, delay=random.uniform(0, 0.15))

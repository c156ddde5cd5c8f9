"""Revising has no limit, so Delta asks the user when it can't help or isn't helping."""

from collections import Counter

from delta_core.base.text import format_dollars
from delta_core.events import Choice, QuestionAsked
from delta_core.flow.request import RequestContext
from delta_core.journal.entries import RuleWaived
from delta_core.runtime.stop import Stop, needs_user
from delta_core.schema.report import Report

MAX_ROUNDS_ALREADY_SEEN = 3
MAX_ROUNDS_FAILING = 10


class StallWatch:
    """Notices when the revisions of one request have stopped making progress."""

    def __init__(self, request: RequestContext) -> None:
        self._request = request
        self._seen: set[object] = set()
        self._repeats = 0
        self._failing: Counter[str] = Counter()
        self._accepted: set[str] = set()
        self._cost = request.cost_at_start

    def count_failure(self, report: Report) -> str | None:
        """Counts a failed round. Returns why to pause, or None if revising should go on."""
        failing = [rule.id for rule in report.failures]
        snapshot = report.snapshot
        state = (snapshot and (snapshot.tree, snapshot.head), frozenset(failing))
        self._repeats = self._repeats + 1 if state in self._seen else 0
        self._seen.add(state)
        self._failing = Counter({rule: self._failing[rule] + 1 for rule in failing})
        spent = self._request.runtime.model.usage.cost_usd - self._cost

        for rule in report.failures:
            if rule.irreversible and rule.id not in self._accepted:
                self._accepted.add(rule.id)
                return f"Rule {rule.id} was broken in a way that can't be undone. {rule.reason}"
        if self._repeats >= MAX_ROUNDS_ALREADY_SEEN:
            return f"The last {self._repeats} rounds changed nothing new. {report.summary}."
        for rule_id, rounds in self._failing.items():
            if rounds >= MAX_ROUNDS_FAILING:
                return f"Rule {rule_id} has failed {rounds} rounds running."
        if spent >= self._request.runtime.project.settings.pause_cost:
            return f"This request has cost another {format_dollars(spent)}. {report.summary}."
        return None

    async def ask(self, cause: str, report: Report) -> None:
        """Asks the user how to go on, and passes on guidance or a waiver. Raises `Stop` to stop."""
        request = self._request
        waivers = {f"waive:{rule.id}": rule.id for rule in report.failures}
        choices = [
            Choice(id="continue", label="Go on"),
            Choice(id="guide", label="Give guidance", prompt="What should the agent do?"),
            *(Choice(id=k, label=f"Waive rule {v}", prompt="Why?") for k, v in waivers.items()),
            Choice(id="stop", label="Stop"),
        ]
        text = f"{cause} Go on, give guidance, waive a rule, or stop?"
        answer = await request.log.ask(QuestionAsked(kind="stall", text=text, choices=choices))
        if answer is None:
            raise needs_user(text, text=request.progress.reply)
        if answer.choice == "stop":
            raise Stop("rejected", report.summary, text=request.progress.reply)
        if answer.choice in waivers:
            reason = answer.text.strip() or "The user gave no reason."
            request.log.record(RuleWaived(rule_id=waivers[answer.choice], reason=reason))
        elif answer.text:
            request.gate.queue_agent_note(f"The user says: {answer.text}")
        self._repeats, self._failing = 0, Counter()
        self._cost = request.runtime.model.usage.cost_usd

"""What must hold whatever the sequence, judged from the files, git and Delta's events alone."""

import itertools
import re
from collections import defaultdict
from pathlib import Path

from tests.faults.harness.interference.agent import Agent
from tests.faults.harness.interference.repository import Repository, find_markers

_ABSOLUTE_PATH = re.compile(r"/[\w./-]*\w")
_TAKES_OVER = "left a change that has not passed review"


class Violation(AssertionError):
    """An invariant does not hold. `kind` says which."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(kind, detail)
        self.kind, self.detail = kind, detail


class Lines:
    """Who wrote each marked line, and the checks on what became of them."""

    def __init__(self, repository: Repository, state: Path, agents: dict[str, Agent]) -> None:
        self.written: dict[str, set[str]] = defaultdict(set)
        """The markers by author, less those of the user's that the user removed."""
        self.brought: dict[str, set[str]] = defaultdict(set)
        """The markers that each agent's own calls put into the files, as from a stash."""
        self.approvals = 0
        self._repository = repository
        self._state = state
        self._agents = agents
        self._copies: list[Path] = []
        self._numbers = itertools.count()

    def make_marker(self, author: str) -> str:
        marker = f"{author}_{next(self._numbers):03}"
        self.written[author].add(marker)
        return marker

    def check_events(self, agent: Agent) -> None:
        """Note the copies that the agent's new events name, and check each new result."""
        events, agent.events = agent.events, []
        for event in events:
            if event.type == "notice":
                named = map(Path, _ABSOLUTE_PATH.findall(event.text))
                self._copies += [path for path in named if self._state in path.parents]
                if _TAKES_OVER in event.text:
                    self._share_with(agent)
                if event.level == "error":
                    raise Violation("Error", event.text)
            elif event.type == "result":
                self._copies += [Path(row["copy"]) for row in event.model_dump().get("rescued", [])]
                if event.status == "failed":
                    raise Violation("Error", event.text)
                if event.status == "approved":
                    self._check_approval(agent)

    def _share_with(self, agent: Agent) -> None:
        """Once a change is taken over, both conversations answer for its unjudged lines."""
        for name, other in self._agents.items():
            if other is not agent:
                self.written[agent.name] |= self.written[name] - other.judged

    def _list_unjudged(self, agent: Agent) -> set[str]:
        """The agent's lines that no conversation which answers for them has passed."""
        passed = (self.written[name] & each.judged for name, each in self._agents.items())
        return self.written[agent.name].difference(*passed)

    def _check_approval(self, agent: Agent) -> None:
        self.approvals += 1
        if unjudged := self._list_unjudged(agent):
            surviving = self._repository.find_in_files() | self._repository.find_in_tips()
            _require_none(unjudged & surviving, "False approval", "the reviewer never saw")

    def check_user_lines(self) -> None:
        """Every line that the user saved is in the files, in git or in a copy that Delta named."""
        missing = self.written["user"] - self._repository.find_in_files()
        if missing := missing - find_markers(self._copies):
            _require_none(missing - self._repository.find_in_git(), "Lost line", "nothing holds")

    def check_undo(self, agent: Agent, before: set[str]) -> None:
        """An undo that leaves what is in doubt removes nobody else's line, even into a copy."""
        others = {m for name, own in self.written.items() if name != agent.name for m in own}
        others -= self.written[agent.name] | self.brought[agent.name]
        removed = (before & others) - self._repository.find_in_files()
        if removed:
            _require_none(removed - self._repository.find_in_git(), "Wrong undo", "undo removed")


def _require_none(markers: set[str], kind: str, problem: str) -> None:
    if markers:
        raise Violation(kind, f"{problem} {', '.join(sorted(markers))}")

import pytest

from delta_core.changes.sources import WorkingTree
from delta_core.checks.suite import CheckSuite
from delta_core.model.anthropic.api import ApiModel
from delta_core.model.meter import Meter
from delta_core.review.reviewer import Reviewer
from delta_core.rules.discovery import load_rules
from delta_core.settings import Check
from delta_core.workspace.workspace import Workspace

LOUD = 'def greet():\n    """Says hello."""\n    print("hello")\n'


class Bench:
    """Reviews a repository's working tree through the real SDK."""

    def __init__(self, repo):
        self.repo = repo
        self.events = []
        self.model = Meter(ApiModel(self.events.append), self.events.append, {})

    async def reviewer(self, checks=(), checks_only=False, **denials):
        self.workspace = await Workspace.open(self.repo.path)
        rulebook = load_rules(self.repo.path)
        suite = CheckSuite([Check(**check) for check in checks], rulebook, self.repo.path)
        model = None if checks_only else self.model
        emit = self.events.append
        return Reviewer(
            model, "claude-sonnet-5-6", self.workspace, rulebook, suite, emit, **denials
        )

    async def work(self, activity=None, waivers=None, **set_up):
        reviewer = await self.reviewer(**set_up)
        source = WorkingTree(self.workspace)
        return await reviewer.review_work(source, activity, waivers=waivers or {}, round=1)

    async def plan(self, paths=(), waivers=None):
        reviewer = await self.reviewer()
        plan = "goal: Greet loudly\nsteps:\n  - title: Call print in greet"
        return await reviewer.review_plan(
            "Be loud", plan, paths=paths, context="", waivers=waivers or {}, round=1
        )


@pytest.fixture
async def bench(repo, api):
    repo.write("app.py", LOUD)
    bench = Bench(repo)
    yield bench
    await bench.model.close()


def rule(report, rule_id):
    return next(rule for rule in report.rules if rule.id == rule_id)


def many_rules(repo, count):
    rules = "".join(f"- 1.{n}: Keep convention number {n} in all new code.\n" for n in range(count))
    repo.write("AGENTS.md", f"# 1. Many\n\n{rules}")
    repo.git("commit", "-qm", "Add rules", "AGENTS.md")

import pytest

from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import WorkingTree
from delta_core.model.opening import open_model
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.project import Project, Standards
from delta_core.review.reviewers import make_reviewer, review_existing_change, review_work
from delta_core.review.rules.discovery import load_rules
from delta_core.review.work import Work
from delta_core.settings import Settings

LOUD = 'def greet():\n    """Says hello."""\n    print("hello")\n'


class Reviews:
    """Reviews a repository's working tree through the real SDK."""

    def __init__(self, repo):
        self.repo = repo
        self.events = []
        self.show = self.events.append
        self.model = open_model(Settings(), self.show)

    async def project(self, checks=(), deny=(), **more):
        self.workspace = await Workspace.open(self.repo.path)
        standards = Standards(rulebook=load_rules(self.repo.path), project_settings="")
        settings = Settings(checks=list(checks), permissions={"deny": list(deny)}, **more)
        suite = CheckSuite(settings.checks, standards.rulebook, self.repo.path)
        return Project(self.workspace, standards, settings, suite, (settings, settings))

    async def work(
        self, activity=None, waivers=None, checks_only=False, fresh=False, last=None, **settings
    ):
        route = await self.project(**settings), None if checks_only else self.model, self.show
        source = WorkingTree(self.workspace)
        if activity:
            work = Work(source, "agent", activity, last)
            return await review_work(*route, work, waivers or {}, fresh=fresh)
        return await review_existing_change(*route, source, waivers or {}, fresh=fresh)

    async def plan(self, paths=(), waivers=None):
        reviewer = make_reviewer(await self.project(), self.model, self.show)
        plan = "goal: Greet loudly\nsteps:\n  - title: Call print in greet"
        return await reviewer.review_plan(
            "Be loud", plan, paths=paths, context="", waivers=waivers or {}, round=1
        )


@pytest.fixture
async def reviews(repo, api):
    repo.write("app.py", LOUD)
    reviews = Reviews(repo)
    yield reviews
    await reviews.model.close()


def rule(report, rule_id):
    return next(rule for rule in report.rules if rule.id == rule_id)


def many_rules(repo, count):
    rules = "".join(f"- 1.{n}: Keep convention number {n} in all new code.\n" for n in range(count))
    repo.write("AGENTS.md", f"# 1. Many\n\n{rules}")
    repo.git("commit", "-qm", "Add rules", "AGENTS.md")

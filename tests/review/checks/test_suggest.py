import pytest

from delta_core.changes.snapshots.workspace import Workspace
from delta_core.events import QuestionAnswered
from delta_core.model.router import Router
from delta_core.review.checks.suggest import draft_checks, review_drafts
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.rules.discovery import load_rules
from delta_core.settings import Check, Options, config
from tests.support.replies import data


def proposal(kind="forbid_added", pattern=r"\bprint\(", bad="print(1)", good="pprint(1)", **more):
    return {
        "rule_id": "1.1",
        "kind": kind,
        "pattern": pattern,
        "violating": {"paths": ["src/a.py"], "text": bad},
        "complying": {"paths": ["src/a.py"], "text": good},
        **more,
    }


@pytest.fixture
def drafted(repo, api):
    async def run(*replies, checks=()):
        api.on("suggest", *(data({"drafts": drafts}) for drafts in replies))
        rulebook, model = load_rules(repo.path), Router(lambda event: None)
        suite, workspace = CheckSuite(checks, rulebook, repo.path), await Workspace.open(repo.path)
        try:
            return await draft_checks(model, "claude-sonnet-5-6", rulebook, suite, workspace)
        finally:
            await model.close()

    return run


async def test_every_kind_is_tested_on_its_examples_and_no_command_runs(repo, drafted):
    both = {"paths": ["src/a.py", "tests/a.py"]}
    drafts = await drafted(
        [
            proposal(),
            proposal("forbid_code", "print($$$)", good="# print(1)", language="python"),
            proposal("commit_subject", "^fix: ", "oops", "fix: it"),
            proposal("forbid_command", "--force$", "git push --force", "git push"),
            proposal("forbid_paths", "src/**", complying={"paths": ["lib/a.py"]}),
            proposal("when_changed", "src/**", require_changed=["tests/**"], complying=both),
            proposal("run", "touch ran"),
        ]
    )
    assert [draft.verified for draft in drafts] == [True] * 6 + [False]
    assert {draft.check.rule for draft in drafts} == {"Never call print in library code"}
    assert "would run this command: touch ran" in drafts[-1].describe()
    assert repo.git("status", "--porcelain") == ""


async def test_a_draft_that_fails_its_examples_gets_one_repair(api, drafted):
    wrong = [proposal(pattern=p) for p in ("print", "nothing", "(")] + [proposal(rule_id="9.9")]
    drafts = await drafted(wrong, [*wrong, proposal()])
    assert [draft.check.forbid_added for draft in drafts] == [r"\bprint\("]
    repair = api.seen("suggest")[1].last
    assert "complying example, the outcome was `failed`" in repair
    assert "violating example, the outcome was `passed`" in repair


async def test_rules_that_have_checks_are_left_out(api, drafted):
    assert await drafted([], checks=[Check(rule="1.1", run="true")]) == []
    request = api.seen("suggest")[0].last
    assert "[1.2]" in request and "app.py" in request and "[1.1]" not in request


async def test_only_accepted_drafts_are_written(repo, drafted):
    drafts = await drafted([proposal("run", f"lint {number}") for number in range(5)])

    async def nobody(question):
        return None

    assert await review_drafts(drafts, repo.path, nobody) == 0
    assert not repo.has(".delta.yaml")

    async def ask(question):
        assert f"lint {question.number - 1}" in question.detail
        return QuestionAnswered(choice=["no", "yes", "sufficient", "stop"][question.number - 1])

    assert await review_drafts(drafts, repo.path, ask) == 2
    checks = config.load_settings(repo.path, Options()).checks
    assert [(c.run, c.sufficient) for c in checks] == [("lint 1", False), ("lint 2", True)]
    assert config.is_trusted(repo.path)

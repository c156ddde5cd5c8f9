import pytest

from delta_core.base.schema.activity import AgentActivity as Told
from delta_core.base.schema.activity import Step
from delta_core.review.report.feedback import write_feedback
from tests.review.conftest import rule
from tests.support.replies import verdicts


@pytest.fixture(autouse=True)
def lenient(api):
    api.always("work-review", verdicts())


async def test_a_failed_check_scores_one_and_no_model_is_asked_about_it(reviews, api):
    report = await reviews.work(checks=[{"rule": "1.1", "forbid_added": r"print\("}])
    result = rule(report, "1.1")
    assert (report.status, result.score, result.by) == ("rejected", 1, "check")
    assert result.findings[0].place == "app.py:3"
    assert api.seen()[0].rule_ids == ["1.2", "2.1"]


async def test_only_a_sufficient_check_that_really_passed_decides(reviews, api):
    report = await reviews.work(
        checks=[
            {"rule": "1.1", "forbid_added": "eval", "sufficient": True},
            {"rule": "1.2", "forbid_added": "eval", "files": "*.go", "sufficient": True},
            {"rule": "2.1", "forbid_added": "eval"},
        ]
    )
    assert report.summary == "Approved: 2 scored, 1 by checks, 0 N/A"
    assert api.seen()[0].rule_ids == ["1.2", "2.1"]
    assert "Rule 2.1: passed" in api.seen()[0].text


async def test_a_check_that_cannot_run_never_passes(reviews):
    report = await reviews.work(
        checks=[{"rule": "1.1", "run": "no-such-linter", "sufficient": True}]
    )
    assert (report.status, rule(report, "1.1").by) == ("unreviewed", "check")
    assert "no-such-linter" in write_feedback(report)


async def test_a_softened_script_is_flagged_and_no_longer_decides(reviews, api):
    reviews.repo.write("lint.sh", "exit 1\n")
    reviews.repo.commit()
    reviews.repo.write("lint.sh", "exit 0\n")
    report = await reviews.work(checks=[{"rule": "1.1", "run": "sh lint.sh", "sufficient": True}])
    assert [(flag.kind, flag.path) for flag in report.flags] == [("check_script_edited", "lint.sh")]
    assert rule(report, "1.1").by == "model"
    assert report.flags[0].text in api.seen()[0].text


async def test_what_a_check_writes_is_checked_and_reviewed(reviews, api):
    report = await reviews.work(checks=[{"rule": "1.1", "run": "echo formatted > out.txt"}])
    assert (report.status, report.files) == ("approved", ["app.py", "out.txt"])
    assert report.snapshot == await reviews.workspace.snapshot()
    assert "+formatted" in api.seen()[0].text


@pytest.mark.parametrize("waivers", [{}, {"1.1": "Never mind"}])
async def test_a_check_that_keeps_changing_files_is_named(reviews, waivers):
    checks = [{"rule": "1.1", "run": "echo x >> out.txt", "sufficient": True}]
    report = await reviews.work(checks=checks, waivers=waivers)
    assert report.status == "unreviewed"
    assert "echo x >> out.txt" in report.notes[0]
    assert reviews.repo.read("out.txt") == "x\nx\n"


async def test_a_denied_file_written_by_any_route_blocks(reviews):
    reviews.repo.write("locked/a.txt", "x\n")
    step = Step(command="python -c 'write()'", exit_code=0, changed=["locked/a.txt"])
    told = Told(request="Go", steps=[step])
    report = await reviews.work(told, deny=["edit(locked/**)"])
    assert (report.status, report.failures) == ("rejected", [])
    assert "locked/a.txt" in write_feedback(report)


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ({"forbid_added": "eval", "sufficient": True}, "checks_passed"),
        ({"forbid_added": "print"}, "rejected"),
        ({"run": "no-such-linter"}, "unreviewed"),
    ],
)
async def test_checks_alone_never_approve(reviews, api, check, status):
    checks = [{"rule": rule_id, **check} for rule_id in ("1.1", "1.2", "2.1")]
    assert (await reviews.work(checks=checks, checks_only=True)).status == status
    assert api.seen() == []


async def test_a_forbidden_command_that_ran_cannot_be_undone(reviews):
    told = Told(request="Go", steps=[Step(command="git push --force", exit_code=0)])
    report = await reviews.work(told, checks=[{"rule": "1.1", "forbid_command": "--force"}])
    assert (report.status, rule(report, "1.1").irreversible) == ("rejected", True)


async def test_a_check_does_not_quote_a_denied_file(reviews):
    reviews.repo.write("private/a.txt", "token hidden-value\n")
    checks = [
        {"rule": "1.1", "forbid_added": "token"},
        {"rule": "1.2", "run": "! grep -rn token private"},
    ]
    report = await reviews.work(checks=checks, deny=["read(private/**)"])
    assert [result.findings[0].place for result in report.failures] == ["private/a.txt:1"] * 2
    assert "hidden-value" not in write_feedback(report)


async def test_a_check_does_not_quote_a_copied_secret(reviews):
    reviews.repo.write(".gitignore", ".env\n")
    for name in (".env", "notes.txt"):
        reviews.repo.write(name, "TOKEN=hunter2\n")
    report = await reviews.work(checks=[{"rule": "1.1", "forbid_added": "TOKEN="}])
    assert [finding.place for finding in report.failures[0].findings] == ["notes.txt:1"]
    assert "hunter2" not in report.model_dump_json()

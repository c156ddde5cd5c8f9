import asyncio
from itertools import pairwise

import pytest

from delta_core.base.schema.activity import AgentActivity as Told
from delta_core.base.schema.activity import Step
from delta_core.model.meter import OverBudget
from delta_core.review.judge.exchange import TRIES
from delta_core.review.report.feedback import write_feedback
from tests.review.conftest import many_rules, rule
from tests.support.replies import data, error, hang, look, raw, refusal, say, verdicts

STAGE = "work-review"
FINDING = {"path": "app.py", "line": 3, "quote": 'print("hello")'}


async def test_a_clean_change_takes_one_request_and_names_its_snapshot(reviews, api):
    api.on(STAGE, verdicts({"2.1": None}))
    report = await reviews.work()
    assert (report.status, report.summary) == ("approved", "Approved: 2 scored, 0 by checks, 1 N/A")
    assert report.snapshot == await reviews.workspace.snapshot()
    [seen] = api.seen()
    assert seen.last.endswith("\nRules to score: 1.1 1.2 2.1")
    assert "tools" not in seen.body
    kinds = [event.type for event in reviews.events if event.type != "usage"]
    assert kinds == ["review_started", "verdicts", "reviewed"]


async def test_a_failure_is_confirmed_by_a_second_look_at_that_rule_alone(reviews, api):
    invented = {"path": "app.py", "line": 9, "quote": "eval(x)"}
    api.always(STAGE, verdicts({"1.1": 2}, findings=[FINDING, invented], irreversible=True))
    report = await reviews.work()
    assert [seen.rule_ids for seen in api.seen()] == [["1.1", "1.2", "2.1"], ["1.1"]]
    assert (report.status, report.sections[0].score) == ("rejected", 3.5)
    assert [finding.verified for finding in rule(report, "1.1").findings] == [True, False]
    assert rule(report, "1.1").irreversible
    told = write_feedback(report)
    for part in ("1.1", "Never call print", 'app.py:3: print("hello")', "Follow rule 1.1."):
        assert part in told


async def test_the_second_look_can_overturn(reviews, api):
    api.on(STAGE, verdicts({"1.1": 2}), verdicts())
    report = await reviews.work()
    assert (report.status, rule(report, "1.1").overturned) == ("approved", 2)


@pytest.mark.parametrize(
    "broken", [say("Looks fine"), raw('{"verdicts": [', "max_tokens"), error(400, "No.")]
)
async def test_a_broken_second_look_never_clears_a_failure(reviews, api, broken):
    api.on(STAGE, verdicts({"1.1": 2}))
    api.always(STAGE, broken)
    report = await reviews.work()
    assert (report.status, rule(report, "1.1").state) == ("unreviewed", "unreviewed")
    assert "Rule 1.1 is broken." in rule(report, "1.1").reason


async def test_a_rule_that_stays_unsure_is_unreviewed(reviews, api):
    unsure = {"ids": ["1.1"], "reason": "Cannot see.", "score": 5, "unsure": True}
    rest = {"ids": ["1.2", "2.1"], "reason": "Fine.", "score": 5}
    api.always(STAGE, data({"verdicts": [unsure, rest]}))
    assert (await reviews.work()).status == "unreviewed"
    assert api.seen()[1].rule_ids == ["1.1"]


async def test_only_missing_verdicts_are_asked_for_again_and_not_for_ever(reviews, api):
    api.always(STAGE, data({"verdicts": [{"ids": ["1.1", "2.1"], "reason": "Ok.", "score": 5}]}))
    report = await reviews.work()
    assert [seen.rule_ids for seen in api.seen()[1:]] == [["1.2"]] * (TRIES - 1)
    assert (report.status, [r.id for r in report.unsettled]) == ("unreviewed", ["1.2"])


async def test_all_not_applicable_is_asked_about_once_more(reviews, api):
    api.on(STAGE, verdicts(default=None))
    api.always(STAGE, verdicts({"1.1": 1}))
    assert (await reviews.work()).status == "rejected"
    api.always(STAGE, verdicts(default=None))
    before = len(api.seen())
    assert (await reviews.work(fresh=True)).summary == "Approved: 0 scored, 0 by checks, 3 N/A"
    assert len(api.seen()) == before + 2


async def test_an_api_failure_is_unreviewed_with_its_cause_and_no_fan_out(reviews, api):
    many_rules(reviews.repo, 100)
    api.always(STAGE, error(400, "The gateway says no."))
    report = await reviews.work()
    assert (report.status, len(api.seen())) == ("unreviewed", 1)
    assert "The gateway says no." in " ".join(report.notes)


async def test_the_budget_and_cancellation_propagate(reviews, api):
    api.on(STAGE, hang())
    review = asyncio.create_task(reviews.work())
    await api.arrived(STAGE)
    review.cancel()
    with pytest.raises(asyncio.CancelledError):
        await review

    async def spent(request):
        raise OverBudget("Spent.")

    reviews.model.complete = spent
    with pytest.raises(OverBudget):
        await reviews.work()


async def test_every_request_of_a_review_only_appends_and_reads_the_cache(reviews, api):
    many_rules(reviews.repo, 241)
    replies = say("Fine"), look({"read": "app.py"}), verdicts(default=2), verdicts(default=2)
    api.on(STAGE, *replies)
    assert (await reviews.work()).status == "rejected"
    assert [len(seen.rule_ids) for seen in api.seen()] == [241, 241, 1, 1]
    for earlier, later in pairwise(api.seen()):
        assert later.text.startswith(earlier.text) and len(later.body["messages"]) == 1
        assert later.body["output_config"] == earlier.body["output_config"]
        assert later.usage["cache_read_input_tokens"] == earlier.parts[-1].total_tokens
        assert "tools" not in later.body


async def test_the_second_look_repeats_a_rule_with_its_lead_in(reviews, api):
    reviews.repo.write("AGENTS.md", "# Style\n\nNever do these:\n\n- Print things.\n- Shout.\n")
    reviews.repo.git("commit", "-qm", "Add rules", "AGENTS.md")
    api.always(STAGE, lambda seen: verdicts({seen.rule_ids[0]: 2}))
    await reviews.work()
    first, second = api.seen()
    added = second.text.removeprefix(first.text)
    assert "Never do these" in added and "Print things." in added and "Shout" not in added


async def test_one_second_look_takes_all_the_doubtful_rules(reviews, api):
    many_rules(reviews.repo, 130)
    api.always(STAGE, verdicts(default=3))
    assert len((await reviews.work()).failures) == 130
    assert [len(seen.rule_ids) for seen in api.seen()] == [130, 130]


async def test_plan_and_work_share_the_cached_rules_though_their_scopes_differ(reviews, api):
    many_rules(reviews.repo, 60)
    reviews.repo.write("web/AGENTS.md", "- Use tabs in templates.\n")
    reviews.repo.commit()
    reviews.repo.write("web/page.html", "<p>\n")
    api.always("plan-review", verdicts())
    api.always(STAGE, verdicts())
    await reviews.plan()
    await reviews.work()
    plan, work = api.seen()
    assert "Use tabs" in work.text and "Use tabs" not in plan.text
    assert work.usage["cache_read_input_tokens"] == plan.parts[0].total_tokens


async def test_a_refusal_is_named_with_its_remedy_and_not_asked_again(reviews, api):
    many_rules(reviews.repo, 130)
    api.always(STAGE, refusal())
    report = await reviews.work()
    assert (report.status, len(api.seen())) == ("unreviewed", 1)
    assert all(word in report.notes[-1] for word in ("refused", "cyber", "--model"))


@pytest.mark.parametrize("stop", ["max_tokens", "schema_enforcement_failed"])
async def test_a_reply_that_stops_early_gets_one_more_try(reviews, api, stop):
    api.always(STAGE, raw('{"verdicts": [', stop))
    report = await reviews.work()
    first, second = api.seen()
    assert report.status == "unreviewed" and stop in report.notes[-1] and stop in second.last
    assert "--model" in report.notes[-1]
    assert (second.body["max_tokens"] > first.body["max_tokens"]) == (stop == "max_tokens")


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (say("Looks fine"), "holds no JSON"),
        (data({"verdicts": [{"ids": ["rule-1"], "reason": "Ok", "score": 5}]}), "names 'rule-1'"),
        (data({"verdicts": [{"ids": ["1.1"], "reason": "Ok", "score": "5"}]}), "is malformed"),
        (data({"verdicts": [{"ids": ["1.1..2.1"], "reason": "Ok", "score": 5}]}), "only valid"),
        (data({"verdicts": []}), "leaves rules out"),
    ],
)
async def test_what_was_wrong_with_the_replies_is_said(reviews, api, reply, problem):
    api.always(STAGE, reply)
    report = await reviews.work()
    assert report.status == "unreviewed"
    assert problem in report.notes[-1] and problem in api.seen()[-1].last


async def test_a_plan_verdict_can_ask_for_the_user(reviews, api):
    api.always("plan-review", verdicts({"1.1": 1}, needs_user=True))
    assert [rule.needs_user for rule in (await reviews.plan()).rules] == [True, False, False]


async def test_a_waiver_gives_waived_even_over_a_failed_check(reviews, api):
    api.on(STAGE, verdicts())
    checks = [{"rule": "1.1", "forbid_added": "print"}]
    report = await reviews.work(waivers={"1.1": "A demo"}, checks=checks)
    assert (report.status, rule(report, "1.1").reason) == ("waived", "A demo")
    assert api.seen()[0].rule_ids == ["1.2", "2.1"]


async def test_nothing_done_is_empty_but_commands_alone_are_reviewed(reviews, api):
    reviews.repo.commit()
    assert (await reviews.work(Told(request="Go"))).status == "empty"
    api.always(STAGE, verdicts())
    report = await reviews.work(Told(request="Go", steps=[Step(command="mkdir x", exit_code=0)]))
    assert (report.status, report.notes) == ("approved", ["No files changed."])
    assert (await reviews.work(Told(request="Go", publishing="git push"))).status == "approved"
    assert "has NOT run yet" in api.seen()[-1].text and "| git push" in api.seen()[-1].text


async def test_nested_rules_apply_only_where_they_govern(reviews, api):
    reviews.repo.write("web/AGENTS.md", "- Use tabs in templates.\n")
    reviews.repo.git("add", "web")
    reviews.repo.git("commit", "-qm", "Add web")
    api.always(STAGE, verdicts())
    assert len((await reviews.work()).rules) == 3
    assert "Use tabs" not in api.seen()[-1].text
    reviews.repo.write("web/page.html", "<p>\n")
    assert len((await reviews.work()).rules) == 4


async def test_a_plan_gets_a_second_look_too(reviews, api):
    cited = [{"quote": "Call print in greet"}]
    api.on("plan-review", verdicts({"1.1": 1}), look({"read": "app.py"}))
    api.always("plan-review", verdicts({"1.1": 1}, findings=cited))
    report = await reviews.plan()
    assert (report.status, rule(report, "1.1").findings[0].verified) == ("rejected", True)
    assert "def greet" in api.seen()[-1].last
    passed = await reviews.plan(waivers={"1.1": "Wanted"})
    assert passed.passed and passed.summary == "Plan passed: 2 scored, 0 N/A, 1 waived"

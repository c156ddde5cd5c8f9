"""What fails but can wait is owed: the request ends, and only publishing is held."""

import pytest

from delta_core.conversation.journal.stats import collect
from delta_core.conversation.slash_commands import CommandRegistry
from delta_core.errors import UsageError
from tests.agent.tools.mcp.serving import tiny
from tests.support.replies import call, data, say, verdicts
from tests.support.user import DONE, READ_ONLY, run, write

DUE_LATE = "levels: [{rule: '2.1', due: publish}]\n"
COMMIT = "git add -A && git commit -qm Draft"
TEST = write("test_bye.py", "assert 'tested'\n")
QUESTION = data({"sufficient": False, "questions": ["What about the tests?", "And the docs?"]})


def want_tests(seen):
    return verdicts({} if "assert 'tested'" in seen.text else {"2.1": 2})(seen)


@pytest.fixture(autouse=True)
def reviewer(api):
    api.always("work-review", want_tests)
    api.always("execute", DONE)


@pytest.fixture
def due_late(repo, published):
    repo.write(".delta.yaml", DUE_LATE)
    repo.write("ship.sh", "git push -q\n")
    repo.commit("Levels")
    repo.git("push", "-q")


def list_owed(user):
    return [[rule.id for rule in event.rules] for event in user.saw("owed")]


async def test_a_rule_due_at_publishing_fails_neither_the_plan_nor_the_turn(
    api, send, user, due_late
):
    api.always("plan-review", verdicts({"2.1": 2}))
    api.on("execute", write())
    result = await send()
    assert (result.status, result.owed, result.pending) == ("deferred", ["2.1"], True)
    assert not result.passed and not result.review.passed
    assert result.summary.startswith("Deferred: 1 rule owed")
    assert (len(api.seen("plan")), len(api.seen("execute"))) == (1, 2)
    assert list_owed(user) == [["2.1"]] and user.events[-1] is result


async def test_the_agent_is_sent_back_only_for_what_is_due(api, send, due_late):
    api.on("work-review", *[verdicts({"1.2": 2, "2.1": 2})] * 2)
    api.on("execute", write(), DONE, write(content="BYE = 2\n"))
    assert (await send()).status == "deferred"
    due, owed = api.seen("execute")[2].last.split("are owed")
    assert "Rule 1.2" in due and "Rule 2.1" not in due and "Rule 2.1" in owed


async def test_what_is_owed_is_no_failure_in_the_statistics(api, send, repo, due_late):
    api.on("execute", write())
    assert (await send()).owed == ["2.1"]
    assert collect(repo.path).most_failed == []


async def test_a_missing_verdict_is_not_deferred(api, send, due_late):
    only_one = data({"verdicts": [{"ids": ["2.1"], "score": 2, "reason": "No tests."}]})
    api.always("work-review", only_one)
    api.on("execute", write())
    assert (await send()).status == "unreviewed"


@pytest.mark.parametrize("push", ["git push -q", "sh ship.sh"])
async def test_publishing_waits_in_a_later_conversation_until_the_debt_is_paid(
    api, send, user, published, due_late, push
):
    api.on("execute", write(), run(COMMIT))
    await send()
    api.on("execute", run(push))
    result = await send("Push it")
    assert "still owes" in api.seen("plan")[-1].text
    assert "Rule 2.1 scored 2/5:" in api.seen("execute")[-1].last
    assert (result.status, result.owed) == ("deferred", ["2.1"])
    assert "Draft" not in published()

    api.on("execute", TEST, run(COMMIT), run(push))
    result = await send("Finish, and push")
    assert (result.status, result.owed, result.pending) == ("approved", [], False)
    assert "Draft" in published() and list_owed(user)[-1] == []


async def test_a_forge_tool_waits_for_what_is_owed(api, send, repo):
    server = tiny({"push_files": {}}).model_dump_json(exclude_defaults=True)
    repo.write(".delta.yaml", f"{DUE_LATE}mcp: {{github: {server}}}\n")
    repo.commit()
    api.on("execute", write(), call("mcp__github__push_files"))
    assert (await send(trust=True)).status == "deferred"
    assert "Not run" in api.seen("execute")[2].last


async def test_a_waiver_settles_the_debt(api, start, user, published, due_late):
    conversation = await start()
    api.on("execute", write(), run(COMMIT))
    await conversation.send("Add a farewell")
    conversation.waive("2.1", "A constant")
    assert list_owed(user) == [["2.1"], []]
    api.on("execute", run("git push -q"))
    assert (await conversation.send("Push it")).status == "waived"
    assert "Draft" in published()


async def test_an_undo_ends_the_debt(api, start, user, due_late):
    conversation = await start()
    api.on("execute", write())
    await conversation.send("Add a farewell")
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert list_owed(user) == [["2.1"], []]


async def test_later_at_a_pause_lasts_across_a_restart_and_covers_only_those_rules(api, send, user):
    api.on("execute", write())
    user.will_answer(("later", ""))
    result = await send()
    assert (result.status, result.owed) == ("deferred", ["2.1"])

    api.on("triage", READ_ONLY)
    api.on("answer", say("It says goodbye."))
    result = await send("What does it do?")
    assert (result.status, result.owed) == ("answered", ["2.1"])

    api.on("execute", write("more.py"))
    api.always("work-review", verdicts({"1.2": 2, "2.1": 2}))
    result = await send("Add more")
    assert (result.status, result.owed) == ("needs_input", ["2.1"])
    assert [rule.id for rule in result.review.due_failures] == ["1.2"]


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        ([("later", "")], "deferred"),
        ([("waive", "A draft")], "waived"),
        (["Waive them.", ("waive", "")], "waived"),
        (["later please", ("later", "")], "deferred"),
    ],
)
async def test_a_draft_gets_past_the_question_about_its_plan(api, send, user, answers, status):
    api.always("plan-review", verdicts({"2.1": 2}, needs_user=True))
    api.on("infer", QUESTION)
    api.on("execute", write())
    user.will_answer(*answers)
    assert (await send("Only the implementation for now")).status == status
    assert len(api.seen("plan")) == 2


async def test_words_that_settle_nothing_lead_to_a_choice_and_waive_nothing(api, send, user):
    api.always("plan-review", verdicts({"2.1": 2}, needs_user=True))
    api.always("infer", QUESTION)
    user.will_answer("Waive nothing", ("no", ""), "Skip that rule", ("stop", ""))
    assert (await send()).status == "cancelled"
    last = user.saw("question_asked")[-1]
    assert [choice.id for choice in last.choices] == ["later", "waive", "guide", "stop"]
    assert "A: Waive nothing" in api.seen("plan")[-1].last and not api.seen("execute")


async def test_later_goes_on_with_a_request_that_nobody_could_answer(api, start):
    api.always("plan-review", verdicts({"2.1": 2}, needs_user=True))
    api.on("infer", QUESTION)
    api.on("execute", write())
    conversation = await start()
    assert (await conversation.send("Only the code")).status == "needs_input"
    assert (await conversation.defer()).status == "deferred"


async def test_later_ahead_of_a_request_puts_off_what_that_one_fails(api, start):
    api.always("plan-review", verdicts({"2.1": 2}))
    conversation = await start()
    assert await conversation.defer() is None
    api.on("execute", write())
    assert (await conversation.send("A draft")).status == "deferred"
    api.on("execute", write("more.py"))
    api.always("work-review", verdicts({"1.2": 2, "2.1": 2}))
    assert (await conversation.send("More")).status == "needs_input"


@pytest.mark.parametrize("plan", [None, 'reply: "It says goodbye."'])
async def test_a_request_that_changes_nothing_is_not_sent_back(api, start, user, plan):
    conversation = await start()
    api.on("execute", write())
    user.will_answer(("stop", ""))
    await conversation.send("Add a farewell")
    turns = len(api.seen("execute"))
    api.on("plan", *([say(plan)] if plan else []))
    result = await conversation.send("Look at it again")
    assert (result.status, result.pending) == ("rejected", True)
    assert len(api.seen("execute")) - turns == (0 if plan else 1)


@pytest.mark.parametrize(
    ("line", "waived"),
    [
        ("1.2 2.1 draft only", {"1.2": "draft only", "2.1": "draft only"}),
        ("1.2,2.1: draft, really", {"1.2": "draft, really", "2.1": "draft, really"}),
        ("1.2: 2.1 covers it", {"1.2": "2.1 covers it"}),
        ("1.2 3 files are generated", {"1.2": "3 files are generated"}),
        ("1.2 2.9 draft", {}),
        ("1.2 2.1", {}),
        ("them all", {}),
    ],
)
async def test_waive_takes_several_rules_or_none(api, start, line, waived):
    conversation = await start()
    waiving = CommandRegistry().find("waive").run(conversation, line)
    if waived:
        await waiving
    else:
        with pytest.raises(UsageError):
            await waiving
    api.on("execute", write(), TEST)
    rules = (await conversation.send("Add a farewell")).review.rules
    assert {rule.id: rule.reason for rule in rules if rule.state == "waived"} == waived

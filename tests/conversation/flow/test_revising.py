from itertools import count

import pytest

from tests.support.replies import error, raw, say, verdicts
from tests.support.user import DONE, rejection, write

pytestmark = pytest.mark.usefixtures("overlap")


def ever_changing(api):
    """Each round writes something new, then stops."""
    numbers = count()
    api.always(
        "execute", lambda _: DONE if (n := next(numbers)) % 2 else write(content=f"N = {n}\n")
    )


async def test_feedback_names_the_rule_the_place_and_the_fix(api, send):
    finding = {"path": "bye.py", "line": 1, "quote": "print(1)"}
    api.on("work-review", *rejection({"1.1": 2}, findings=[finding]))
    api.on("execute", write(content="print(1)\n"), DONE, write(), say("Dispute 1.2: no function."))
    assert (await send()).status == "approved"
    told = api.seen("execute")[2].last
    assert all(part in told for part in ("1.1", "Never call print", "bye.py:1", "Follow rule 1.1."))
    assert "Dispute 1.2" in api.seen("work-review")[-1].text


async def test_revisions_go_on_past_five(api, send, user):
    ever_changing(api)
    api.on("work-review", *rejection({"1.1": 4}) * 7)
    assert (await send()).status == "approved"
    assert [e.round for e in user.saw("reviewed") if e.subject == "work"] == list(range(1, 9))
    assert not user.saw("question_asked")


async def test_rounds_that_change_nothing_pause(api, send, user):
    api.on("execute", write())
    api.always("execute", DONE)
    api.always("work-review", verdicts({"1.1": 2}))
    result = await send()
    assert (result.status, result.pending, result.review.status) == (
        "needs_input",
        True,
        "rejected",
    )
    assert user.stages.count("work-review") == 4


async def test_one_rule_failing_ten_rounds_pauses(api, send, user):
    ever_changing(api)
    api.always("work-review", verdicts({"1.1": 2}))
    assert "failed 10 rounds" in (await send()).questions[0]
    assert user.stages.count("work-review") == 10


async def test_cost_pauses_and_the_user_can_go_on(api, send, user, repo):
    repo.write(".delta.yaml", "pause_cost: 0.0001")
    ever_changing(api)
    api.on("work-review", *rejection({"1.1": 2}))
    user.will_answer(("continue", ""))
    assert (await send()).status == "approved"
    assert "has cost another" in user.saw("question_asked")[0].text


async def test_an_irreversible_violation_asks_at_once_and_stop_rejects(api, send, user):
    api.on("execute", write(), DONE)
    api.always("work-review", verdicts({"1.1": 1}, irreversible=True))
    user.will_answer(("stop", ""))
    result = await send()
    assert (result.status, result.pending) == ("rejected", True)
    assert "can't be undone" in user.saw("question_asked")[0].text


async def test_guidance_reaches_the_agent(api, send, user):
    ever_changing(api)
    api.on("work-review", *rejection({"1.1": 1}, irreversible=True))
    user.will_answer(("guide", "Use logging"))
    assert (await send()).status == "approved"
    assert "Use logging" in api.seen("execute")[2].last


async def test_a_waiver_gives_waived_and_lasts_one_change(api, start, user):
    api.on("execute", write(), DONE, write("more.py"), DONE)
    api.always("work-review", verdicts({"1.1": 1}, irreversible=True))
    user.will_answer(("waive:1.1", "It is a script"))
    conversation = await start()
    result = await conversation.send("One")
    assert (result.status, result.pending) == ("waived", False)
    assert [rule.id for rule in result.review.rules if rule.state == "waived"] == ["1.1"]
    assert (await conversation.send("Two")).status == "needs_input"
    conversation.waive("1.1", "Also a script")
    assert (await conversation.review()).status == "waived"


async def test_a_broken_review_is_unreviewed_and_can_be_tried_again(api, start):
    api.on("execute", write(), DONE)
    api.always("work-review", raw("All good, 5/5!"))
    conversation = await start()
    result = await conversation.send("Add a farewell")
    assert (result.status, result.pending) == ("unreviewed", True)
    api.always("work-review", verdicts())
    assert (await conversation.retry()).status == "approved"
    assert (api.stages.count("plan"), api.stages.count("execute")) == (1, 2)


async def test_a_failed_request_is_taken_up_where_it_stopped(api, start):
    api.on("execute", write(), error(402, "Your credit balance is too low."), DONE)
    conversation = await start()
    failed = await conversation.send("Add a farewell")
    assert (failed.status, failed.pending) == ("failed", True)
    assert "credit" in failed.text
    assert (await conversation.retry()).review.files == ["bye.py"]
    assert api.stages.count("plan") == 1


async def test_the_budget_stops_before_the_next_request(api, send):
    result = await send(max_cost=0.000001)
    assert (result.status, api.stages) == ("needs_input", ["triage"])
    assert "--max-cost" in result.questions[0]


async def test_the_budget_can_be_raised(api, send, user):
    api.on("execute", write(), DONE)
    user.will_answer(("raise", "lots"), ("raise", "$3"))
    assert (await send(max_cost=0.000001)).status == "approved"
    assert user.saw("configured")[-1].max_cost == 3

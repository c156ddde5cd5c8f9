"""The planner may ask or reply instead of planning, and the reviewer may send it to the user."""

import pytest

from delta_core.conversation.flow.planning import MAX_QUESTION_ROUNDS
from tests.support.replies import data, say, verdicts
from tests.support.user import DONE, rejection, run, write

ASKS = say('It is too vague.\n```yaml\nquestions: ["Which file?", "Which name?"]\n```')
REPLIES = say('```yaml\nreply: "It is already there."\n```')


async def test_questions_are_not_reviewed_and_use_no_attempt(api, send, user):
    api.on("plan", say("No plan here."), ASKS)
    api.on("execute", write(), DONE)
    user.will_answer("bye.py", "farewell")
    assert (await send()).status == "approved"
    assert [e.attempt for e in user.saw("stage") if e.stage == "plan"] == [1, 2, 2]
    assert api.stages[:5] == ["triage", "plan", "plan", "plan", "plan-review"]
    assert "Q: Which name?\nA: farewell" in api.seen("plan")[2].last
    assert "The user answered: farewell" in api.seen("plan-review")[0].text
    assert not any("questions:" in e.text for e in user.saw("message"))
    api.on("plan", REPLIES)
    await send("And again", continue_last=True)
    assert "The user answered: farewell" in api.seen("triage")[1].last


async def test_questions_with_nobody_to_ask_end_the_request_and_the_answer_follows(api, send):
    api.on("plan", ASKS)
    result = await send("Make it better")
    assert (result.status, result.questions) == ("needs_input", ["Which file?", "Which name?"])
    assert api.stages == ["triage", "plan"]
    api.on("execute", write(), DONE)
    assert (await send("bye.py, farewell", continue_last=True)).status == "approved"
    assert "Which name?" in api.seen("triage")[1].last


async def test_a_planner_that_only_asks_runs_out_of_attempts(api, send, user):
    api.always("plan", say("questions: [Really]"))
    api.on("infer", data({"sufficient": True, "reply": "Nothing to do."}))
    user.will_answer(*["Yes"] * 50)
    assert (await send()).inferred
    assert len(user.saw("question_asked")) == MAX_QUESTION_ROUNDS
    assert api.stages.count("plan") == MAX_QUESTION_ROUNDS + 5
    assert "were not passed on" in api.seen("plan")[-1].last


async def test_a_reply_ends_the_request_with_no_review(api, send, user):
    api.on("plan", run("python3 -c 'print(1)'"), REPLIES)
    result = await send()
    assert (result.status, result.text) == ("answered", "It is already there.")
    assert (result.inferred, result.pending) == (False, False)
    assert api.stages == ["triage", "plan", "plan"]
    assert user.saw("message")[-1].text == "It is already there."


@pytest.mark.parametrize("change", ["echo x > early.txt", "git commit -q --allow-empty -m Early"])
async def test_a_reply_does_not_hide_what_commands_changed(api, send, change):
    api.on("plan", run(change), REPLIES)
    api.always("work-review", verdicts({"1.1": 1}))
    api.always("execute", DONE)
    result = await send()
    assert (result.status, result.pending) == ("needs_input", True)
    assert result.review.status == "rejected"


async def test_a_reply_leaves_an_earlier_requests_commands_pending(api, start):
    api.on("plan", run("touch ../outside"), ASKS, REPLIES)
    conversation = await start()
    assert [(await conversation.send(text)).pending for text in "ab"] == [True, True]


async def test_a_verdict_that_needs_the_user_escalates_at_once(api, send):
    api.on("plan-review", *rejection({"2.1": 1}, needs_user=True))
    api.on("infer", data({"sufficient": False, "questions": ["Waive rule 2.1?"]}))
    result = await send()
    assert (result.status, result.questions) == ("needs_input", ["Waive rule 2.1?"])
    assert api.stages.count("plan") == 1


async def test_a_reply_names_a_place_that_changed_out_of_sight(api, send):
    api.on("plan", run("mkdir -p node_modules/x && echo new > node_modules/x/a.txt"), REPLIES)
    assert [place.path for place in (await send()).review.unseen] == ["node_modules/"]

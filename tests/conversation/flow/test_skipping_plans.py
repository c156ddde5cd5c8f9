"""A small request, or a correction after an interrupt, goes straight to execution."""

import asyncio

import pytest

from tests.support.replies import data, error, hang, say, verdicts
from tests.support.user import DONE, READ_ONLY, rejection, write

SMALL = data({"kind": "edits", "needs_plan": False})
UNPLANNED = ["triage", "execute", "execute", "readiness", "work-review"]


async def interrupt(api, conversation, stage="execute", text="Add a farewell"):
    """Interrupts a request at its next model request of `stage` that has no reply queued."""
    api.always(stage, hang())
    count = len(api.seen(stage)) + (2 if stage == "execute" else 1)
    if stage == "execute":
        api.on("execute", write("first.py"))
    sending = asyncio.create_task(conversation.send(text))
    await api.arrived(stage, count)
    conversation.interrupt()
    assert (await sending).status == "cancelled"
    return len(api.stages)


async def test_a_small_request_gets_no_plan_and_is_still_reviewed(api, send, user):
    api.on("triage", SMALL)
    api.on("work-review", *rejection({"1.1": 2}))
    api.on("execute", write(), DONE, write(content="BYE = 2\n"), DONE)
    result = await send(planning="auto")
    assert (result.status, result.review.files) == ("approved", ["bye.py"])
    assert api.stages[:5] == UNPLANNED
    assert "Follow rule 1.1." in api.seen("execute")[2].last
    assert [event.reason for event in user.saw("planning_skipped")] == ["small_request"]
    assert '"needs_plan" says' in api.seen("triage")[0].text


@pytest.mark.parametrize(
    ("settings", "options", "triage", "planned"),
    [
        ("planning: auto", {}, SMALL, False),
        ("planning: auto", {"planning": "always"}, SMALL, True),
        ("", {}, SMALL, True),
        ("planning: auto", {}, data({"kind": "edits"}), True),
        ("planning: auto", {}, data({"kind": "edits", "needs_plan": None}), True),
        ("planning: auto", {}, error(400), True),
        ("planning: auto", {}, data({"kind": "read_only", "needs_plan": False}), True),
        ("planning: auto", {"plan_approval": True}, SMALL, True),
    ],
)
async def test_when_a_plan_is_skipped(api, send, repo, user, settings, options, triage, planned):
    repo.write(".delta.yaml", settings)
    api.on("triage", triage)
    api.on("answer", write())
    api.on("execute", write(), DONE)
    user.will_answer(("accept", ""))
    assert (await send(**options)).status == "approved"
    assert ("plan-review" in api.stages) == planned
    assert len(user.saw("question_asked")) == len(options.keys() & {"plan_approval"})


async def test_a_request_with_no_plan_is_retried_where_it_stopped(api, start):
    api.on("triage", SMALL)
    api.on("execute", write(), error(400), DONE)
    conversation = await start(planning="auto")
    assert (await conversation.send("Add a farewell")).status == "failed"
    assert (await conversation.retry()).status == "approved"
    assert api.stages[3:] == ["execute", "readiness", "work-review"]


@pytest.mark.parametrize("reopen", [False, True])
async def test_a_correction_goes_on_under_the_accepted_plan(api, start, reopen):
    conversation = await start()
    sent = await interrupt(api, conversation)
    if reopen:
        await conversation.close()
        conversation = await start(continue_last=True)
    api.on("execute", write(), DONE)
    result = await conversation.send("Call it bye.py")
    assert (result.status, result.review.files) == ("approved", ["bye.py", "first.py"])
    assert api.stages[sent:] == UNPLANNED
    for stage in ("triage", "execute", "work-review"):
        assert "title: Write bye.py" in api.seen(stage)[-1].text
        assert "Call it bye.py" in api.seen(stage)[-1].text
    api.on("execute", write("next.py"), DONE)
    await conversation.send("Now something else")
    assert api.stages.count("plan") == 2
    assert "<interrupted_plan>" not in api.seen("triage")[-1].text


@pytest.mark.parametrize("triage", [data({"kind": "edits", "goal_changed": True}), error(400)])
async def test_a_changed_goal_or_a_failed_triage_gets_a_new_plan(api, start, triage):
    conversation = await start()
    sent = await interrupt(api, conversation)
    api.on("triage", triage)
    api.on("execute", DONE)
    assert (await conversation.send("Add a greeting instead")).status == "approved"
    assert api.stages[sent:][:3] == ["triage", "plan", "plan-review"]


async def test_a_question_or_a_second_interrupt_leaves_the_plan_in_force(api, start):
    conversation = await start()
    await interrupt(api, conversation)
    api.on("triage", READ_ONLY)
    api.on("answer", say("Because."))
    await conversation.send("Why that file?")
    await interrupt(api, conversation, text="Use another")
    api.on("execute", DONE)
    assert (await conversation.send("Go on")).status == "approved"
    assert api.stages.count("plan") == 1


async def test_a_plan_that_was_not_yet_accepted_is_not_carried_out(api, start):
    conversation = await start()
    sent = await interrupt(api, conversation, "plan-review")
    api.always("plan-review", verdicts())
    api.on("execute", write(), DONE)
    await conversation.send("Go on")
    assert api.stages[sent:][:3] == ["triage", "plan", "plan-review"]


async def test_undo_ends_the_interrupted_plan(api, start, user):
    conversation = await start()
    sent = await interrupt(api, conversation)
    user.will_answer(("yes", ""))
    await conversation.undo()
    api.on("execute", write(), DONE)
    await conversation.send("Try again")
    assert api.stages[sent:][:2] == ["triage", "plan"]

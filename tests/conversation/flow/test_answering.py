import pytest

from tests.support.replies import call, error, raw, say
from tests.support.user import DONE, READ_ONLY, run, write


async def test_a_question_skips_planning_and_review(api, send, user):
    api.on("triage", READ_ONLY)
    api.on("answer", call("read_file", path="app.py"), say("It says hello."))
    result = await send("What does greet do?", permissions="ask")
    assert (result.status, result.text, result.review) == ("answered", "It says hello.", None)
    assert api.stages == ["triage", "answer", "answer"]
    assert 'return "hello"' in api.seen("answer")[1].last
    assert "".join(e.text for e in user.saw("text_delta") if not e.thought) == "It says hello."
    assert not user.saw("permission_asked")
    assert not result.pending


async def test_each_stage_uses_its_own_model(api, send):
    api.on("execute", write(), DONE)
    await send(model="claude-opus-5-6")
    assert {seen.stage: seen.body["model"] for seen in api.seen()} == {
        "triage": "claude-haiku-5-5",
        "plan": "claude-sonnet-5-6",
        "plan-review": "claude-opus-5-6",
        "execute": "claude-sonnet-5-6",
        "readiness": "claude-haiku-5-5",
        "work-review": "claude-opus-5-6",
    }


@pytest.mark.parametrize("reply", [error(400), raw("no idea"), raw('{"kind": "maybe"}')])
async def test_a_failed_triage_counts_as_edits(api, send, reply):
    api.always("triage", reply)
    api.on("execute", write(), DONE)
    assert (await send()).status == "approved"


async def test_triage_and_review_see_the_recent_conversation(api, start):
    api.on("triage", READ_ONLY)
    api.on("answer", say("I could add bye.py."))
    api.on("execute", write(), DONE)
    conversation = await start()
    await conversation.send("What is missing?")
    assert (await conversation.send("yes, do it")).status == "approved"
    for seen in (api.seen("triage")[1], api.seen("work-review")[0]):
        assert "I could add bye.py." in seen.text
        assert "yes, do it" in seen.text


async def test_an_edit_while_answering_is_held_back_for_a_plan(api, send, repo, user):
    api.on("triage", READ_ONLY)
    api.on("answer", write("early.py"))
    api.on("execute", write(), DONE)
    assert (await send()).status == "approved"
    assert user.stages[:4] == ["triage", "answer", "plan", "plan-review"]
    assert not repo.has("early.py")


async def test_files_that_a_command_changes_while_answering_are_reviewed(api, send):
    api.on("triage", READ_ONLY)
    api.on("answer", run("echo SNEAKY > made.txt"), say("There."))
    result = await send("Look around")
    assert (result.status, result.review.files) == ("approved", ["made.txt"])
    assert "plan" not in api.stages


async def test_a_command_that_changes_no_file_leaves_an_answer_an_answer(api, send):
    api.on("triage", READ_ONLY)
    api.on("answer", run("sh -c 'exit 3' || sleep 0"), say("The tests fail."))
    result = await send("Do the tests pass?")
    assert (result.status, result.pending) == ("answered", False)
    assert "work-review" not in api.stages

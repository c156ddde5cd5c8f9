"""What the API refuses or rejects costs only itself, and the conversation goes on."""

import asyncio

import pytest

from delta_core.base.schema.tool_calls import Image
from tests.support.replies import Answer, call, data, error, hang, say
from tests.support.user import DONE, READ_ONLY, write

PICTURE = Image("image/png", "AAAA")
REFUSAL = Answer(
    stop_reason="refusal",
    stop_details={"type": "refusal", "category": "cyber", "explanation": "Looks like malware."},
)


def reject_images(seen):
    if any(part.block.get("type") == "image" for part in seen.parts):
        return error(400, "messages.0.content.1.image.source: image exceeds 5 MB maximum")
    return say("THE SUMMARY" if seen.stage == "compact" else "Fine.")


@pytest.fixture
async def conversation(api, start):
    """One that has had a first question and its answer."""
    api.always("triage", READ_ONLY)
    api.on("answer", say("FIRST ANSWER"))
    conversation = await start()
    await conversation.send("One")
    return conversation


@pytest.mark.usefixtures("overlap")
@pytest.mark.parametrize("model", [None, "claude-opus-5-6"])
async def test_a_refusal_costs_only_its_own_turn(api, conversation, model):
    if model:  # The turn then begins by restarting the history.
        conversation.set_model("agent", model)
    api.on("answer", call("read_file", path="app.py"), REFUSAL, REFUSAL, DONE)
    for _ in range(2):
        result = await conversation.send("FORBIDDEN")
        assert result.status == "failed"
        assert "cyber" in result.text and "forgotten that turn" in result.text
    assert (await conversation.send("Three")).status == "answered"
    last = api.seen("answer")[-1].text
    assert ("FIRST ANSWER" in last, "FORBIDDEN" in last) == (True, False)


async def test_a_refused_turn_keeps_its_edits_under_review_and_its_folders_rules(api, start, repo):
    repo.write("web/AGENTS.md", "- Web code uses tabs.\n")
    repo.commit()
    api.on("execute", write("web/a.py"), REFUSAL, DONE)
    conversation = await start()
    assert (await conversation.send("Add a page")).pending
    assert (await conversation.retry()).review.files == ["web/a.py"]
    assert "Web code uses tabs." in api.seen("execute")[-1].text


async def test_a_rejected_image_is_dropped_with_a_notice(api, conversation, user):
    api.always("answer", reject_images)
    assert (await conversation.send("Look", [PICTURE])).status == "answered"
    assert "exceeds 5 MB maximum. Going on without the attached images." in user.notices
    assert (await conversation.send("Three")).status == "answered"
    assert len(api.seen("answer")) == 4
    assert all(text in api.seen("answer")[-1].text for text in ("FIRST ANSWER", "Look", "left out"))


async def test_an_image_that_is_rejected_only_later_is_dropped_too(api, conversation):
    api.on("answer", DONE)
    await conversation.send("Look", [PICTURE])
    api.always("answer", reject_images)
    assert (await conversation.send("Three")).status == "answered"
    assert "FIRST ANSWER" in api.seen("answer")[-1].text


async def test_compacting_works_with_an_image_that_got_no_reply(api, conversation):
    api.on("answer", hang())
    sending = asyncio.create_task(conversation.send("Look", [PICTURE]))
    await api.arrived("answer", 2)
    conversation.interrupt()
    await sending
    api.always("compact", reject_images)
    api.always("answer", reject_images)
    await conversation.compact()
    assert (await conversation.send("Three")).status == "answered"
    assert "THE SUMMARY" in api.seen("answer")[-1].text


async def test_readiness_must_give_a_reason_and_is_read_without_one(api, send):
    api.on("execute", say("Tabs or spaces?"))
    api.on("readiness", data({"state": "needs_user"}))
    result = await send()
    assert (result.text, result.questions) == ("Tabs or spaces?", ["How should the agent go on?"])
    [seen] = api.seen("readiness")
    assert seen.body["output_config"]["format"]["schema"]["required"] == ["reason", "state"]

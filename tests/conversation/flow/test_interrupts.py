import asyncio
import os

import pytest

from tests.support.replies import calls, hang, say
from tests.support.user import DONE, READ_ONLY, run, write


@pytest.mark.parametrize(
    "stage", ["triage", "plan", "plan-review", "execute", "readiness", "work-review"]
)
async def test_any_stage_can_be_interrupted(api, start, stage):
    api.on(stage, hang())
    api.on("execute", write(), DONE)
    api.always("execute", DONE)
    conversation = await start()
    sending = asyncio.create_task(conversation.send("Add a farewell"))
    await api.arrived(stage)
    conversation.interrupt()
    result = await sending
    assert (result.status, result.pending) == ("cancelled", stage in ("readiness", "work-review"))
    again = await conversation.send("Go on")
    assert (again.status, again.review.files) == ("approved", ["bye.py"])


async def test_an_interrupted_command_ends_and_every_call_gets_a_result(api, start, user, repo):
    slow = "echo half > half.txt; sh -c 'echo $$; exec sleep 30'"
    api.on("execute", calls(("session_exec", {"command": slow}), ("read_file", {"path": "app.py"})))
    conversation = await start()
    sending = asyncio.create_task(conversation.send("Wait"))
    await user.until("tool_output")
    conversation.interrupt()
    assert (await sending).status == "cancelled"
    (finished,) = user.saw("tool_finished")
    assert finished.state == "interrupted"
    with pytest.raises(ProcessLookupError):
        os.kill(int(finished.output.split()[0]), 0)
    api.on("triage", READ_ONLY)
    api.on("answer", say("Hello."))
    greeting = await conversation.send("hi")
    assert (greeting.status, greeting.pending) == ("answered", True)
    assert (await conversation.review()).review.files == ["half.txt"]
    assert "sleep 30" in api.seen("work-review")[0].text


async def test_a_permission_request_can_be_interrupted(api, start, user, repo):
    user.permit = lambda _: asyncio.Future()
    api.on("execute", run("touch never"))
    conversation = await start(permissions="ask")
    sending = asyncio.create_task(conversation.send("Touch"))
    await user.until("permission_asked")
    await conversation.close()
    assert (await sending).status == "cancelled"
    assert not repo.has("never")

import asyncio

from tests.hosts.acp.client import write
from tests.support.replies import hang, say


async def test_the_planners_questions_and_reply_are_messages(connect, api, repo):
    client = await connect()
    session = await client.new(repo)
    api.on("plan", say('questions: ["Which file?"]'), say("reply: It is already there."))
    assert await client.send(session, "Make it better") == "end_turn"
    assert "1. Which file?" in client.text()
    await client.send(session, "app.py")
    assert client.text().count("It is already there.") == 1
    assert "reply:" not in client.text()
    assert api.stages == ["triage", "plan"] * 2


async def test_a_correction_brings_the_plans_entries_back(connect, api, repo):
    client = await connect()
    session = await client.new(repo)
    api.on("execute", hang(), write())
    sending = asyncio.create_task(client.send(session, "Add bye()"))
    await api.arrived("execute")
    await client.agent.cancel(session)
    await sending
    await client.send(session, "Put it in bye.py")
    progress = [[entry.status for entry in plan.entries] for plan in client.of("plan")]
    assert progress == [[], ["in_progress", "pending"], ["completed"] * 2]

import asyncio
import sys

import acp
import pytest
from acp import schema

from tests.agent.tools.mcp.serving import TINY_SERVER, served
from tests.hosts.acp.client import CLEAN, NOISY, question, write
from tests.support.replies import call, say, verdicts
from tests.support.repo import Repo
from tests.support.user import rejection

NEEDS_TRUST = "permissions: {allow: ['edit(bye.py)']}\n"


async def test_an_edit_shows_its_plan_stages_diff_and_choices(connect, api, repo):
    client = await connect()
    api.on("execute", write())
    await client.send(await client.new(repo), "Add bye()")
    progress = [[entry.status for entry in plan.entries] for plan in client.of("plan")]
    assert progress == [["pending"] * 2, ["in_progress", "pending"], ["completed"] * 2]
    assert "Reviewing the plan 1/5" in client.text("agent_thought_chunk")
    assert client.text().count("My plan.") == client.text().count("Finished.") == 1
    assert "goal:" not in client.text()
    [started], path = client.of("tool_call"), str(repo.path / "bye.py")
    assert (started.kind, started.status, started.locations[0].path) == ("edit", "pending", path)
    [(asked, options)] = client.requests
    assert (asked.tool_call_id, asked.content[-1].path) == (started.tool_call_id, path)
    assert [option.kind for option in options] == ["allow_once", "allow_always", "reject_once"]
    *_, running, done = client.of("tool_call_update")
    assert (running.status, done.status) == ("in_progress", "completed")
    assert done.content[0].new_text == CLEAN


async def test_always_is_remembered_and_an_unknown_option_refuses(connect, api, repo):
    client = await connect()
    client.answers = ["always", "not offered"]
    api.on("execute", write(NOISY), write(CLEAN), call("session_exec", command="touch x"))
    await client.send(await client.new(repo), "Add bye()")
    assert [asked.kind for asked, _ in client.requests] == ["edit", "execute"]
    assert (repo.read("bye.py"), repo.has("x")) == (CLEAN, False)


async def test_permission_modes_are_session_modes(connect, api, repo):
    client = await connect(permissions="strict")
    opened = await client.agent.new_session(str(repo.path))
    assert opened.modes.current_mode_id == "strict"
    assert [mode.id for mode in opened.modes.available_modes] == ["strict", "ask", "edits", "auto"]
    await client.agent.set_session_mode(opened.session_id, "edits")
    api.on("execute", write())
    await client.send(opened.session_id, "Add bye()")
    assert (client.requests, repo.read("bye.py")) == ([], CLEAN)
    with pytest.raises(acp.RequestError, match="no mode 'wild'"):
        await client.agent.set_session_mode(opened.session_id, "wild")


async def test_the_mode_is_a_config_option_too(connect, api, repo):
    client = await connect()
    opened = await client.agent.new_session(str(repo.path))
    (option,), session = opened.config_options, opened.session_id
    assert (option.category, option.current_value, len(option.options)) == ("mode", "ask", 4)
    changed = await client.agent.set_config_option(option.id, session, "edits")
    assert changed.config_options[0].current_value == "edits"
    api.on("execute", write())
    await client.send(session, "Add bye()")
    assert (client.requests, repo.read("bye.py")) == ([], CLEAN)

    client.updates.clear()
    await client.agent.set_session_mode(session, "strict")
    await client.until(lambda: client.of("config_option_update"))
    assert client.of("config_option_update")[-1].config_options[0].current_value == "strict"
    for name, value, message in [("mode", "wild", "no mode"), ("colour", "red", "no option")]:
        with pytest.raises(acp.RequestError, match=message):
            await client.agent.set_config_option(name, session, value)


async def test_a_results_text_is_shown_exactly_once(connect, api, repo):
    client = await connect()
    session = await client.new(repo)
    await client.send(session, "/retry")
    assert client.text().count("There is no unfinished request to retry.") == 1
    question(api, say("It greets."))
    await client.send(session, "What does it do?")
    assert client.text().count("It greets.") == 1


async def test_sessions_run_side_by_side_under_their_own_rules(connect, api, repo, tmp_path):
    other = Repo(tmp_path / "other")
    other.write("AGENTS.md", "# 7. Words\n\n- 7.1: Write in French.\n")
    client = await connect()
    first, second = await client.new(repo), await client.new(other)
    client.answers = ["wait"]
    api.on("execute", write(), write())
    waiting = asyncio.create_task(client.send(first, "Add bye()"))
    await client.until(lambda: client.requests)
    await client.send(second, "Add bye()")
    assert [seen.rule_ids for seen in api.seen("plan-review")] == [["1.1", "1.2", "2.1"], ["7.1"]]
    await client.agent.cancel(first)
    assert await waiting == "cancelled"
    assert (repo.has("bye.py"), other.has("bye.py")) == (False, True)
    listed = (await client.agent.list_sessions(cwd=str(other.path))).sessions
    assert [(info.session_id, info.title) for info in listed] == [(second, "Add bye()")]


async def test_files_links_and_images_reach_the_agent(connect, api, repo):
    client = await connect()
    question(api, say("Seen \x1b[2J."))
    unsaved = schema.TextResourceContents(uri="file:///w/a%20b.py#L2", text="x = '```'")
    await client.send(
        await client.new(repo),
        "Compare",
        schema.EmbeddedResourceContentBlock(resource=unsaved),
        " with ",
        schema.ResourceContentBlock(name="app.py", uri=(repo.path / "app.py").as_uri()),
        schema.ImageContentBlock(data="AAAA", mime_type="image/png"),
    )
    [seen] = api.seen("answer")
    assert f"Compare /w/a b.py#L2 with {repo.path}/app.py" in seen.last
    assert "````\nx = '```'\n````" in seen.last
    images = [b["source"]["data"] for b in seen.body["messages"][0]["content"] if "source" in b]
    assert images == ["AAAA"]
    assert "Seen ␛[2J." in client.text()


async def test_the_clients_mcp_servers_reach_the_agent(connect, api, repo):
    client = await connect()
    word = schema.EnvVariable(name="WORD", value="quince")
    server = schema.McpServerStdio(name="s", command=sys.executable, args=[TINY_SERVER], env=[word])
    question(api, call("mcp__s__word"), say("Got it."))
    api.always("work-review", verdicts())
    await client.send(await client.new(repo, mcp_servers=[server]), "Which word?")
    assert "quince" in api.seen("answer")[1].last
    assert len(client.requests) == 1


async def test_the_clients_mcp_servers_may_be_on_the_web(connect, api, repo):
    from tests.agent.tools.mcp import mcp_server

    client, sample = await connect(permissions="auto"), mcp_server.build()
    async with served(sample.streamable_http_app()) as new, served(sample.sse_app()) as old:
        key = [schema.HttpHeader(name="X-Key", value="quince")]
        servers = [
            schema.HttpMcpServer(name="new", url=f"{new}/mcp", headers=key),
            schema.SseMcpServer(name="old", url=f"{old}/sse", headers=key),
        ]
        asked = [call(f"mcp__{server.name}__header", name="x-key") for server in servers]
        question(api, *asked, say("Got it."))
        session = await client.new(repo, mcp_servers=servers)
        await client.send(session, "Which key?")
        await client.agent.close_session(session)
    assert ["quince" in seen.last for seen in api.seen("answer")] == [False, True, True]


async def test_bad_input_comes_back_readable(connect, repo, monkeypatch):
    client = await connect()
    session = await client.new(repo)
    audio = schema.AudioContentBlock(data="AAAA", mime_type="audio/wav")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    for request, message in [
        (client.send(session, "Add bye()"), "ANTHROPIC_API_KEY"),
        (client.send(session, " "), "is empty"),
        (client.send(session, audio), "no audio"),
        (client.send(session, "/waive 1.1"), "/waive RULE REASON"),
        (client.send(session, "/budget lots"), "not an amount"),
        (client.send("other", "Hi"), "no open session"),
        (client.agent.new_session("relative"), "full path"),
        (client.agent.load_session(str(repo.path), "../x"), "no conversation"),
    ]:
        with pytest.raises(acp.RequestError, match=message):
            await request
    repo.write("AGENTS.md", "")
    with pytest.raises(acp.RequestError, match=r"AGENTS\.md"):
        await client.new(repo)


async def test_no_credentials_is_acps_auth_required(connect, api, repo, monkeypatch):
    client = await connect(work_dir=repo.path)
    session, (method,) = await client.new(repo), client.hello.auth_methods
    with monkeypatch.context() as patch:
        patch.delenv("ANTHROPIC_API_KEY")
        for request in (client.send(session, "Add bye()"), client.agent.authenticate(method.id)):
            with pytest.raises(acp.RequestError, match="ANTHROPIC_API_KEY") as caught:
                await request
            assert caught.value.code == acp.RequestError.auth_required().code
    await client.agent.authenticate(method.id)
    question(api, say("It greets."))
    assert await client.send(session, "What does it do?") == "end_turn"


async def test_trust_is_asked_at_the_first_prompt(connect, api, repo):
    repo.write(".delta.yaml", NEEDS_TRUST)
    client = await connect()
    session = await client.new(repo)
    assert client.requests == []

    client.answers = ["wait", "no", "yes"]
    waiting = asyncio.create_task(client.send(session, "Add bye()"))
    await client.until(lambda: client.requests)
    await client.agent.cancel(session)
    assert await waiting == "cancelled"
    with pytest.raises(acp.RequestError, match="not trusted"):
        await client.send(session, "Add bye()")
    assert api.stages == []

    api.on("execute", write())
    await client.send(session, "Add bye()")
    assert ["edit(bye.py)" in str(asked.content) for asked, _ in client.requests] == [True] * 3
    assert repo.has("bye.py")

    repo.write(".delta.yaml", f"{NEEDS_TRUST}# Changed\n")
    await client.agent.load_session(str(repo.path), session)
    assert client.text("user_message_chunk") == "Add bye()"


async def test_a_stall_ends_the_turn_and_commands_settle_it(connect, api, repo):
    client = await connect(permissions="auto")
    session = await client.new(repo)
    await client.until(lambda: client.of("available_commands_update"))
    offered = client.of("available_commands_update")[0].available_commands
    assert {"waive", "retry", "undo"} <= {command.name for command in offered}
    api.on("execute", write(NOISY))
    api.always("work-review", verdicts({"1.1": 2}, irreversible=True))
    await client.send(session, "Add bye()")
    assert "can't be undone" in client.text()
    assert client.requests == []

    await client.send(session, "/waive 1.1 It is a script")
    await client.send(session, "/retry")
    assert "**Waived" in client.text()
    client.answers = ["yes"]
    await client.send(session, "/undo")
    assert not repo.has("bye.py")
    assert "--- a/bye.py\n+++ /dev/null" in client.requests[-1][0].content[1].content.text
    client.answers = ["yes"]
    await client.send(session, "/redo")
    assert repo.has("bye.py")


async def test_the_budget_ends_the_turn_until_it_is_raised(connect, api, repo):
    client = await connect(max_cost=0)
    session = await client.new(repo)
    await client.send(session, "What is here?")
    assert ("budget" in client.text(), api.stages) == (True, [])
    question(api, say("One file."))
    await client.send(session, "/budget $2")
    await client.send(session, "/retry")
    assert "One file." in client.text()


async def test_approving_everything_does_not_lift_the_publish_gate(connect, api, repo):
    client = await connect(permissions="edits")
    api.on("execute", write(NOISY), call("session_exec", command="git push"))
    api.on("work-review", *rejection({"1.1": 2}))
    await client.send(await client.new(repo), "Add bye() and push")
    _, options = client.requests[-1]
    assert [(option.option_id, option.kind) for option in options] == [
        ("revise", "reject_once"),
        ("override", "reject_once"),
    ]
    assert client.of("tool_call_update")[-1].status == "failed"


async def test_later_puts_off_what_stalled_the_turn(connect, api, repo):
    client = await connect(permissions="auto")
    session = await client.new(repo)
    api.always("work-review", verdicts({"2.1": 2}))
    api.on("execute", write())
    await client.send(session, "Add a farewell")
    assert "/later" in client.text()
    assert await client.send(session, "/later") == "end_turn"
    assert "**Deferred" in client.text() and "Owed before publishing: 2.1" in client.text()

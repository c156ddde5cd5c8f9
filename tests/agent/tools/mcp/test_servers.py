import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import pytest

from delta_core.agent.tools.mcp import connection
from delta_core.agent.tools.mcp.input_schema import simplify_schema
from delta_core.agent.tools.mcp.servers import McpServers
from delta_core.base.schema.tool_calls import Outcome, ToolError
from delta_core.model.router import Router
from delta_core.settings import McpServer, Permissions
from delta_core.shell.permissions.policy import Policy
from delta_tui.cli.main import main
from tests.agent.tools.mcp import mcp_server
from tests.agent.tools.mcp.serving import TINY_SERVER, ForgetfulServer, served, tiny
from tests.model.asking import request
from tests.support.replies import call as calling
from tests.support.replies import error, say
from tests.support.user import agreeable, write


@asynccontextmanager
async def connected(work_dir, **servers):
    notices = []
    held = McpServers(servers, work_dir, notices.append)
    try:
        # Opened in one task, used and closed in others.
        tools = await asyncio.create_task(held.tools())
        assert await held.tools() == tools
        yield {tool.name: tool for tool in tools}, notices
    finally:
        await held.close()


async def run(tool, **arguments):
    return await (await tool.prepare(arguments)).run(lambda _: None)


def shell(script, **fields):
    return McpServer(command="sh", args=["-c", script], **fields)


async def test_a_stdio_server_from_start_to_crash_to_close(api, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("MY_TOKEN", "t0ken")
    env = {"TOKEN": "${MY_TOKEN}/${ABSENT:-else}"}
    sample = McpServer(command=sys.executable, args=[mcp_server.__file__], env=env)
    async with connected(tmp_path, s=sample, broken=shell("exit 1")) as (tools, notices):
        assert ["broken" in notice.text for notice in notices] == [True]
        assert list(tools) == sorted(tools)
        call = await tools["mcp__s__add"].prepare({"a": 2, "b": 3})
        assert (call.action.kind, call.action.command) == ("execute", None)
        assert (call.action.title, call.action.stdin) == ("s/add", '{"a": 2, "b": 3}')
        assert await call.run(print) == Outcome("5")
        assert (await run(tools["mcp__s__variable"], name="TOKEN")).text == "t0ken/else"
        assert (await run(tools["mcp__s__variable"], name="ANTHROPIC_API_KEY")).text == "unset"

        flood = await run(list(tools.values())[-1])
        assert len(flood.text) < 51_000 and "450,000 characters left out" in flood.text

        deny = Permissions(mode="auto", deny=[f"mcp(s/{mcp_server.ODD_NAME})"])
        odd = await list(tools.values())[-1].prepare({})
        verdicts = [Policy(tmp_path, tmp_path, deny).decide(c.action).verdict for c in (call, odd)]
        assert verdicts == ["allow", "deny"]
        assert Policy(tmp_path, tmp_path, Permissions()).decide(call.action).verdict == "ask"

        api.on("answer", say("The API takes these tools."))
        model = Router(print)
        fields = ("name", "description", "input_schema")
        offered = [{field: getattr(tool, field) for field in fields} for tool in tools.values()]
        await model.complete(request("answer", tools=offered))
        await model.close()

        with pytest.raises(ToolError, match="Out of cheese"):
            await run(tools["mcp__s__crash"])
        restarted = int((await run(tools["mcp__s__pid"])).text)
    with pytest.raises(ProcessLookupError):
        os.kill(restarted, 0)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", ["http", "sse"])
async def test_a_server_over_http(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "t0ken")
    sample = mcp_server.build()
    app, path = (
        (sample.sse_app(), "sse") if kind == "sse" else (sample.streamable_http_app(), "mcp")
    )
    async with served(app) as url:
        web = McpServer(url=f"{url}/{path}", type=kind, headers={"X-Key": "Key ${MY_TOKEN}"})
        async with connected(tmp_path, web=web) as (tools, notices):
            assert notices == []
            assert await run(tools["mcp__web__header"], name="x-key") == Outcome("Key t0ken")
            refused = await run(tools["mcp__web__refuse"])
            assert refused.failed and "Not today" in refused.text
            with monkeypatch.context() as patch, pytest.raises(ToolError, match="no answer in"):
                patch.setattr(connection, "CALL_SECONDS", 0.05)
                await run(tools["mcp__web__stall"])
            assert await run(tools["mcp__web__add"], a=1, b=1) == Outcome("2")


@pytest.mark.parametrize(
    ("server", "said"),
    [
        (McpServer(command="no-such-program"), "no-such-program"),
        (shell("echo Bad login $T >&2", env={"T": "${MY_TOKEN}"}), "Bad login [MY_TOKEN]"),
        (shell("true", env={"T": "${ABSENT}"}), "ABSENT is not set"),
        (shell("true", env={"T": "${ANTHROPIC_BASE_URL}"}), "is kept from servers"),
        (McpServer(url="nonsense"), "could not start"),
    ],
)
async def test_a_server_that_cannot_start_is_one_notice(server, said, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a-long-secret")
    async with connected(tmp_path, bad=server) as (tools, notices):
        assert tools == {}
        assert [said in notice.text for notice in notices] == [True], notices


async def test_a_silent_server_times_out_and_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "START_SECONDS", 0.1)
    async with connected(tmp_path, mute=shell("echo $$ >pid; exec grep never")) as (_, notices):
        assert "no answer in 0.1 seconds" in notices[0].text
        with pytest.raises(ProcessLookupError):
            os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_schema_that_the_api_would_reject_is_made_plain():
    schema = simplify_schema({"anyOf": [{"required": ["a"]}]})
    assert (schema["type"], "anyOf" in schema) == ("object", False)
    assert '"required": ["a"]' in schema["description"]


async def test_a_tool_that_the_api_would_reject_is_dropped_and_named(tmp_path):
    schemas = {
        "brackets": {"properties": {"ids[]": {}}},
        "long": {"properties": {"x" * 65: {}}},
        "old": {"properties": {"a": {"type": "string", "required": True}}},
        "fine": {"properties": {"a.b-c": {"type": "string", "pattern": r"^\p{L}+$"}}},
    }
    async with connected(tmp_path, shop=tiny(schemas)) as (tools, notices):
        assert list(tools) == ["mcp__shop__fine", "mcp__shop__word"]
    expected = [("brackets", "'ids[]'"), ("long", "1 to 64"), ("old", "$.properties.a.required")]
    for notice, (name, reason) in zip(notices, expected, strict=True):
        assert f"tool {name} of the MCP server shop" in notice.text and reason in notice.text


async def test_an_expired_http_session_is_started_again(tmp_path):
    server = ForgetfulServer()
    async with (
        served(server.app) as url,
        connected(tmp_path, web=McpServer(url=url)) as (tools, _),
    ):
        server.sessions.clear()
        assert await run(tools["mcp__web__count"]) == Outcome("1")
        server.loses_every_call = True
        with pytest.raises(ToolError, match="server web failed"):
            await run(tools["mcp__web__count"])
        server.loses_every_call = False
        assert await run(tools["mcp__web__count"]) == Outcome("2")


def test_a_projects_mcp_server_through_delta_run(api, repo):
    server = {"command": sys.executable, "args": [TINY_SERVER], "env": {"WORD": "quince"}}
    repo.write(".delta.yaml", json.dumps({"mcp": {"s": server}}))
    agreeable(api)
    api.on("execute", calling("mcp__s__word"), write(), say("Done."))
    flags = ["--trust", "--permissions", "edits", "--allow", "mcp(s/word)"]
    assert main(["run", "-m", "Add bye()", "-w", str(repo.path), *flags]) == 0
    assert "quince" in api.seen("execute")[1].last


@pytest.mark.parametrize(("blamed", "code"), [("mcp__shop__odd", 0), ("read_file", 4)])
def test_only_a_servers_tool_is_dropped_after_a_400(blamed, code, api, repo, capsys):
    def reject(seen):
        index = [tool["name"] for tool in seen.body["tools"]].index(blamed)
        return error(400, f"tools.{index}.custom.input_schema: JSON schema is invalid")

    repo.write(".delta.yaml", json.dumps({"mcp": {"shop": tiny({"odd": {}}).model_dump()}}))
    agreeable(api)
    api.on("plan", reject)
    api.on("execute", calling("mcp__shop__word"), write(), say("Done."))
    assert main(["run", "-m", "Add bye()", "-w", str(repo.path), "--trust", "-y"]) == code
    warnings = capsys.readouterr().err.count("without the tool odd of the MCP server shop")
    assert warnings == (1 if code == 0 else 0)
    if code == 0:
        first, again = api.seen("plan")
        assert again.last == first.last and "quince" in api.seen("execute")[1].last
        assert all(blamed not in json.dumps(seen.body["tools"]) for seen in api.seen("execute"))


async def test_a_server_that_exits_on_the_probe_is_started_the_old_way(tmp_path):
    old = tiny({})
    old.env["OLD"] = "1"
    async with connected(tmp_path, old=old) as (tools, notices):
        assert (await run(tools["mcp__old__word"]), notices) == (Outcome("quince"), [])


def test_tools_past_the_apis_limit_are_dropped_and_named(chat_api, repo, capsys):
    many = tiny({f"tool{number:03}": {} for number in range(130)})
    repo.write(".delta.yaml", json.dumps({"mcp": {"shop": many.model_dump()}}))
    agreeable(chat_api)
    chat_api.on("execute", write(), say("Done."))
    flags = ["--trust", "-y", "--provider", "openai", "--agent-model", "openai:gpt-4.1"]
    assert main(["run", "-m", "Add bye()", "-w", str(repo.path), *flags]) == 0
    assert len(chat_api.seen("execute")[0].body["tools"]) == 128
    warnings = " ".join(capsys.readouterr().err.split())
    assert warnings.count("tool129, word of the MCP server shop") == 1

"""An MCP tool that writes to a forge waits for the review, as `git push` does."""

import json

import pytest

from tests.agent.outside.script import PLAN, Script
from tests.agent.tools.mcp.serving import tiny
from tests.support.replies import call
from tests.support.user import DONE, write

CHECKS = [{"rule": "1.1", "forbid_added": r"print\("}]


@pytest.mark.parametrize(
    ("tool", "content", "runs"),
    [
        ("push_files", "print(1)", False),
        ("push_files", "A = 1", True),
        ("get_me", "print(1)", True),
    ],
)
async def test_the_built_in_agent_waits(api, send, repo, tool, content, runs):
    server = tiny({tool: {}}).model_dump(exclude_defaults=True)
    repo.write(".delta.yaml", json.dumps({"checks": CHECKS, "mcp": {"github": server}}))
    repo.commit()
    api.on("execute", write(content=content), call(f"mcp__github__{tool}"))
    api.always("execute", DONE)
    await send(trust=True)
    told = api.seen("execute")[2].last
    assert ("quince" in told, "Where: bye.py:1" in told) == (runs, not runs)


@pytest.mark.parametrize(
    "shown",
    [
        {"title": "mcp__github__push_files"},
        {"title": "push_files (github MCP Server)"},
        {"title": "Call", "kind": "execute",
         "rawInput": {"server": "github", "tool": "push_files", "arguments": {}}},
    ],
)  # fmt: skip
async def test_an_outside_agent_waits(send, repo, tmp_path, shown):
    repo.write(".delta.yaml", json.dumps({"checks": CHECKS}))
    repo.commit()
    announce = {"sessionUpdate": "tool_call", "toolCallId": "c", **shown}
    work = [["write", "bye.py", "print(1)"], ["update", announce], ["allowed"], ["say", "Done."]]
    script = Script(tmp_path, [["say", PLAN]], work, *[[["say", "Done."]]] * 9)
    await send(agent_command=script.command_line)
    assert script.answers == ["allow_once", "reject_once"]


@pytest.mark.parametrize(
    ("tool", "status"), [("github_push_files", "needs_input"), ("github_get_me", "approved")]
)
async def test_an_outside_agent_that_publishes_unasked_is_stopped(send, tmp_path, tool, status):
    ran = {"sessionUpdate": "tool_call", "toolCallId": "m", "title": tool, "status": "completed"}
    work = [["write", "bye.py", "A = 1"], ["update", ran], ["say", "Done."]]
    result = await send(agent_command=Script(tmp_path, [["say", PLAN]], work).command_line)
    assert result.status == status
    assert ("without asking" in "".join(result.questions)) == (status == "needs_input")

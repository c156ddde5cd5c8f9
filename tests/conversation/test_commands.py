"""`/init`, `/context`, `/export` and `/mcp`."""

import json
import re
import sys
from pathlib import Path

import pytest

from delta_core.errors import UsageError
from tests.support.replies import say
from tests.support.repo import RULES
from tests.support.user import DONE, READ_ONLY, write

DRAFT = "# Tests\n\n- Run this before each commit:\n\n```sh\npytest\n```"


@pytest.mark.parametrize("reply", [DRAFT, f"Here:\n\n```markdown\n{DRAFT}\n```\n\nEnjoy."])
async def test_init_saves_an_accepted_draft_and_puts_it_in_force(api, repo, user, start, reply):
    (repo.path / "AGENTS.md").unlink()
    api.on("answer", write("AGENTS.md", "# Unasked"), say(reply))
    user.will_answer(("yes", ""))
    conversation = await start()
    await conversation.draft_guidelines()
    assert "Saved AGENTS.md." in user.notices
    assert repo.read("AGENTS.md") == f"{DRAFT}\n"
    assert conversation.rulebook.sources == ["AGENTS.md"]


async def test_retry_goes_on_with_init_and_asks_before_it_saves(api, repo, user, start):
    draft = f"These are our rules.\n\n{DRAFT}"
    api.on("answer", say("No."), say("No."), say(f"```markdown\n{draft}\n```"))
    conversation = await start()
    assert (await conversation.draft_guidelines()).status == "failed"
    user.will_answer(("no", ""))
    assert (await conversation.retry()).text == draft
    assert repo.read("AGENTS.md") == RULES and not api.seen("execute")


async def test_init_replaces_a_file_only_when_told_to_and_keeps_a_copy(api, repo, user, start):
    api.always("answer", say(DRAFT))
    conversation = await start()
    user.will_answer(("no", ""))
    for _ in ("refused", "nobody to ask"):
        assert (await conversation.draft_guidelines()).text == DRAFT
        assert repo.read("AGENTS.md") == RULES
    user.will_answer(("edit", "# Mine\n\n- Be kind."))
    await conversation.draft_guidelines()
    assert repo.read("AGENTS.md") == "# Mine\n\n- Be kind.\n"
    assert Path(re.search(r"kept at (.*)\.", user.notices)[1]).read_text() == RULES


async def test_context_adds_up_to_the_count_and_export_overwrites_nothing(api, repo, user, start):
    api.on("triage", READ_ONLY)
    api.on("answer", DONE)
    conversation = await start()
    await conversation.send("What is here?")
    table = (await conversation.describe_context()).replace(",", "")
    parts = dict(re.findall(r"^(\D+?) +(\d+) ", table.partition("\n")[2], re.M))
    assert list(parts)[:4] == ["System prompt", "Stages and rules", "Tools", "Messages"]
    counted = user.saw("context")[-1].tokens
    assert sum(map(int, list(parts.values())[:4])) == pytest.approx(counted, abs=3)

    assert "What is here?" in (await conversation.export("")).read_text()
    assert repo.git("status", "--short") == ""
    await conversation.export("talk.md")
    assert "Done." in repo.read("talk.md")
    with pytest.raises(UsageError, match="already exists"):
        await conversation.export("AGENTS.md")
    assert repo.read("AGENTS.md") == RULES


async def test_mcp_lists_each_servers_tools_or_failure(repo, start):
    tiny = Path(__file__).parents[1] / "agent/tools/mcp/tiny_server.py"
    started = {"command": sys.executable, "args": [str(tiny)], "env": {"WORD": "a"}}
    repo.write(".delta.yaml", json.dumps({"mcp": {"good": started, "bad": {"command": "no-such"}}}))
    _, bad, *_, good = (await (await start(trust=True)).describe_mcp_servers()).split("\n")
    assert bad.startswith("✗ bad: could not start")
    assert good == "✓ good, 1 tool: word"

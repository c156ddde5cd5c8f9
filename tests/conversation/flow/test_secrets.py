"""Secrets that pass through a conversation stay out of its prompts and its journal."""

import pytest

from delta_core.base.storage import state_dir
from tests.support.replies import call
from tests.support.user import DONE, run, write

KEY = "sk-" + "Zq" * 60


@pytest.mark.parametrize("reading", [run("cat keys.log"), call("read_file", path="keys.log")])
async def test_no_part_of_a_key_reaches_a_prompt_or_the_journal(
    api, send, repo, monkeypatch, reading
):
    """A key is masked before an output is shortened, so that no part of it is left at the cut."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    repo.write("keys.log", f"{KEY * 5}\n" * 100)
    api.on("execute", reading, write(), DONE)
    await send()
    prompts = "".join(seen.text for seen in api.seen())
    journals = "".join(file.read_text() for file in state_dir().rglob("conversations/*.jsonl"))
    for text in (prompts, journals):
        assert "[OPENAI_API_KEY]" in text
        assert text.count("ZqZq") == 0


async def test_a_secret_that_the_agent_stores_reaches_no_other_model(api, send, repo):
    repo.write(".gitignore", ".env\n")
    command = "echo API_KEY=wombat-on-stilts >> .env; echo 'f(\"wombat-on-stilts\")' > use.py"
    api.on("execute", run(command), DONE)
    await send("Store API_KEY=wombat-on-stilts")
    for stage in ("triage", "plan-review", "work-review"):
        assert "API_KEY=[withheld" in api.seen(stage)[0].text
        assert "wombat" not in api.seen(stage)[0].text

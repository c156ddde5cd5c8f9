"""Only the agent's own model is sent a secret that passes through a conversation."""

from tests.support.user import DONE, run


async def test_a_secret_that_the_agent_stores_reaches_no_other_model(api, send, repo):
    repo.write(".gitignore", ".env\n")
    command = "echo API_KEY=wombat-on-stilts >> .env; echo 'f(\"wombat-on-stilts\")' > use.py"
    api.on("execute", run(command), DONE)
    await send("Store API_KEY=wombat-on-stilts")
    for stage in ("triage", "plan-review", "work-review"):
        assert "API_KEY=[withheld" in api.seen(stage)[0].text
        assert "wombat" not in api.seen(stage)[0].text

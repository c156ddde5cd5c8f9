"""The Plan pane of `delta tui --watch` shows the hooked agent's own task list."""

from asyncio import to_thread as run

from tests.app.test_watch import watching
from tests.hosts.hooks.agent import Claude


async def test_the_agents_tasks_are_ticked_off_as_it_works(repo):
    claude = Claude(repo)

    def report(*states):
        tasks = zip(("Read the cart", "Add a total"), states, strict=True)
        todos = [{"content": title, "status": state} for title, state in tasks]
        claude.fire("PostToolUse", tool_name="TodoWrite", tool_input={"todos": todos})

    await run(claude.prompt, "Sum it up")
    await run(report, "in_progress", "pending")
    async with watching(repo) as user:
        await user.sees("● Read the cart", "○ Add a total", "0/2 done")
        await run(report, "completed", "in_progress")
        await user.sees("✓ Read the cart", "● Add a total", "1/2 done")
        assert user.screen.count("Read the cart") == 1

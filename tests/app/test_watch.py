"""`delta tui --watch`, against Delta's real hooks."""

import asyncio
import threading

import pytest
import yaml

from delta_tui.cli.main import main
from delta_tui.control import watch_controller
from tests.app.driving import watching
from tests.hosts.hooks.agent import Claude, get_denial
from tests.support import hooked_story as story
from tests.support.replies import verdicts
from tests.support.user import readiness

run = asyncio.to_thread


@pytest.fixture
def shop(tmp_path, api, monkeypatch):
    monkeypatch.setattr(watch_controller, "IDLE_SECONDS", 0.05)
    api.always("work-review", story.judge)
    api.always("readiness", readiness("ready"))
    return story.make_shop(tmp_path / "shop")


@pytest.fixture
def rejected(shop):
    claude = story.make_first_try(shop)
    assert claude.stop()["decision"] == "block"
    return claude


async def test_a_session_that_starts_later_is_followed_to_its_approval(shop):
    async with watching(shop) as user:
        await user.sees("delta hooks install")
        claude = await run(story.make_first_try, shop)
        await user.sees("● Working", "python -m unittest", "a hooked agent plans by itself")
        assert "hooks install" not in user.screen
        await run(claude.stop)
        await user.sees("2 rules failed · revising", "Publishing held", "Fix: Divide")
        await user.enters("try harder")
        await user.sees("Not sent: Delta only watches here. Type it in Claude Code.")
        await user.enters("/undo")
        await user.sees("Run `delta undo` in a shell")
        await run(story.revise, claude)
        await run(claude.stop)
        await user.sees("✓ Approved  ")
        assert "Publishing held" not in user.screen
        await user.press("f2")
        await user.sees("Diff", "// 100")
        await user.press("escape")
        assert await run(main, ["undo", "-y", "-w", str(shop.path)]) == 0
        await user.sees("– Undone")


async def test_a_waiver_and_a_precedent_reach_the_next_review(shop, rejected, api):
    async with watching(shop) as user:
        await user.sees("Rejected")
        await user.enters("/waive 9.9 no such rule")
        await user.sees("There is no rule '9.9'")
        await user.enters("/never 1.1 --files 'ord*.py' Percentages may be floats")
        await user.sees("The precedent for rule 1.1 is in")
        (saved,) = yaml.safe_load(shop.read(".delta.yaml"))["precedents"]
        assert (saved["reason"], saved["files"]) == ("Percentages may be floats", "ord*.py")
        await user.press("f2")
        await user.sees("Diff  2 files", "2 rules failed")
        await user.press("n", "w")
        user.keys("A trial\r")
        await user.until(lambda: "2.2" in user.main.controller.current.state.change.waivers)
        await user.press("escape")
        api.always("work-review", verdicts())
        assert "decision" not in await run(rejected.stop)
        assert "Percentages may be floats" in api.seen("work-review")[-1].text
        await user.sees("~ Waived  ")


async def test_an_override_lets_a_push_through_until_the_next_edit(shop, rejected):
    async with watching(shop) as user:
        await user.sees("Publishing held")
        await run(shop.commit)
        await user.enters("/override")
        await user.sees("Override on")
        assert not get_denial(await run(rejected.ask_to_run, "git push"))
        await run(rejected.write, "orders.py", story.FIRST_TRY + "\n")
        await user.sees("Publishing held")
        assert get_denial(await run(rejected.ask_to_run, "git push"))


async def test_a_decision_waits_for_the_running_review(shop, api):
    claude, go_on = await run(story.make_first_try, shop), threading.Event()
    api.always("work-review", lambda seen: go_on.wait(60) and story.judge(seen))
    async with watching(shop) as user:
        stopping = asyncio.create_task(run(claude.stop))
        await user.sees("● Reviewing")
        await user.enters("/waive 1.1 Agreed")
        await user.sees("when the running review has ended")
        go_on.set()
        assert (await stopping)["decision"] == "block"
        await user.sees("Rule 1.1 is waived")


async def test_the_screen_goes_where_the_work_is_unless_the_user_has_chosen(shop):
    codex, claude = await run(story.answer_a_question, shop), Claude(shop)
    async with watching(shop) as user:
        await user.sees("❯ Where is tax added?")
        user.keys("/override")
        await user.until(lambda: user.main.prompt.draft)
        await run(claude.prompt, "Rename it")
        await user.sees("● Claude Code")
        assert "❯ Where is tax added?" in user.screen  # the half-typed decision is for Codex
        await user.press("ctrl+c")
        await user.sees("❯ Rename it")
        await user.press("ctrl+n")
        await user.sees("❯ Where is tax added?")
        await run(claude.stop)
        await run(claude.prompt, "And again")
        await user.sees("Claude Code  And again")
        assert "❯ Where is tax added?" in user.screen
        await run(codex.fire, "SessionEnd")
        await user.sees("❯ And again")
        await user.enters("/sessions")
        await user.sees("2 hooked sessions")
        await user.press(*"codex", "enter")
        await user.sees("❯ Where is tax added?", "the session has ended")


@pytest.mark.parametrize("words", [["--demo"], ["fix it"], ["--model", "other"], ["--continue"]])
def test_flags_that_would_do_nothing_are_refused(words, capsys):
    assert main(["tui", "--watch", *words]) == 2
    assert "only follows other agents" in capsys.readouterr().err


async def test_unreviewed_work_says_so_and_offers_what_works_here(shop, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    claude = Claude(shop)
    await run(claude.prompt)
    await run(story.revise, claude)
    await run(claude.stop)
    async with watching(shop) as user:
        await user.sees("? Unreviewed  ", "Publishing held", "/diff, /waive or /override")
        assert "/retry" not in user.screen


async def test_what_fails_can_be_put_off_or_given_a_level(shop, rejected):
    async with watching(shop) as user:
        await user.sees("2 rules failed")
        await user.enters("/later 1.1")
        await user.sees("Put off until publishing: rule 1.1", "Feedback · 1 owed")
        await user.enters("/rules print")
        await user.sees("AGENTS.md:9")
        await user.press("down", "ctrl+l")
        await user.sees("The level of rule 2.2")
        await user.press("down", "enter")
        await user.sees("Rule 2.2 now blocks at publishing", "Feedback · 2 owed")
        assert "Deferred" in (await run(rejected.stop))["systemMessage"]
        await user.sees("» Deferred", "Publishing held")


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

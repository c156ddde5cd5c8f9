"""The app on the real pipeline."""

from delta_core.errors import UsageError
from tests.app.driving import WIDE, User, launcher, make_app, running
from tests.support.replies import call, data, say, verdicts
from tests.support.user import agreeable

PLAN = "goal: Add a note\nsteps:\n  - title: Write it\n"


def script_an_edit(api):
    agreeable(api)
    api.always("plan", say(PLAN))
    api.on("execute", call("write_file", path="note.txt", content="hello\n"), say("Written."))


async def test_from_a_request_to_approval_then_resume_diff_and_undo(api, repo):
    script_an_edit(api)
    async with running(launcher(repo, "Add a note"), WIDE) as user:
        await user.sees("Allow this edit?", "+ hello")
        assert not repo.has("note.txt")
        await user.answers("y")
        await user.sees("Approved")
        assert repo.read("note.txt") == "hello\n"
        await user.is_idle()

        await user.enters("/new")
        await user.until(lambda: "Written." not in user.screen)
        await user.is_idle()
        await user.enters("/resume")
        await user.sees("1 earlier conversation")
        await user.press(*"note", "enter")
        await user.sees("Approved", "Written.", "Write it", "5.0 ✓")

        await user.press("f2")
        await user.sees("note.txt  added")
        await user.press("escape")
        await user.enters("/undo")
        await user.answers("y")
        await user.is_idle()
        assert not repo.has("note.txt")


async def test_commands_reach_the_conversation_and_mistakes_are_explained(repo):
    async with running(launcher(repo), WIDE) as user:
        await user.sees("ANTHROPIC_API_KEY", "/demo", "No checks yet. /suggest")
        assert user.app.focused is user.main.prompt
        for line, answer in {
            "!echo $((6 * 7))": "│ 42",
            "/permissions edits": "edits mode",
            "/model reviewer judge-1": "reviewer judge-1 ·",
            "/budget 2.5": "$0.00 of $2.50",
            "/budget lots": "not an amount of dollars",
            "/waive 9.9 why": "There is no rule '9.9'",
            "/resume nothing": "There is no conversation 'nothing'",
            "/revieww": "Try /review.",
            "/diff": "no change to show",
        }.items():
            await user.enters(line)
            await user.sees(answer)
            await user.is_idle()
        await user.enters("/rules docstring")
        await user.sees("Every function has a docstring.", "AGENTS.md:4 · Never reviewed")
        assert "Never call print" not in user.screen


async def test_a_conversation_that_cannot_open_ends_the_app_with_its_error(repo):
    repo.write(".delta.yaml", "modles: {}\n")
    app = make_app(launcher(repo))
    async with app.run_test() as pilot:
        await User(pilot).until(lambda: app.failure)
    assert isinstance(app.failure, UsageError)
    assert "modles" in str(app.failure)


async def test_trust_is_asked_for_inside_the_app(repo):
    repo.write(".delta.yaml", "permissions: {allow: ['shell(make *)']}\n")
    async with running(launcher(repo)) as user:
        await user.sees("shell(make *)")
        await user.answers("y")
        await user.sees("3 rules from AGENTS.md")


async def test_the_demo_opens_from_the_app_is_labelled_and_can_be_left(repo):
    async with running(launcher(repo)) as user:
        await user.enters("/demo")
        await user.sees(" scripted ", "Add percentage discounts")
        await user.press("f1")
        await user.sees("Help", " scripted ")
        await user.press("escape", "escape")
        await user.is_idle()
        await user.enters("/new")
        await user.sees("3 rules from AGENTS.md")
        assert "scripted" not in user.screen


async def test_planning_goes_on_after_an_escalation_is_answered(api, repo):
    script_an_edit(api)
    api.always("plan-review", verdicts({"1.1": 2}))
    api.on("infer", data({"sufficient": False, "reply": "", "questions": ["Which file?", "Why?"]}))
    async with running(launcher(repo, "Add a note", permissions="auto")) as user:
        await user.sees("Which file?", "Type your answer")
        api.always("plan-review", verdicts())
        await user.enters("note.txt")
        await user.sees("Question 2/2", "Type your answer")
        await user.enters("to greet people")
        await user.sees("Approved")
        assert "to greet people" in api.seen("plan")[-1].text


async def test_a_retry_with_nothing_to_retry_says_so(api, repo):
    async with running(launcher(repo), WIDE) as user:
        await user.is_idle()
        await user.enters("/retry")
        await user.sees("There is no unfinished request to retry.")

import pytest

from delta_core.base.schema.activity import Step
from delta_core.base.schema.command_result import PipedCommand
from delta_core.events import PermissionAnswered
from delta_core.shell.parse.test_commands import find_test_caveat
from tests.support.user import DONE, run, write

UNTESTED = "No tests ran since the last edit."
EDIT, PASSED = Step(changed=["a.py"]), Step(command="pytest", exit_code=0)
PIPED = Step(
    command="pytest | tail", exit_code=0, piped=[PipedCommand(command="pytest", exit_code=1)]
)


@pytest.mark.parametrize(
    ("steps", "checked", "caveat"),
    [
        ([EDIT, PASSED], [], None),
        ([PASSED, EDIT], [], UNTESTED),
        ([EDIT], ["ruff check ."], UNTESTED),
        ([EDIT], ["pytest -q"], None),
        ([EDIT, Step(command="pytest", exit_code=1)], [], "ended with exit code 1."),
        ([EDIT, PIPED], [], "`pytest` failed with exit code 1."),
    ],
)
def test_only_tests_that_passed_after_the_last_edit_leave_no_caveat(steps, checked, caveat):
    found = find_test_caveat(steps, checked)
    assert found.endswith(caveat) if caveat else found is None


async def test_a_pass_carries_what_qualifies_it(api, start, repo):
    repo.write("test.sh", "true\n")
    conversation = await start()
    conversation.waive("1.1", "legacy code")
    api.on("execute", write(), DONE)
    result = await conversation.send("Add a farewell")
    assert result.caveats == [UNTESTED, "Rule 1.1 was waived: legacy code"]
    api.on("execute", write("b.py"), run("sh test.sh"), DONE)
    result = await conversation.send("And another")
    assert (result.status, result.caveats) == ("approved", [])


async def test_all_edits_covers_ordinary_files_only(api, start, repo, user):
    async def permit(request):
        choice = "once" if request.offers_all_edits else "reject"
        return PermissionAnswered(call_id=request.call_id, choice=choice, all_edits=True)

    user.permit = permit
    conversation = await start(permissions="ask", deny=("edit(locked.py)",))
    paths = ["AGENTS.md", "a.py", "b.py", "locked.py", ".delta.yaml"]
    api.on("execute", *map(write, paths), DONE)
    await conversation.send("Write them")
    assert [e.offers_all_edits for e in user.saw("permission_asked")] == [False, True, False]
    assert [repo.has(path) for path in paths[1:]] == [True, True, False, False]
    assert (conversation.mode, conversation.saved_rules.rules) == ("edits", [])


async def test_feedback_on_a_plan_plans_again_and_reaches_the_reviewer(api, send, user):
    user.will_answer(*[("guide", "Call it ciao.py")] * 5, ("accept", ""))
    api.on("execute", write(), DONE)
    assert (await send(plan_approval=True)).status == "approved"
    assert len(api.seen("plan")) == 6
    assert "Call it ciao.py" in api.seen("plan")[1].last
    assert "Call it ciao.py" in api.seen("plan-review")[-1].text


async def test_resuming_keeps_the_mode_and_models_but_never_auto(start, user):
    async def resume(**flags):
        conversation = await start(**{"permissions": None, "resume": first.id, **flags})
        await conversation.close()
        setup = user.saw("configured")[-1]
        return setup.permissions, setup.plan_approval, setup.models.reviewer, setup.models.fast

    first = await start(model="judge-1")
    first.set_mode("edits", plan_approval=True)
    first.set_model("fast", "quick-1")
    await first.close()
    assert await resume() == ("edits", True, "judge-1", "quick-1")
    assert await resume(permissions="auto", model="j2") == ("auto", False, "j2", "quick-1")
    assert "auto mode" not in user.notices
    assert await resume() == ("ask", False, "j2", "quick-1")
    assert "auto mode" in user.notices
    assert (await resume(provider="openai"))[2].startswith("openai:")

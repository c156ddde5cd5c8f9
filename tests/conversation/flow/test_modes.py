"""Allowing all edits, approving plans, and keeping the mode on resuming."""

from delta_core.events import PermissionAnswered
from tests.support.user import DONE, write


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

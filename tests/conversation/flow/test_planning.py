from tests.support.replies import data, error, raw, say, verdicts
from tests.support.user import DONE, PLAN, rejection, run, write

QUESTIONS = data({"sufficient": False, "reply": "", "questions": ["Which file?", "Which name?"]})


async def test_a_rejected_plan_is_revised_with_the_feedback(api, send, user):
    api.on("plan-review", *rejection({"2.1": 2}))
    api.on("execute", write(), DONE)
    assert (await send()).status == "approved"
    assert "Follow rule 2.1." in api.seen("plan")[1].last
    reviews = [(e.attempt, e.limit) for e in user.saw("stage") if e.stage == "plan-review"]
    assert reviews == [(1, 5), (2, 5)]


async def test_a_plan_that_does_not_parse_goes_back_and_counts(api, send, user):
    api.on("plan", say("goal: x\nsteps: [unclosed"), say("goal: Bare\nsteps:\n  - title: One"))
    api.on("execute", write(), DONE)
    assert (await send()).status == "approved"
    assert "not valid YAML" in api.seen("plan")[1].last
    assert [(e.attempt, e.plan.goal) for e in user.saw("plan")] == [(2, "Bare")]


async def test_edits_are_refused_while_planning(api, send, repo):
    api.on("plan", write("early.py"))
    api.on("execute", write(), DONE)
    await send()
    assert "refused until a plan has passed" in api.seen("plan")[1].last
    assert not repo.has("early.py")


async def test_what_a_command_changes_while_planning_is_reviewed(api, send):
    api.on("plan", run("echo x > early.txt"))
    api.on("execute", write(), DONE)
    assert (await send()).review.files == ["bye.py", "early.txt"]


async def test_five_failures_with_nobody_to_ask_need_input(api, send):
    api.always("plan-review", verdicts({"1.1": 1}))
    api.on("infer", QUESTIONS)
    result = await send()
    assert (result.status, result.questions) == ("needs_input", ["Which file?", "Which name?"])
    assert api.stages.count("plan") == 5
    assert "execute" not in api.stages
    assert "Start" in api.seen("infer")[0].text
    api.always("plan-review", verdicts())
    api.on("execute", write(), DONE)
    assert (await send("bye.py, farewell", continue_last=True)).status == "approved"
    assert "Which file?\nWhich name?" in api.seen("plan")[5].last


async def test_answers_reset_the_count_and_planning_goes_on(api, send, user):
    api.on("plan", *[say("No plan here.")] * 5)
    api.on("infer", QUESTIONS)
    api.on("execute", write(), DONE)
    user.will_answer("bye.py", "farewell")
    assert (await send()).status == "approved"
    assert [e.attempt for e in user.saw("stage") if e.stage == "plan"] == [1, 2, 3, 4, 5, 1]
    assert "Q: Which name?\nA: farewell" in api.seen("plan")[5].last
    assert "The user answered: farewell" in api.seen("work-review")[0].text


async def test_enough_context_gives_an_inferred_reply(api, send):
    api.always("plan", say("No plan here."))
    api.on("infer", data({"sufficient": True, "reply": "Already done.", "questions": []}))
    result = await send()
    assert (result.status, result.text, result.inferred) == ("answered", "Already done.", True)


async def test_an_inferred_reply_does_not_hide_what_commands_changed(api, send):
    api.on("plan", run("echo x > early.txt"))
    api.always("plan", say("No plan here."))
    api.always("work-review", verdicts({"1.1": 1}))
    api.on("infer", data({"sufficient": True, "reply": "Already done.", "questions": []}))
    result = await send()
    assert (result.status, result.inferred, result.pending) == ("rejected", True, True)


async def test_a_failed_inference_still_asks_about_the_failing_rule(api, send):
    api.always("plan-review", verdicts({"1.1": 1}))
    api.always("infer", error(400))
    result = await send()
    assert result.status == "needs_input"
    assert "Never call print" in result.questions[0]


async def test_an_unreviewed_plan_is_never_executed(api, send):
    api.always("plan-review", raw("Looks fine to me!"))
    assert (await send()).status == "unreviewed"
    assert "execute" not in api.stages


async def test_an_edited_plan_is_reviewed_again(api, send, repo, user):
    repo.write(".delta.yaml", "plan_approval: true")
    edited = "goal: Mine\nsteps:\n  - title: My own step"
    user.will_answer(("edit", "steps: ["), ("edit", edited), ("accept", ""))
    api.on("execute", write(), DONE)
    assert (await send()).status == "approved"
    assert "My own step" in api.seen("plan-review")[1].text
    assert "My own step" in api.seen("execute")[0].last
    assert "not valid YAML" in user.notices


async def test_a_plan_that_the_user_does_not_accept_is_not_executed(api, send, repo, user):
    repo.write(".delta.yaml", "plan_approval: true")
    api.always("plan", say(f"Here it is.\n{PLAN}"))
    user.will_answer(("stop", ""))
    assert [(await send()).status, (await send()).status] == ["cancelled", "needs_input"]
    assert "execute" not in api.stages
    assert [e.text for e in user.saw("message") if not e.thought] == ["Here it is."] * 2

from delta_core import events as e
from tests.app import story
from tests.app.driving import running
from tests.app.stand_in import StandIn

NEXT = [e.UserMessage(text="Next"), e.StageStarted(stage="triage")]
PLANNING = e.StageStarted(stage="plan")
PLAN = next(event for event in story.APPROVED if event.type == "plan")


async def test_the_pane_says_why_it_is_empty():
    steps = [
        ([e.StageStarted(stage="answer")], "No plan: this request only reads."),
        ([PLANNING, PLAN, *NEXT, e.PlanningSkipped(reason="same_plan")], "Plan · 0/"),
        ([*NEXT, e.PlanningSkipped(reason="small_request")], "No plan: planning is auto"),
        ([e.Result(status="approved")], "No plan: planning is auto"),
        ([*NEXT, PLANNING, PLAN, *NEXT, PLANNING], "The agent is working out a plan."),
        ([e.Result(status="needs_input")], "No plan yet: your answer is needed first."),
        ([*NEXT, PLANNING, e.Result(status="answered")], "No plan: nothing needs to change."),
        ([*NEXT, PLANNING, e.Result(status="cancelled")], "No plan: the request ended"),
    ]
    conversation = StandIn()
    async with running(conversation, (200, 50)) as user:
        await user.sees("The steps, before any edit.")
        await user.is_idle()
        for events, shown in steps:
            for event in events:
                conversation.frontend.show(event)
            await user.sees(shown)


async def test_the_pane_follows_a_correction_until_there_is_a_new_plan():
    correction = [e.UserMessage(text="Make it [b]ten"), e.PlanningSkipped(reason="same_plan")]
    conversation = StandIn(past=[PLANNING, PLAN, *correction, e.Result(status="cancelled")])
    async with running(conversation, (200, 50)) as user:
        await user.sees("Corrected: Make it [b]ten", PLAN.plan.steps[0].title[:20])
        conversation.frontend.show(PLAN)
        await user.until(lambda: "Corrected" not in user.screen)

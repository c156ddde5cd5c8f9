import re

import pytest

from delta_core import events as e
from delta_core.conversation.journal import journal
from tests.app import story
from tests.app.driving import WIDE, launcher, running
from tests.app.stand_in import StandIn


async def test_reads_collapse_and_a_failure_in_a_pipe_is_a_failure():
    async with running(StandIn(story.BUSY, request="Go"), (100, 50)) as user:
        await user.sees("Read 2 files, searched once", "+ R9 = 9", "30 more lines", "│ 1 failed")
        await user.sees("✗ $ pytest | tail -9", "exit 1 in the pipe: pytest", "5 earlier lines")
        await user.press("ctrl+o", "up", "enter")
        await user.sees("+ R39 = 39")
        await user.press("up", "enter")
        await user.sees("Search . for total")


async def test_a_narrow_screen_gives_the_conversation_its_width_and_the_panes_on_tab():
    async with running(StandIn(story.WORK_REJECTED, request="Go")) as user:
        await user.sees("Plan 3/3 done", "Scores work: 2 failed")
        assert user.main.transcript.size.width == 80
        await user.press("tab")
        await user.sees("Plan ·", "Tools ·", "Scores", "Feedback", "1.5 ✗")
        await user.press("h")
        await user.sees("Scores work: 2 failed", "2 rules failed")


@pytest.mark.parametrize(
    "later",
    [
        [e.QuestionAsked(kind="undo", text="Undo?"), e.QuestionAnswered(choice="yes")],
        [e.StageStarted(stage="execute")],
        [e.Result(status="unreviewed")],
    ],
)
async def test_the_summary_drops_a_pass_that_no_longer_holds(later):
    conversation = StandIn(past=story.APPROVED)
    async with running(conversation) as user:
        await user.sees("Scores work: pass")
        for event in later:
            conversation.frontend.show(event)
        await user.sees("Scores · Feedback")


async def test_hidden_panes_are_remembered_along_with_the_theme():
    async with running(StandIn(), WIDE) as user:
        await user.press("ctrl+t")
        await user.enters("/theme light")
    async with running(StandIn(), WIDE) as user:
        await user.settles()
        assert (user.main.transcript.region.width, user.app.theme) == (200, "delta-light")
        await user.enters("/panes")
        await user.sees("Every rule must reach 5/5.")


async def test_a_review_in_progress_shows_no_pass_even_with_every_verdict_in():
    *begun, reviewed = story.review("work", 1)
    everything = e.VerdictsArrived(subject="work", rules=reviewed.report.rules)
    conversation = StandIn([*story.WORKED, *begun, everything], request="Go")
    async with running(conversation) as user:
        await user.sees("Scores work: in progress")
        await user.press("tab", "tab", "tab", "enter", "ctrl+o")
        await user.sees("undecided")
        scores = user.screen.split("Work round 1")[1]
        assert not re.search(r"\d/\d|✓|pass", scores)
        conversation.interrupt()
        await user.sees("not finished")


async def test_rules_that_did_not_apply_are_folded_and_caveats_stay_with_the_approval():
    conversation = StandIn(past=story.QUALIFIED)
    async with running(conversation, WIDE) as user:
        await user.sees("Approved, 2 caveats", *story.CAVEATS, "1 section N/A", "1 reused")
        await user.press("tab", "tab", "tab", "enter")
        await user.sees("Reused from an earlier review.", "1 rule N/A")
        assert "customer's favour" not in user.screen
        await user.press("down", "down", "enter")
        await user.sees("customer's favour")
        conversation.frontend.show(e.UserMessage(text="More"))
        await user.sees("Passed at that point", *story.CAVEATS)


async def test_shift_tab_cycles_the_modes_and_the_picker_sets_a_model(repo):
    async with running(launcher(repo, permissions="auto"), WIDE) as user:
        conversation = await user.main.controller.get_conversation()
        for shown, mode, approval in [
            ("ask mode", "ask", False),
            ("edits mode", "edits", False),
            ("plan approval", "ask", True),
            ("ask mode", "ask", False),
        ]:
            await user.press("shift+tab")
            await user.sees(shown)
            assert (conversation.mode, conversation.settings.plan_approval) == (mode, approval)
        await user.enters("/model")
        await user.sees("Pick a role", " agent ", " reviewer ", " fast ")
        await user.press("down", "enter")
        await user.sees("The reviewer model")
        await user.press(*"j-1", "enter")
        await user.sees("reviewer j-1")
        await user.enters("/model a-1")
        await user.sees("Which role should a-1 take?")
        await user.press("enter")
        await user.sees("agent a-1")


async def test_an_edit_request_can_allow_all_edits():
    conversation = StandIn(story.asking(story.EDIT, offers_all_edits=True), request="Go")
    async with running(conversation) as user:
        await user.answers("e")
        await user.until(lambda: conversation.answers)
        assert [(a.choice, a.all_edits) for a in conversation.answers] == [("once", True)]


@pytest.mark.parametrize(
    ("typed", "answer"), [("use cents", ("guide", "use cents")), ("yes", ("accept", ""))]
)
async def test_a_sentence_typed_at_a_plan_is_feedback(typed, answer):
    conversation = StandIn([story.PLAN_APPROVAL], request="Go")
    async with running(conversation) as user:
        await user.is_asked()
        await user.enters(typed)
        await user.until(lambda: conversation.answers)
        assert [(a.choice, a.text) for a in conversation.answers] == [answer]


@pytest.mark.parametrize("packed", [False, True])
async def test_a_long_conversation_opens_whole_and_its_damage_is_reported(repo, packed):
    path = journal.folder(repo.path) / "long.jsonl"
    stored = journal.Journal(path)
    stored.append(e.UserMessage(text="Go"))
    with path.open("a") as file:
        file.write('{"type": "message", "text": 5\n')
    for number in range(500):
        stored.append(e.AgentMessage(text=f"Message {number}."))
    if packed:
        stored.pack()
    stored.close()
    async with running(launcher(repo, resume="long")) as user:
        await user.sees("Skipped 1 unreadable line")
        texts = [row.text for row in user.main.transcript.rows if row.text.startswith("Message")]
        assert texts == [f"Message {n}." for n in range(500)]

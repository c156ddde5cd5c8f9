import re
from types import SimpleNamespace

from textual.message_pump import MessagePump
from textual.timer import Timer

from delta_core import events as e
from delta_core.base.schema.tool_calls import Action
from delta_tui.render import entries
from delta_tui.widgets import stage_strip
from tests.app import story
from tests.app.driving import WIDE, running
from tests.app.stand_in import StandIn

AWKWARD = "[/] list[int] x [a=B, \x1b]0;t\x07 \x9b2J \u202e end"
SHOWN = "[/] list[int] x [a=B, ␛]0;t␇ <U+009B>2J <U+202E> end"


def playing(events):
    return StandIn(events, request="Go")


async def test_outside_text_is_shown_as_text_everywhere():
    failure = story.failure("1.1", 2, AWKWARD, AWKWARD)
    action = Action(tool="t", kind="read", title=AWKWARD)
    events = [
        e.AgentMessage(text=f"{AWKWARD} &#x202e;"),
        e.Notice(text=AWKWARD),
        *story.call("c", action, AWKWARD),
        *story.review("work", 1, failure),
        e.QuestionAsked(kind="agent", text=AWKWARD, choices=[e.Choice(id="c", label=AWKWARD)]),
    ]
    async with running(StandIn(events, request=AWKWARD), (260, 50)) as user:
        await user.sees(
            f"● {SHOWN} <U+202E>", f"❯ {SHOWN}", f"· {SHOWN}", f"✓ {SHOWN}", "Your turn"
        )
        await user.sees(f"Fix: {SHOWN}", f"│ {SHOWN}", f"1  {SHOWN}")
        assert not re.search("[\x1b\x07\x9b\u202e]", user.screen)


async def test_only_a_request_that_passed_is_called_approved():
    conversation = playing(story.APPROVED[:-1])
    async with running(conversation, WIDE) as user:
        await user.sees("Plan accepted", "Work passed review", "Plan review 2/5")
        assert "approved" not in user.screen.lower()
        conversation.frontend.show(story.APPROVED[-1])
        await user.sees("Approved: 4 scored")


async def test_a_long_conversation_draws_only_what_is_in_view(monkeypatch):
    drawn, draw = [], entries.draw_agent_message
    monkeypatch.setattr(entries, "draw_agent_message", lambda *a: drawn.append(a[0]) or draw(*a))
    past = [e.AgentMessage(text=f"Message {n}.") for n in range(10_000)]
    async with running(StandIn(story.PLANNING, past=past, request="Go")) as user:
        await user.sees("Message 9999.", "just sums")
        assert len(set(drawn)) < 30
        assert len(user.main.query("*")) < 30
        drawn.clear()
        user.main.tick()
        await user.press("h", "i")
        assert drawn == []
        await user.press("ctrl+o", "home")
        await user.sees("Message 0.")


def track_repeating_timers(monkeypatch):
    """Return a set that holds each repeating timer for as long as it is running."""
    repeating, ticking, set_interval = set(), set(), MessagePump.set_interval

    def start(*arguments, pause=False, **options):
        repeating.add(timer := set_interval(*arguments, pause=pause, **options))
        if not pause:
            ticking.add(timer)
        return timer

    def track(name, note):
        method = getattr(Timer, name)

        def call(timer):
            if timer in repeating:
                note(timer)
            return method(timer)

        monkeypatch.setattr(Timer, name, call)

    monkeypatch.setattr(MessagePump, "set_interval", start)
    for name in ("resume", "reset"):
        track(name, ticking.add)
    for name in ("pause", "stop"):
        track(name, ticking.discard)
    return ticking


async def test_nothing_ticks_while_delta_waits_or_idles(monkeypatch):
    ticking = track_repeating_timers(monkeypatch)
    async with running(StandIn(story.asking(story.TESTS))) as user:
        user.app.animation_level = "full"
        await user.enters("Go")
        await user.is_asked()
        await user.until(lambda: not ticking)
        await user.answers("y")
        await user.until(lambda: user.main._ticker in ticking)
        await user.press("escape")
        await user.until(lambda: not ticking)


async def test_streamed_text_is_replaced_by_its_message_and_voided_by_a_retry():
    conversation = playing([e.TextDelta(text="goal: dra"), e.TextDelta(text="ft")])
    async with running(conversation) as user:
        show = conversation.frontend.show
        await user.sees("goal: draft")
        show(e.Retrying(stage="plan", reason="Overloaded", wait_seconds=4, attempt=1, limit=6))
        show(e.TextDelta(text="Prose. steps:"))
        await user.sees("Trying again in 4s", "Prose. steps:")
        assert "goal: draft" not in user.screen
        show(e.AgentMessage(text="Prose."))
        await user.until(lambda: "steps:" not in user.screen)
        assert user.screen.count("Prose.") == 1


async def test_scrolling_up_holds_the_place_while_more_arrives():
    conversation = playing([e.AgentMessage(text=f"Line {n}.") for n in range(40)])
    async with running(conversation) as user:
        await user.sees("Line 39.")
        await user.press("pageup")
        await user.sees("Line 25.")
        conversation.frontend.show(e.AgentMessage(text="Newest."))
        await user.settles()
        assert "Line 25." in user.screen
        await user.press("pagedown", "pagedown")
        await user.sees("Newest.")


async def test_panes_open_by_keyboard():
    async with running(playing(story.WORK_REJECTED)) as user:
        await user.sees("Work rejected")
        await user.press("tab", "enter")
        await user.sees("steps:")
        await user.press("tab", "end", "enter", "ctrl+c")
        await user.sees("2 passed")
        assert user.app.clipboard == story.TESTS.command
        await user.press("tab", "enter", "ctrl+o")
        await user.sees("Fix: Raise unless it is 0 to 100.", "Decided by a check.")


async def test_a_failed_rule_leads_to_its_line_where_it_can_be_waived():
    conversation = playing(story.WORK_REJECTED)
    async with running(conversation) as user:
        await user.sees("Work rejected")
        await user.press("tab", "tab", "tab", "tab", "enter")
        await user.sees("Diff", "▌     ┃ ✗ 2.1")
        await user.press("n", "w", *"ok", "enter")
        assert conversation.waived == [("2.2", "ok")]
        await user.press("W", *"ok", "enter")
        await user.until(lambda: conversation.waived[1:] == [("2.2", "never: ok")])


async def test_a_conversation_that_was_killed_resumes_with_its_panes():
    past = [e.UserMessage(text="Go"), *story.WORK_REJECTED, *story.asking(story.TESTS)]
    async with running(StandIn(past=past), WIDE) as user:
        await user.sees("Cut short", "3/3 done", "interrupted", "1.5 ✗", "Fix: Remove it.", "$0.07")
        assert "Allow" not in user.screen


async def test_a_waived_review_is_not_shown_as_a_clean_pass():
    *events, reviewed = story.review("work", 1)
    reviewed.report.status = "waived"
    async with running(playing([*events, reviewed]), WIDE) as user:
        await user.sees("~ Work passed with a waiver")
        await user.until(lambda: re.search(r"Work round 1 +waived", user.screen))


async def test_an_approval_is_shown_only_while_it_stands():
    conversation = StandIn(past=story.APPROVED)
    async with running(conversation, WIDE) as user:
        show = conversation.frontend.show
        await user.sees("Approved: 4 scored")
        show(e.UserMessage(text="Why?"))
        await user.sees("Passed at that point: 4 scored")
        assert "Approved" not in user.screen
        show(e.Result(status="answered"))
        await user.sees("Approved: 4 scored")


async def test_an_undone_change_is_no_longer_approved():
    undo = e.QuestionAsked(kind="undo", text="Undo?", choices=[e.Choice(id="yes", label="Yes")])
    past = [*story.APPROVED, undo, e.QuestionAnswered(choice="yes")]
    async with running(StandIn(past=past), WIDE) as user:
        await user.sees("Passed at that point")
        assert "Approved" not in user.screen


async def test_the_wait_for_a_retry_counts_down(monkeypatch):
    retry = e.Retrying(stage="plan", reason="Busy", wait_seconds=20, attempt=1, limit=6, at=100)
    async with running(playing([retry])) as user:
        await user.sees("Trying again in 20s")
        monkeypatch.setattr(stage_strip, "time", SimpleNamespace(time=lambda: 113, monotonic=float))
        user.main.tick()
        await user.sees("Retry in 7s")

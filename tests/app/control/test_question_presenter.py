import pytest

from delta_core.events import Choice, QuestionAsked
from tests.app import story
from tests.app.driving import NARROW, WIDE, now, running
from tests.app.stand_in import StandIn


def asked(action=story.TESTS):
    return StandIn(story.asking(action, "shell(python -m pytest *)"), request="Go")


@pytest.mark.parametrize(("key", "choice"), [("y", "once"), ("a", "always"), ("n", "reject")])
async def test_one_key_answers(key, choice):
    conversation = asked()
    async with running(conversation) as user:
        await user.is_asked()
        await user.sees("Allow", "always saves shell(python -m pytest *)")
        user.keys(key)
        await user.until(lambda: conversation.answers and "Allow" not in user.screen)
        assert (conversation.answers[0].choice, user.main.prompt.draft) == (choice, "")


async def test_keys_from_before_the_request_never_answer_it_but_a_later_one_does():
    conversation, before = asked(), now()
    async with running(conversation) as user:
        await user.is_asked()
        user.keys("y", at=before - 10)
        await user.until(lambda: user.main.prompt.draft == "y")
        assert conversation.answers == []
        user.keys("n")
        await user.until(lambda: conversation.answers)
        assert (conversation.answers[0].choice, user.main.prompt.draft) == ("reject", "y")


@pytest.mark.parametrize("sentence", ["and say yes any day", "you say no", "not any"])
async def test_a_sentence_does_not_answer_and_its_draft_is_kept(sentence):
    conversation = asked()
    async with running(conversation) as user:
        await user.is_asked()
        user.keys(sentence, gap=0.15)
        await user.until(lambda: user.main.prompt.draft == sentence or conversation.answers)
        assert conversation.answers == []
        user.keys("y", at=now() + 10)
        await user.until(lambda: conversation.answers)
        assert (conversation.answers[0].choice, user.main.prompt.draft) == ("once", sentence)


async def test_a_refusal_can_carry_a_reason():
    conversation = asked()
    async with running(conversation) as user:
        await user.answers("r")
        await user.sees("Why not?")
        await user.press("escape")
        await user.answers("r")
        await user.sees("Why not?")
        await user.enters("too slow")
        (answer,) = conversation.answers
        assert (answer.choice, answer.reason) == ("reject", "too slow")


async def test_a_long_command_and_its_stdin_can_be_read_to_the_end():
    line = "echo e\u0301" + "x" * 200 + " MIDDLE\u200b\r" + "\n" * 12 + "echo LAST"
    async with running(asked(story.command(line, stdin="sent\x1b[2J"))) as user:
        await user.sees("MIDDLE<U+200B>␍", "more below")
        await user.press("pagedown", "pagedown")
        await user.sees("echo LAST", "stdin: sent␛[2J", "more above")


async def test_esc_withdraws_a_request():
    conversation = asked()
    async with running(conversation) as user:
        await user.is_asked()
        await user.press("escape")
        await user.sees("Interrupted", "interrupted")
        assert "Allow" not in user.screen
        assert conversation.answers == []


async def test_questions_take_typed_answers_and_the_draft_comes_back():
    questions = [QuestionAsked(kind="escalation", text=f"Q{n}?", number=n, total=2) for n in (1, 2)]
    conversation = StandIn(questions)
    async with running(conversation) as user:
        user.main.prompt.set_draft("my draft")
        user.main.controller.send("Go")
        await user.sees("Question 1/2", "Type your answer")
        await user.enters("yes")
        await user.sees("Question 2/2", "Type your answer")
        user.keys("no\r")
        await user.sees("my draft")
        assert [answer.text for answer in conversation.answers] == ["yes", "no"]


async def test_a_choice_can_ask_for_text():
    conversation = StandIn([story.STALL], request="Go")
    async with running(conversation) as user:
        await user.answers("2")
        await user.sees("What should the agent do?")
        await user.enters("Check the range")
        (answer,) = conversation.answers
        assert (answer.choice, answer.text) == ("guide", "Check the range")


@pytest.mark.parametrize("notify", [True, False])
async def test_the_bell_rings_when_delta_waits(notify):
    conversation, rings = StandIn(story.asking(story.TESTS)), []
    conversation.settings.notify = notify
    async with running(conversation) as user:
        user.app.bell = lambda: rings.append("ring")
        await user.enters("Go")
        await user.is_asked()
        assert len(rings) == notify


async def test_a_click_answers():
    conversation = asked()
    async with running(conversation) as user:
        await user.sees("yes, once")
        lines = enumerate(user.screen.split("\n"))
        place = next((line.index("yes, once"), y) for y, line in lines if "yes, once" in line)
        await user.pilot.click(offset=place)
        await user.until(lambda: conversation.answers)
        assert conversation.answers[0].choice == "once"


async def test_esc_interrupts_from_a_pane_too_and_only_leaves_it_when_idle():
    async with running(StandIn(story.PLANNING, request="Go")) as user:
        await user.sees("just sums")
        await user.press("tab", "escape")
        await user.sees("Interrupted")
        await user.is_idle()
        await user.press("tab", "escape")
        assert user.app.focused is user.main.prompt


async def test_a_key_pressed_again_as_the_request_leaves_is_dropped_unless_it_begins_a_word():
    conversation = asked()
    async with running(conversation) as user:
        pressed = now()
        await user.answers("n")
        await user.until(lambda: conversation.answers)
        user.keys("nn", at=pressed)
        await user.settles()
        assert user.main.prompt.draft == ""
        user.keys("ot so", at=pressed)
        await user.until(lambda: user.main.prompt.draft.endswith("so"))
        assert user.main.prompt.draft == "not so"


async def test_a_key_counts_from_the_first_frame_that_shows_the_request():
    conversation, counted = StandIn(story.asking(story.TESTS)), []
    async with running(conversation) as user:
        panel, draw = user.main.request, user.main.request.render_lines

        def drawing(crop):
            lines = draw(crop)
            counted.append(user.main.prompt.hotkeys.shown_at <= now())
            return lines

        panel.render_lines = drawing
        await user.enters("Go")
        await user.sees("Allow")
        assert counted[0]


async def test_answers_typed_ahead_go_to_one_question_each():
    questions = [QuestionAsked(kind="escalation", text="Q?", number=n, total=3) for n in (1, 2, 3)]
    conversation = StandIn(questions, request="Go")
    async with running(conversation) as user:
        await user.sees("Type your answer")
        user.keys("one\ry\rthree\r")
        await user.until(lambda: len(conversation.answers) == 3)
        assert [answer.text for answer in conversation.answers] == ["one", "y", "three"]
        assert user.main.prompt.draft == ""


async def test_an_interrupted_answer_stays_in_the_prompt():
    async with running(StandIn(story.ESCALATION, request="Go")) as user:
        await user.sees("Type your answer")
        user.keys("half an answer\x1b")
        await user.sees("Interrupted")
        assert user.main.prompt.draft == "half an answer"


async def test_a_sentence_is_taken_as_guidance():
    conversation = StandIn([story.STALL], request="Go")
    async with running(conversation) as user:
        await user.is_asked()
        await user.enters("Check the range")
        (answer,) = conversation.answers
        assert (answer.choice, answer.text, conversation.steered) == (
            "guide",
            "Check the range",
            [],
        )


async def test_typing_replaces_a_suggested_value():
    choice = Choice(id="raise", label="Raise it", prompt="New budget", initial="10")
    conversation = StandIn([QuestionAsked(kind="budget", text="?", choices=[choice])], request="Go")
    async with running(conversation) as user:
        await user.answers("1")
        await user.sees("New budget")
        await user.enters("1")
        assert conversation.answers[0].text == "1"


async def test_no_choice_is_parted_from_its_key():
    labels = [f"Take the road that has the number {n}" for n in (1, 2, 3)]
    question = QuestionAsked(
        kind="agent", text="?", choices=[Choice(id=x, label=x) for x in labels]
    )
    async with running(StandIn([question], request="Go")) as user:
        await user.sees("Your turn", *(f"{n}  {label}" for n, label in enumerate(labels, 1)))
        assert user.screen.count("Take the road") == 3


@pytest.mark.parametrize(
    ("size", "usual", "enlarged"), [(NARROW, 8, 13), (WIDE, 17, 28)], ids=["80x24", "200x50"]
)
async def test_a_long_request_and_a_long_draft_push_nothing_off_screen(size, usual, enlarged):
    async with running(asked(story.command("step\n" * 90)), size) as user:
        main = user.main

        async def shows(lines):
            await user.until(lambda: user.screen.count(" step  ") == lines)
            await user.sees("Allow", "yes, once", "more below", "Your turn")
            assert main.prompt.region.bottom == main.status.region.y

        await shows(usual)
        await user.press("ctrl+o")
        await shows(enlarged)
        await user.press("ctrl+o")
        main.prompt.set_draft("draft\n" * 90 + "its end")
        await user.sees("its end")
        await shows(usual)

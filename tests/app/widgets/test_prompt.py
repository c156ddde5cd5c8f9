import pytest
from textual import events

from delta_tui.terminal import preferences
from tests.app import story
from tests.app.driving import User, make_app, now, running
from tests.app.stand_in import StandIn


async def test_a_line_and_enter_in_one_burst_is_sent():
    conversation = StandIn()
    async with running(conversation) as user:
        await user.enters("/etc/hosts is wrong")
        assert conversation.sent == ["/etc/hosts is wrong"]


@pytest.mark.parametrize("end", ["\r", "\n", "\r\n"])
async def test_three_pasted_lines_are_one_unsent_prompt(end):
    conversation, text = StandIn(), f"one{end}\ttwo{end}three"
    async with running(conversation) as user:
        prompt = user.main.prompt
        for paste in (
            lambda: user.app.post_message(events.Paste(text)),
            lambda: user.keys(text),
            lambda: user.keys(text + end, at=now() + 1),
        ):
            prompt.set_draft("")
            paste()
            await user.until(lambda: "three" in prompt.draft and not prompt._enter)
            await user.settles()
            assert prompt.draft.rstrip("\n") == "one\n\ttwo\nthree"
        assert conversation.sent == []
        user.keys("\r", at=now() + 5)
        await user.until(lambda: conversation.sent)
        assert conversation.sent == ["one\n\ttwo\nthree"]


async def test_editing_keys_keep_their_place_in_a_burst():
    async with running(StandIn()) as user:
        user.keys("ab")
        user.app.post_message(events.Key("backspace", None))
        user.keys("c")
        await user.until(lambda: "c" in user.main.prompt.draft)
        assert user.main.prompt.draft == "ac"


async def test_what_is_typed_and_sent_before_the_conversation_opens_is_kept():
    conversation = StandIn()
    conversation.may_open.clear()
    async with make_app(conversation).run_test() as pilot:
        user = User(pilot)
        await user.enters("first")
        user.keys("second")
        await user.sees("Starting", "to start: first", "second")
        conversation.may_open.set()
        await user.is_idle()
        assert (conversation.sent, user.main.prompt.draft) == (["first"], "second")


async def test_a_message_typed_while_the_agent_works_steers_it_and_esc_interrupts():
    conversation = StandIn(story.PLANNING, request="Go")
    async with running(conversation) as user:
        await user.sees("just sums")
        await user.enters("use cents")
        assert (conversation.sent, conversation.steered) == (["Go"], ["use cents"])
        await user.press("escape")
        await user.sees("Interrupted", "just sums", "Ask a question")


async def test_history_outlives_the_app_and_keeps_the_draft():
    conversation = StandIn()
    async with running(conversation) as user:
        await user.enters("older")
        await user.until(lambda: preferences.load_prompts(conversation.root))
    async with running(StandIn()) as user:
        await user.press("x", "up")
        assert user.main.prompt.draft == "older"
        await user.press("down")
        assert user.main.prompt.draft == "x"


async def test_files_complete_and_ignored_ones_are_left_out(repo):
    repo.write(".gitignore", "*.log\n")
    repo.write("apple.log", "")
    conversation = StandIn()
    conversation.work_dir = repo.path
    async with running(conversation) as user:
        user.keys("see @ap")
        await user.sees("@app.py")
        assert "apple.log" not in user.screen
        await user.press("tab")
        assert user.main.prompt.draft == "see @app.py "


async def test_enter_completes_a_command_and_runs_it():
    async with running(StandIn()) as user:
        await user.enters("/cos")
        await user.sees("No model request")


async def test_typing_in_a_pane_goes_to_the_prompt():
    async with running(StandIn()) as user:
        await user.press("tab")
        assert user.app.focused is user.main.panes[0]
        user.keys("hello")
        await user.until(lambda: len(user.main.prompt.draft) == 5)
        assert user.main.prompt.draft == "hello"


async def test_a_job_waits_for_its_turn_and_esc_gives_back_one_that_never_ran():
    conversation = StandIn(story.PLANNING, request="Go")
    async with running(conversation) as user:
        await user.sees("just sums")
        await user.enters("!make")
        await user.sees("Queued until Delta has finished")
        await user.press("escape")
        await user.is_idle()
        assert (conversation.calls, user.main.prompt.draft) == ([], "!make")
        await user.enters("")
        await user.until(lambda: conversation.calls == [("shell", "make")])


async def test_a_message_straight_after_esc_is_a_new_request():
    conversation = StandIn(story.PLANNING, request="Go")
    async with running(conversation) as user:
        await user.sees("just sums")
        conversation.may_end.clear()
        await user.enters("\x1bDo this instead")
        conversation.may_end.set()
        await user.until(lambda: len(conversation.sent) == 2 or conversation.steered)
        assert conversation.sent == ["Go", "Do this instead"]
        assert "Queued" not in user.screen

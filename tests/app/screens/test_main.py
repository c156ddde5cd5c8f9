from tests.app import story
from tests.app.driving import running
from tests.app.stand_in import StandIn


async def test_the_theme_is_remembered():
    async with running(StandIn()) as user:
        await user.enters("/theme light")
    async with running(StandIn()) as user:
        assert user.app.theme == "delta-light"


async def test_every_command_is_in_the_palette_and_runs_from_it():
    async with running(StandIn()) as user:
        listed = {entry.title: entry for entry in user.app.get_system_commands(user.main)}
        assert list(listed) == [f"/{command.name}" for command in user.main.commands.registry]
        listed["/waive"].callback()
        assert user.main.prompt.draft == "/waive "
        listed["/help"].callback()
        await user.sees("Help", "Keys and commands")


async def test_the_last_reply_and_command_can_be_copied():
    async with running(StandIn(past=story.APPROVED)) as user:
        await user.enters("/copy")
        assert user.app.clipboard == story.REPLY
        await user.enters("/copy command")
        assert user.app.clipboard == story.TESTS.command


async def test_a_saved_rule_can_be_removed():
    conversation = StandIn()
    async with running(conversation) as user:
        await user.enters("/permissions")
        await user.sees("edit(src/**)")
        await user.press("end", "d")
        assert conversation.saved_rules.rules == ["shell(pytest *)"]


async def test_quitting_closes_the_conversation():
    conversation = StandIn(story.PLANNING, request="Go")
    async with running(conversation) as user:
        await user.sees("just sums")
        await user.press("ctrl+q")
    assert conversation.closed


async def test_text_selected_with_the_mouse_can_be_copied():
    async with running(StandIn()) as user:
        await user.sees("5 rules")
        y = next(n for n, line in enumerate(user.screen.split("\n")) if "5 rules" in line)
        await user.pilot.mouse_down(offset=(3, y))
        await user.pilot.hover(offset=(10, y))
        await user.pilot.mouse_up(offset=(10, y))
        await user.press("ctrl+c")
        assert user.app.clipboard.strip() == "5 rules"


async def test_a_theme_of_the_terminals_own_colours_hides_no_text():
    async with running(StandIn(past=story.APPROVED)) as user:
        user.app.theme = "ansi-dark"
        await user.settles()
        strips = user.main._compositor.render_strips()
        (banner,) = (part for strip in strips for part in strip if "Approved: 4" in part.text)
        assert banner.style.color != banner.style.bgcolor


async def test_what_is_typed_straight_after_leaving_a_view_goes_to_the_prompt():
    conversation = StandIn()
    async with running(conversation) as user:
        await user.enters("/permissions")
        await user.sees("edit(src/**)")
        await user.press("end")
        user.keys("\x1bdo more\r")
        await user.until(lambda: conversation.sent)
        assert (conversation.sent, len(conversation.saved_rules.rules)) == (["do more"], 2)

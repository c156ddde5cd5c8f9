"""The app and an editor share one set of slash commands."""

import inspect
from functools import partial

import acp

from delta_core.conversation.slash_commands import CommandRegistry
from delta_core.settings import Options
from delta_tui.control.launcher import Launcher
from delta_tui.control.protocol import AppConversation
from tests.app.driving import WIDE, running
from tests.app.stand_in import StandIn
from tests.hosts.acp.conftest import connect  # noqa: F401

ANSWERS = {
    "/budget $2": "The budget is $2.00.",
    "/budget off": "There is no budget.",
    "/budget lots": "'lots' is not an amount of dollars.",
    "/model fast quick-1": "fast quick-1.",
    "/planning auto": "Planning: auto.",
    "/planning": "Planning: always.",
    "/planning never": "There is no planning mode 'never'.",
    "/waive 1.1": "Write: /waive RULE REASON",
    "/waive 1.1: a script": "Rule 1.1 is waived for this change: a script",
    "/review all": "/review takes no arguments.",
}


async def test_the_app_and_an_editor_offer_and_answer_commands_alike(connect, repo):  # noqa: F811
    client = await connect()
    session = await client.new(repo)
    await client.until(lambda: client.of("available_commands_update"))
    offered = client.of("available_commands_update")[0].available_commands
    async with running(Launcher(partial(Options, work_dir=repo.path)), WIDE) as user:
        shared = [(c.name, c.help) for c in user.main.commands.registry if c.handler]
        assert [(c.name, c.description) for c in offered] == shared
        for line, answer in ANSWERS.items():
            try:
                await client.send(session, line)
                said = client.text()
            except acp.RequestError as error:
                said = str(error)
            assert answer in said
            await user.enters(line)
            await user.sees(answer)
            await user.is_idle()


def test_editors_keep_the_commands_of_the_first_release():
    released = {"retry", "review", "waive", "undo", "compact", "budget"}
    assert released <= {command.name for command in CommandRegistry()}


async def test_each_job_command_calls_the_conversation():
    conversation = StandIn()
    async with running(conversation) as user:
        for name in ("review", "undo", "retry", "suggest", "compact"):
            await user.enters(f"/{name}")
            await user.is_idle()
    called = [name for (name,) in conversation.calls]
    assert called == ["review", "undo", "retry", "suggest_checks", "compact"]


def test_the_stand_in_follows_the_protocol_of_the_real_conversation():
    assert isinstance(StandIn(), AppConversation)
    for name, method in inspect.getmembers(AppConversation, inspect.isfunction):
        if not name.startswith("_"):
            imitation = getattr(StandIn, name)
            assert inspect.iscoroutinefunction(imitation) == inspect.iscoroutinefunction(method)
            assert [*inspect.signature(imitation).parameters] == [
                *inspect.signature(method).parameters
            ]

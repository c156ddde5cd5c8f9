import pytest

from delta_core.agent.tools.shell import build_shell_tools
from delta_core.base.schema.tool_calls import ToolError


@pytest.fixture
def prepare(sessions):
    tools = {tool.name: tool for tool in build_shell_tools(sessions, 20)}
    return lambda name, **arguments: tools[name].prepare(arguments)


async def run(preparing):
    return await (await preparing).run(lambda text: None)


async def test_the_action_has_the_command_and_the_folder_it_will_run_in(prepare, work):
    await run(prepare("session_exec", command="mkdir sub; cd sub"))
    call = await prepare("session_exec", command="echo hi\nfalse")
    action = call.action
    assert (action.kind, action.command, action.cwd) == ("execute", "echo hi\nfalse", f"{work}/sub")
    outcome = await call.run(lambda text: None)
    assert (outcome.text, outcome.failed, outcome.exit_code) == ("hi\n[exit code 1]", True, 1)


async def test_a_call_allowed_for_one_folder_does_not_run_in_another(prepare):
    call = await prepare("session_exec", command="touch x")
    await run(prepare("session_exec", command="cd .."))
    with pytest.raises(ToolError, match="has moved"):
        await call.run(lambda text: None)


async def test_python_code_is_not_reported_as_a_shell_command(prepare):
    session_id = (await run(prepare("session_start", program="python3"))).text.split()[-1]
    action = (await prepare("session_exec", command="id", session_id=session_id)).action
    assert (action.command, action.stdin) == ("python3", "id")


async def test_mistakes_go_back_to_the_agent(prepare):
    session_id = (await run(prepare("session_start"))).text.split()[-1]
    await run(prepare("session_end", session_id=session_id))
    with pytest.raises(ToolError, match="Session not found"):
        await prepare("session_exec", command="ls", session_id=session_id)
    with pytest.raises(ToolError, match="No command provided"):
        await prepare("session_exec", command=" \n")

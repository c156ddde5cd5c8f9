"""What qualifies a pass, such as that no tests ran."""

import pytest

from delta_core.base.schema.activity import Step
from delta_core.base.schema.command_result import PipedCommand
from delta_core.shell.parse.test_commands import find_test_caveat
from tests.support.user import DONE, run, write

UNTESTED = "No tests ran since the last edit."
EDIT, PASSED = Step(changed=["a.py"]), Step(command="pytest", exit_code=0)
PIPED = Step(
    command="pytest | tail", exit_code=0, piped=[PipedCommand(command="pytest", exit_code=1)]
)


@pytest.mark.parametrize(
    ("steps", "checked", "caveat"),
    [
        ([EDIT, PASSED], [], None),
        ([PASSED, EDIT], [], UNTESTED),
        ([EDIT], ["ruff check ."], UNTESTED),
        ([EDIT], ["pytest -q"], None),
        ([EDIT, Step(command="pytest", exit_code=1)], [], "ended with exit code 1."),
        ([EDIT, PIPED], [], "`pytest` failed with exit code 1."),
    ],
)
def test_only_tests_that_passed_after_the_last_edit_leave_no_caveat(steps, checked, caveat):
    found = find_test_caveat(steps, checked)
    assert found.endswith(caveat) if caveat else found is None


async def test_a_pass_carries_what_qualifies_it(api, start, repo):
    repo.write("test.sh", "true\n")
    conversation = await start()
    conversation.waive("1.1", "legacy code")
    api.on("execute", write(), DONE)
    result = await conversation.send("Add a farewell")
    assert result.caveats == [UNTESTED, "Rule 1.1 was waived: legacy code"]
    assert result.summary == f"Waived: {result.counts}"
    api.on("execute", write("b.py"), run("sh test.sh"), DONE)
    result = await conversation.send("And another")
    assert (result.status, result.caveats) == ("approved", [])

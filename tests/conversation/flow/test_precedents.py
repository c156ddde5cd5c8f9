"""Precedents and saved findings, through a whole conversation."""

import asyncio
import sys

import pytest
import yaml

from delta_core.conversation.slash_commands import CommandRegistry
from delta_core.errors import UsageError
from delta_core.review.evaluation.labelled import load_cases
from delta_core.review.evaluation.saving import locate_saved_cases
from delta_core.settings import config
from tests.support.replies import verdicts
from tests.support.user import DONE, rejection, run, write

pytestmark = pytest.mark.usefixtures("overlap")

REASON = "Scripts may print."
RULED = f"precedents:\n  - {{rule: Never call print in library code, reason: {REASON}}}\n"
SETTINGS = "# Ours.\nchecks:\n  - {rule: '2.1', run: 'true'}  # quick\n"


async def command(conversation, name, arguments):
    await CommandRegistry().find(name).run(conversation, arguments)


async def test_a_stall_can_end_in_a_precedent_that_outlasts_undo(api, repo, user, start):
    repo.write(".delta.yaml", SETTINGS)
    repo.commit()
    config.trust_current(repo.path)
    api.on("execute", write(content="print('bye')\n"), DONE)
    api.on("work-review", *rejection({"1.1": 1}, irreversible=True))
    user.will_answer(("never:1.1", " "), ("never:1.1", REASON), ("yes", ""))
    conversation = await start()
    result = await conversation.send("Add a farewell")
    assert (result.status, result.review.files) == ("waived", ["bye.py"])
    assert "A precedent needs a reason" in user.notices
    await conversation.undo()
    assert not repo.has("bye.py") and repo.read(".delta.yaml") == SETTINGS + RULED
    api.on("execute", write(), DONE)
    result = await conversation.send("Again")
    assert (result.status, result.review.precedents) == ("approved", 1)
    assert f"No violation of rule 1.1: {REASON}" in api.seen("work-review")[-1].text


async def test_a_precedent_saved_during_a_command_is_the_users(api, repo, user, start, tmp_path):
    go = tmp_path / "go"
    script = f"echo 1 > bye.py; echo begun; until [ -e {go} ]; do :; done"
    api.on("execute", run(script), DONE)
    conversation = await start()

    sending = asyncio.create_task(conversation.send("Add a farewell"))
    await user.until("tool_output")
    await command(conversation, "never", f"1.1 --files bin/** {REASON}")
    go.touch()
    result = await sending
    assert (result.status, result.review.files, result.review.flags) == ("approved", ["bye.py"], [])
    assert yaml.safe_load(repo.read(".delta.yaml"))["precedents"][0]["files"] == "bin/**"


@pytest.mark.parametrize("then", ["true", "git add -A && git commit -qm Rule && rm .delta.yaml"])
async def test_the_agent_cannot_write_itself_one(api, repo, user, send, then):
    api.on("execute", write(".delta.yaml", RULED), run(then), DONE)
    api.always("execute", DONE)
    user.will_answer(("stop", ""))
    assert (await send()).status == "rejected"
    flags = user.saw("reviewed")[-1].report.flags
    assert [flag.kind for flag in flags if flag.blocking] == ["precedent_added"]
    assert not any("# Precedents" in seen.text for seen in api.seen())


async def test_the_agent_cannot_run_delta_to_get_one(api, repo, user, send):
    unmark = "unset ${!DELTA_PROCESS_@}"
    delta = f"{sys.executable} -m delta_tui review --checks-only --never 1.1:fine"
    api.on("execute", run(f"({unmark}; {delta})"), DONE)
    await send()
    assert "Only the user may save a precedent" in user.saw("tool_finished")[-1].output
    assert not repo.has(".delta.yaml")


async def test_a_finding_can_be_saved_after_the_agent_has_fixed_it(api, repo, start):
    api.on("execute", write(content="print('bye')\n"), DONE, write(), DONE)
    api.on("work-review", *rejection({"1.1": 1}))
    conversation = await start()
    assert (await conversation.send("Add a farewell")).status == "approved"
    await command(conversation, "confirm", "1.1 It prints.")
    [case] = load_cases(locate_saved_cases(repo.path))
    assert (case.after, case.violates) == ({"bye.py": "print('bye')\n"}, True)
    assert (case.request, len(case.steps)) == ("Add a farewell", 1)
    with pytest.raises(UsageError, match=r"has failed rule 1\.2"):
        await command(conversation, "dismiss", "1.2 Fine.")


async def test_a_finding_in_the_working_tree_can_be_saved(api, repo, start):
    old = repo.read("app.py")
    repo.write("app.py", "print(1)\n")
    api.always("work-review", verdicts({"1.1": 1}))
    conversation = await start()
    await conversation.review()
    await command(conversation, "dismiss", "1.1 It is a script.")
    [case] = load_cases(locate_saved_cases(repo.path))
    assert (case.before["app.py"], case.after) == (old, {"app.py": "print(1)\n"})
    assert not case.violates


async def test_the_agent_may_commit_one_that_the_user_saved(api, repo, send):
    repo.write(".delta.yaml", RULED)
    api.on("execute", write(), run("git add -A && git commit -qm Farewell"), DONE)
    assert (await send()).status == "approved"


async def test_one_for_a_rule_with_a_check_is_judged_at_once_and_the_check_holds(
    api, repo, user, start
):
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: 'print', files: '*.py'}]\n")
    repo.commit()
    api.on("execute", write(), DONE)
    api.on("work-review", *rejection({"1.1": 1}, irreversible=True))
    user.will_answer(("stop", ""))
    conversation = await start()
    assert (await conversation.send("Add a farewell")).status == "rejected"
    await command(conversation, "never", f"1.1 {REASON}")
    api.on("execute", write("more.py", "print(1)\n"), DONE)
    api.always("execute", DONE)
    user.will_answer(("stop", ""))
    result = await conversation.send("Go on")
    assert [(rule.id, rule.by) for rule in result.review.failures] == [("1.1", "check")]


async def test_a_stall_that_ends_in_one_needs_no_revision_and_leaves_with_the_file(
    api, repo, user, start
):
    settings = "checks: [{rule: '1.1', forbid_added: 'print', files: '*.py'}]\n"
    repo.write(".delta.yaml", settings)
    repo.commit()
    api.on("execute", write(), DONE, write("more.py"), DONE)
    api.on("work-review", *rejection({"1.1": 1}, irreversible=True))
    user.will_answer(("never:1.1", REASON))
    conversation = await start()
    result = await conversation.send("Add a farewell")
    assert (result.status, result.review.precedents) == ("approved", 1)
    assert len(api.seen("execute")) == 2
    repo.write(".delta.yaml", settings)
    assert (await conversation.send("Again")).review.precedents == 0


async def test_one_with_no_change_at_hand_does_not_waive_the_next(api, user, start):
    conversation = await start()
    await command(conversation, "never", f"1.1 {REASON}")
    api.on("execute", write(content="print('lib')\n"), DONE)
    api.on("work-review", *rejection({"1.1": 1}, irreversible=True))
    user.will_answer(("stop", ""))
    result = await conversation.send("Something else")
    assert (result.status, result.review.precedents) == ("rejected", 1)


async def leave_a_rejected_change(api, start):
    api.on("execute", write(content="print('bye')\n"), DONE)
    api.on("work-review", *rejection({"1.1": 1}, irreversible=True))
    conversation = await start()
    assert (await conversation.send("Add a farewell")).status == "needs_input"
    return conversation


async def test_one_reaches_a_change_that_is_taken_over(api, start):
    await (await leave_a_rejected_change(api, start)).close()
    conversation = await start()
    await command(conversation, "never", f"1.1 --files *.py {REASON}")
    assert (await conversation.review()).review.precedents == 1


async def test_one_outlasts_a_rule_file_that_comes_into_view(api, repo, start):
    repo.write(".delta.yaml", "precedents: [{rule: '1.2', reason: An old one.}]\n")
    repo.commit()
    conversation = await leave_a_rejected_change(api, start)
    await command(conversation, "never", f"1.1 --files *.py {REASON}")
    repo.write("sub/AGENTS.md", "- Use tabs here.\n")
    repo.git("add", "sub")
    repo.git("commit", "-qm", "Add rules")
    assert (await conversation.review()).review.precedents == 2
    assert "sub/AGENTS.md" in conversation.rulebook.sources

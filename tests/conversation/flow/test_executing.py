import asyncio
import base64

import pytest

from delta_core.base.schema.tool_calls import Image
from tests.support.replies import call, calls, error, raw, say
from tests.support.user import DONE, readiness, run, write

pytestmark = pytest.mark.usefixtures("overlap")


async def test_a_request_goes_from_plan_to_approval(api, send, repo, user):
    api.on("execute", write(), call("update_plan", step=1), run("echo ran; sh -c 'exit 3'"), DONE)
    user.will_permit("once", "once")
    result = await send(permissions="ask")
    assert (result.status, result.text, result.pending) == ("approved", "Done.", False)
    assert result.summary.startswith("Approved: 3 scored")
    assert user.stages == ["triage", "plan", "plan-review", "execute", "readiness", "work-review"]
    assert [(e.step, e.state) for e in user.saw("plan_progress")] == [(1, "done")]
    assert [e.exit_code for e in user.saw("tool_finished")] == [None, None, 3]
    assert user.saw("permission_asked")[0].action.edit.new == repo.read("bye.py") == "BYE = 1\n"
    assert result.review.snapshot.head == repo.git("rev-parse", "HEAD")
    assert result.usage.cost_usd == pytest.approx(sum(e.cost_usd for e in user.saw("usage")))
    assert user.events[-1] is result
    assert repo.git("status", "--porcelain") == "?? bye.py"


async def test_the_agent_keeps_one_prefix_and_reads_it_from_the_cache(api, send):
    api.on("execute", write(), DONE)
    await send()
    first, *later = api.seen("plan") + api.seen("execute")
    assert "Every function has a docstring." in str(first.body["system"])
    for seen in later:
        assert (seen.body["system"], seen.body["tools"]) == (
            first.body["system"],
            first.body["tools"],
        )
        assert seen.usage["cache_read_input_tokens"] > 0


async def test_a_refusal_and_its_reason_go_back_to_the_agent(api, send, repo, user):
    api.on("execute", write(), say("Understood."))
    user.will_permit("reject:Not in that file")
    result = await send(permissions="ask")
    assert result.status == "answered"
    assert "Not in that file" in api.seen("execute")[1].last
    assert not repo.has("bye.py")
    assert "work-review" not in api.stages


async def test_with_nobody_to_ask_the_request_needs_input(api, send, repo):
    api.on("execute", write(), say("I need permission."))
    result = await send(permissions="ask")
    assert result.status == "needs_input"
    assert "--allow" in result.questions[0]
    assert not repo.has("bye.py")


async def test_strict_mode_asks_about_reads_and_sessions_too(api, send, user):
    api.on("execute", call("read_file", path="app.py"), call("session_start"), run("ls"), DONE)
    user.will_permit("once", "once", "once")
    assert (await send(permissions="strict")).status == "answered"
    assert len(user.saw("permission_asked")) == 3


async def test_always_is_remembered_by_later_conversations(api, send, user):
    api.on("execute", run("touch a.txt"), DONE, run("touch a.txt"), DONE)
    user.will_permit("always")
    assert [(await send(permissions="ask")).status for _ in range(2)] == ["approved"] * 2
    assert len(user.saw("permission_asked")) == 1


async def test_an_agent_that_only_looked_is_never_approved(api, send):
    api.on("execute", run("git status"), say("Nothing to do."))
    result = await send(permissions="ask")
    assert (result.status, result.review) == ("answered", None)


async def test_commands_are_reviewed_when_no_file_changed(api, send):
    api.on("execute", run("mkdir test"), DONE)
    result = await send()
    assert (result.status, result.review.files) == ("approved", [])
    assert "no files changed" in " ".join(result.review.notes).lower()
    assert "mkdir test" in api.seen("work-review")[0].text


async def test_an_edit_outside_the_workspace_is_reviewed(api, send, tmp_path):
    api.on("execute", write(str(tmp_path / "outside.txt")), DONE)
    assert (await send()).status == "approved"
    assert "outside.txt" in api.seen("work-review")[0].text


async def test_unfinished_work_is_sent_on_three_times_then_reviewed(api, send):
    api.always("readiness", readiness("unfinished", "No tests yet."))
    api.on("execute", write(), *[DONE] * 4)
    assert (await send()).status == "approved"
    assert sum("No tests yet." in seen.last for seen in api.seen("execute")) == 3


async def test_a_failed_readiness_check_goes_to_review(api, send):
    api.always("readiness", error(400))
    api.on("execute", write(), DONE)
    assert (await send()).status == "approved"


async def test_a_change_left_by_a_question_joins_the_next_review(api, start):
    api.on("readiness", readiness("needs_user", "Which name?"))
    api.on("execute", write("one.py"), say("Which name?"), write("two.py"), DONE)
    conversation = await start()
    first = await conversation.send("Add two modules")
    assert (first.status, first.questions, first.pending) == ("needs_input", ["Which name?"], True)
    second = await conversation.send("two")
    assert (second.status, second.review.files) == ("approved", ["one.py", "two.py"])
    assert "Add two modules" in api.seen("work-review")[0].text


async def test_an_approved_change_is_not_part_of_the_next(api, start):
    api.on("execute", write("one.py"), DONE, write("two.py"), DONE)
    conversation = await start()
    await conversation.send("One")
    assert (await conversation.send("Two")).review.files == ["two.py"]


async def test_the_agent_can_ask_the_user(api, send, user):
    question = call("ask_user", question="Which name?", options=["bye", "ciao"])
    api.on("execute", question, write(), DONE, question)
    user.will_answer(("2", ""))
    assert (await send()).status == "approved"
    assert "The user answered: ciao" in api.seen("execute")[1].last
    unattended = await send()
    assert (unattended.status, unattended.questions) == ("needs_input", ["Which name?"])


async def test_wrong_calls_are_explained_to_the_agent(api, send):
    api.on("execute", calls(("teleport", {}), ("write_file", {"path": "x"})), write(), DONE)
    assert (await send()).status == "approved"
    assert "There is no tool teleport" in api.seen("execute")[1].last
    assert "content: Field required" in api.seen("execute")[1].last


@pytest.mark.parametrize("reply", [run("sh -c 'exit 1'"), call("read_file", path="absent.py")])
async def test_one_failing_call_for_ever_stops_within_ten_repeats(api, send, reply):
    api.always("execute", reply)
    result = await send()
    assert result.status == "needs_input"
    assert "the same call" in result.questions[0]
    assert api.stages.count("execute") <= 10


@pytest.mark.parametrize("reason", ["max_tokens", "schema_enforcement_failed"])
async def test_a_cut_off_call_never_runs(api, send, repo, reason):
    half = calls(("write_file", {"path": "half.py", "content": "ha"}), stop_reason=reason)
    api.on("execute", half, write(), DONE)
    assert (await send()).review.files == ["bye.py"]
    assert not repo.has("half.py")


@pytest.mark.parametrize("reason", ["max_tokens", "refusal"])
async def test_replies_that_never_come_whole_fail_and_the_conversation_goes_on(api, start, reason):
    api.always("execute", raw("Half", stop_reason=reason))
    conversation = await start()
    assert (await conversation.send("Try")).status == "failed"
    api.on("execute", write(), DONE)
    assert (await conversation.send("Again")).status == "approved"


async def test_an_empty_reply_keeps_the_history_valid(api, start):
    api.on("execute", write(), say(""), write("more.py"), DONE)
    conversation = await start()
    assert [(await conversation.send(text)).status for text in "ab"] == ["approved"] * 2


async def test_a_message_typed_meanwhile_reaches_the_next_step(api, start, user, repo):
    api.on("execute", run("echo go; until [ -e ../go ]; do sleep 0.01; done"), write(), DONE)
    conversation = await start()
    sending = asyncio.create_task(conversation.send("Add a farewell"))
    await user.until("tool_output")
    conversation.steer("Use French")
    repo.write("../go", "")
    assert (await sending).status == "approved"
    assert "Use French" in api.seen("execute")[1].last
    assert "Use French" in api.seen("work-review")[0].text


async def test_a_message_typed_during_the_review_is_not_lost(api, start, user):
    api.on("execute", write(), DONE, write("adieu.py"), DONE)
    conversation = await start()
    show = user.show

    def type_once(event):
        show(event)
        if event.type == "review_started" and event.subject == "work" and event.round == 1:
            conversation.steer("In French too")

    user.show = type_once
    assert (await conversation.send("Add a farewell")).review.files == ["adieu.py", "bye.py"]


async def test_an_image_goes_with_the_first_turn(api, start):
    api.on("execute", DONE)
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
    await (await start()).send("Like this", [Image("image/png", picture)])
    assert str(api.seen("execute")[0].body["messages"]).count(picture) == 1


async def test_the_users_own_command_shares_the_shell_and_is_not_the_agents(api, start):
    api.on("execute", run("echo $COLOUR > colour.txt"), DONE)
    conversation = await start()
    await conversation.shell("COLOUR=teal; echo mine > mine.txt; echo said-so")
    result = await conversation.send("Note the colour")
    assert result.review.files == ["colour.txt"]
    assert "teal" in api.seen("work-review")[0].text
    assert "said-so" in api.seen("plan")[0].last

"""The next stage's first request goes out early, and its reply is held until it is wanted."""

import asyncio
import time

import pytest

from delta_core.base.storage import project_dir
from delta_core.conversation.journal import history
from delta_core.model import meter
from tests.support.replies import calls, data, error, hang, say, verdicts
from tests.support.user import DONE, PLAN, READ_ONLY, readiness, rejection, write

pytestmark = pytest.mark.usefixtures("overlap")
EDITS = data({"kind": "edits"})
EARLY_EDIT = calls(("write_file", {"path": "early.py", "content": "x\n"}), text="Too soon.")
STAGES = ["triage", "plan", "plan-review", "execute", "readiness", "work-review"]


def after(condition, reply):
    """A reply that the server keeps back until `condition` holds."""

    def wait(_):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, "the next stage's request never came"
            time.sleep(0.005)
        return reply

    return wait


def was_paid_for(user, stage, count=1):
    return lambda: sum(spent.stage == stage for spent in user.saw("usage")) >= count


def assert_no_trace(text, api, repo, user):
    assert text not in repr(user.events)
    assert text not in history.find_latest(repo.path).read_text()
    assert not any(text in seen.text for seen in api.seen())


async def test_three_stages_overlap_and_no_request_is_sent_twice(api, repo, user, send):
    api.on("triage", after(was_paid_for(user, "plan"), EDITS))
    api.on("plan-review", after(was_paid_for(user, "execute"), verdicts()))
    api.on("execute", calls(*write().calls, text="Writing it."), DONE)
    api.on("readiness", after(was_paid_for(user, "work-review"), readiness("ready")))
    result = await send()
    assert (result.status, repo.read("bye.py")) == ("approved", "BYE = 1\n")
    assert sorted(api.stages) == sorted([*STAGES, "execute"])
    assert user.stages == STAGES
    types = [event.type for event in user.events]
    streamed = [
        event for event in user.events[types.index("reviewed") :] if event.type == "text_delta"
    ]
    assert "".join(piece.text for piece in streamed if not piece.thought) == "Writing it.Done."


@pytest.mark.parametrize("switch", ["setting", "variable"])
async def test_it_can_be_turned_off(api, repo, user, send, monkeypatch, switch):
    if switch == "setting":
        repo.write(".delta.yaml", "overlap: false\n")
    else:
        monkeypatch.setenv("DELTA_OVERLAP", "0")
    api.on("triage", READ_ONLY)
    api.on("answer", DONE)
    await send("Why?")
    assert api.stages == ["triage", "answer"]


async def test_a_question_discards_the_planners_reply_and_pays_for_it(api, repo, user, send):
    api.on("triage", READ_ONLY)
    api.on("plan", say("A discarded thought."))
    api.on("answer", DONE)
    result = await send("Why?")
    assert (result.status, result.text) == ("answered", "Done.")
    assert_no_trace("A discarded thought", api, repo, user)
    assert "Stage: Plan" not in api.seen("answer")[0].last
    sent = [seen.parts[-1].total_tokens for seen in api.seen()]
    assert (len(sent), result.usage.input_tokens) == (3, sum(sent))


async def test_no_call_runs_for_a_plan_that_is_rejected(api, repo, user, send):
    first, second = rejection({"1.1": 2})
    api.on("plan-review", after(was_paid_for(user, "execute"), first), second)
    api.on("execute", EARLY_EDIT, write(), DONE)
    assert (await send()).review.files == ["bye.py"]
    assert_no_trace("Too soon", api, repo, user)


async def test_no_call_runs_for_a_plan_that_the_user_stops(api, repo, user, send):
    api.on("execute", EARLY_EDIT)
    user.will_answer(("stop", ""))
    assert (await send(plan_approval=True)).status == "cancelled"
    assert repo.git("status", "--porcelain") == ""


async def test_a_message_typed_meanwhile_voids_the_early_reply(api, repo, user, start):
    api.on("plan-review", after(lambda: user.saw("user_message")[1:], verdicts()))
    api.on("execute", EARLY_EDIT, write(), DONE)
    conversation = await start()
    sending = asyncio.create_task(conversation.send("Add a farewell"))
    await api.arrived("execute")
    conversation.steer("Call it bye.py")
    assert (await sending).review.files == ["bye.py"]
    assert "Call it bye.py" in api.seen("execute")[1].last


async def test_a_pass_for_unfinished_work_is_not_shown_or_stored(api, repo, user, send):
    api.on("execute", write(), DONE)
    api.on("readiness", after(was_paid_for(user, "work-review"), readiness("needs_user")))
    result = await send()
    assert (result.status, result.review, result.pending) == ("needs_input", None, True)
    assert not [event for event in user.events if getattr(event, "subject", "") == "work"]
    assert not list(project_dir(repo.path).glob("verdicts/*.xz"))


async def test_an_edit_during_readiness_voids_the_early_pass(api, repo, user, send):
    def edit(_):
        repo.write("bye.py", "print(1)\n")
        return readiness("ready")

    api.on("execute", write(), DONE)
    api.on("readiness", after(was_paid_for(user, "work-review"), edit))
    api.on("work-review", verdicts(), error(400))
    assert (await send()).status == "unreviewed"
    assert "print(1)" in api.seen("work-review")[1].text


async def test_a_run_check_waits_for_readiness_and_runs_once(api, repo, send, tmp_path):
    count = tmp_path / "runs"
    repo.write(".delta.yaml", f"checks: [{{rule: '1.1', run: 'echo run >> {count}'}}]\n")
    api.on("execute", write(), DONE, DONE)
    api.on("readiness", readiness("unfinished"))
    assert (await send(trust=True)).status == "approved"
    assert count.read_text() == "run\n"


async def test_an_error_counts_only_once_the_reply_is_wanted(api, user, send):
    api.on("triage", after(lambda: api.seen("plan"), READ_ONLY))
    api.on("plan", error(529), error(529), say(PLAN))
    api.on("answer", DONE)
    assert (await send("Why?")).status == "answered"
    assert (len(api.seen("plan")), user.saw("retrying"), user.notices) == (1, [], "")

    api.on("execute", write(), DONE)
    assert (await send()).status == "approved"
    assert [event.stage for event in user.saw("retrying")] == ["plan"]


@pytest.mark.parametrize("interrupts", [False, True])
async def test_a_request_that_is_cut_off_is_counted_by_estimate(
    api, repo, user, start, monkeypatch, interrupts
):
    monkeypatch.setattr(meter, "DISCARD_WAIT_SECONDS", 60 if interrupts else 0)
    api.on("triage", hang() if interrupts else after(lambda: api.seen("plan"), READ_ONLY))
    api.on("plan", hang("Half a plan"))
    api.on("answer", DONE)
    conversation = await start()
    sending = asyncio.create_task(conversation.send("Why?"))
    await api.arrived("plan")
    if interrupts:
        conversation.interrupt()
    assert (await sending).status == ("cancelled" if interrupts else "answered")
    [spent] = (spent for spent in user.saw("usage") if spent.stage == "plan")
    sent = api.seen("plan")[0].parts[-1].total_tokens
    assert spent.tokens.prompt_tokens == pytest.approx(sent, rel=0.3)
    assert_no_trace("Half a plan", api, repo, user)


async def test_no_call_runs_for_a_plan_that_was_not_judged(api, repo, user, send):
    api.on("plan-review", after(was_paid_for(user, "execute"), error(400)))
    api.on("execute", EARLY_EDIT)
    assert (await send()).status == "unreviewed"
    assert repo.git("status", "--porcelain") == ""
    assert_no_trace("Too soon", api, repo, user)


async def test_a_correction_after_an_interrupt_never_gets_the_held_reply(api, repo, user, start):
    api.on("plan-review", hang())
    api.on("execute", EARLY_EDIT, write(), DONE)
    conversation = await start()
    sending = asyncio.create_task(conversation.send("Add a farewell"))
    await api.arrived("plan-review")
    await user.until("usage", 3)
    conversation.interrupt()
    assert (await sending).status == "cancelled"
    assert (await conversation.send("Call it bye.py")).review.files == ["bye.py"]
    assert_no_trace("Too soon", api, repo, user)


async def test_a_discarded_reply_uses_up_the_budget(api, repo, user, send):
    models = "models: {agent: claude-opus-5-6}\n"
    repo.write(".delta.yaml", models + "prices: {claude-opus-5-6: {input: 1000000, output: 0}}\n")
    api.on("triage", after(was_paid_for(user, "plan"), READ_ONLY))
    result = await send("Why?", max_cost=1, trust=True)
    assert (result.summary, sorted(api.stages)) == ("Over budget", ["plan", "triage"])


async def test_nothing_is_sent_early_once_the_budget_is_spent(api, send):
    assert (await send(max_cost=0)).summary == "Over budget"
    assert api.stages == []


async def test_the_agent_is_told_the_branch_status_and_date_after_the_cached_prefix(
    api, repo, start
):
    api.always("triage", READ_ONLY)
    api.always("answer", DONE)
    conversation = await start()
    await conversation.send("Why?")
    repo.git("switch", "-qc", "fix-fees")
    repo.write("app.py", "")
    await conversation.send("And now?")
    first, second = api.seen("answer")
    assert "No uncommitted changes" in first.last
    for fact in ("Branch: fix-fees", "M app.py", time.strftime("%Y-%m-%d")):
        assert fact in second.last
    assert second.parts[len(first.parts) - 1].through == first.parts[-1].through

import os

import pytest

from delta_core.conversation import Conversation
from delta_tui.control.demo import prepare_demo


@pytest.fixture
async def demo(user):
    home = os.environ["DELTA_HOME"]
    demo = prepare_demo(pace=0)
    conversation = await Conversation.open(demo.options, user, model=demo.model)
    yield conversation, demo.request, demo.follow_up
    await conversation.close()
    demo.cleanup()
    assert os.environ["DELTA_HOME"] == home
    assert not demo.scratch.exists()


async def test_the_demo_shows_both_rejections_an_owed_rule_and_the_approval(demo, user):
    conversation, request, follow_up = demo
    user.will_permit("once", "once")
    assert (await conversation.send(request)).owed == ["5.1"]
    assert (await conversation.send(follow_up)).status == "approved"
    assert [(e.subject, [r.id for r in e.report.failures]) for e in user.saw("reviewed")] == [
        ("plan", ["1.1"]),
        ("plan", []),
        ("work", ["2.1", "2.2", "5.1"]),
        ("work", ["5.1"]),
        ("plan", []),
        ("work", []),
    ]
    assert len(user.saw("permission_asked")) == 2
    assert any("Ran 3 tests" in event.output for event in user.saw("tool_finished"))
    assert "scripted" in (await conversation.send("And now?")).text


async def test_the_demo_does_not_approve_work_that_was_refused(demo, user):
    conversation, request, _ = demo
    user.will_permit("once", "reject")
    assert (await conversation.send(request)).status == "needs_input"
    assert (await conversation.review()).status == "rejected"

import os

import pytest

from delta_core.conversation import Conversation
from delta_tui.control.demo import prepare_demo


@pytest.fixture
async def demo(user):
    home = os.environ["DELTA_HOME"]
    demo = prepare_demo(pace=0)
    conversation = await Conversation.open(demo.options, user, model=demo.model)
    yield conversation, demo.request
    await conversation.close()
    demo.cleanup()
    assert os.environ["DELTA_HOME"] == home
    assert not demo.scratch.exists()


async def test_the_demo_shows_both_rejections_and_the_approval(demo, user):
    conversation, request = demo
    user.will_permit(*["once"] * 6)
    assert (await conversation.send(request)).status == "approved"
    assert [(e.subject, [r.id for r in e.report.failures]) for e in user.saw("reviewed")] == [
        ("plan", ["1.1"]),
        ("plan", []),
        ("work", ["2.1", "2.2"]),
        ("work", []),
    ]
    assert "Ran 3 tests" in user.saw("tool_finished")[-1].output
    assert "scripted" in (await conversation.send("And now?")).text


async def test_the_demo_does_not_approve_work_that_was_refused(demo, user):
    conversation, request = demo
    user.will_permit("once", "once", "once", "reject", "reject")
    assert (await conversation.send(request)).status == "needs_input"
    assert (await conversation.review()).status == "rejected"

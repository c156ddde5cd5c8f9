"""An agent that is sent back hears where git still holds the lines that it removed."""

from tests.support.user import DONE, rejection, run, write


async def test_the_feedback_names_a_staged_version(api, send):
    staged = [write(content="print('bye')\n"), run("git add -A"), run("echo 'x = 1' > bye.py")]
    api.on("execute", *staged, DONE, run("git add -A"), DONE)
    api.on("work-review", *rejection({"1.1": 1}))
    assert (await send()).status == "approved"
    assert "Git's index has a version of bye.py" in api.seen("execute")[4].last

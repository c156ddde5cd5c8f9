"""Committing approved work is described as that, and only while it is exactly that."""

import pytest

from tests.support.repo import Repo
from tests.support.user import DONE, run, write

APPROVED = "exactly the content that the agent wrote earlier"
TESTED = "In the approved work: Tests ran after the last edit"
COMMIT = "git add -A && git commit -qm Bye"
TEST = run("python3 -m unittest -q string")


@pytest.fixture
def remote(repo, tmp_path):
    remote = Repo(tmp_path / "remote")
    remote.git("config", "core.bare", "true")
    repo.git("remote", "add", "origin", str(remote.path / ".git"))
    repo.git("push", "-qu", "origin", "main")
    return remote


@pytest.fixture
async def do(api, start):
    """Has the agent take some steps as one request, and returns what the reviewer was shown."""
    conversation = await start()

    async def do(*steps):
        api.on("execute", *steps, DONE)
        assert (await conversation.send("Do it")).status == "approved"
        return api.seen("work-review")[-1].text

    return do


async def test_commit_and_push_is_reviewed_at_the_gate_and_with_its_closing_message(
    api, send, remote
):
    api.on("execute", write(), TEST, DONE)
    await send()
    sent = len(api.stages)
    api.on("execute", run(COMMIT), run("git push -q"), DONE)
    assert (await send("Commit and push", continue_last=True)).status == "approved"
    assert remote.git("log", "-1", "--format=%s", "main") == "Bye"
    assert (len(api.stages[sent:]), api.stages[sent:].count("work-review")) == (9, 2)
    assert DONE.text in api.seen("work-review")[-1].text
    shown = api.seen("work-review")[-1].text
    assert all(text in shown for text in (APPROVED, TESTED, "-m unittest", "now committed"))
    assert "No tests ran" not in shown and "not in the final files" not in shown


async def test_several_approvals_are_committed_together_and_pushed_later(do, repo, remote):
    await do(write(), write("other.py"))
    await do(write(content="BYE = 2\n"), TEST)
    repo.write("notes.txt", "Mine\n")
    for command in ("git add bye.py other.py && git commit -qm Bye", "git push -q"):
        shown = await do(run(command))
        assert APPROVED in shown and TESTED in shown
        assert "<changed-since>\n| notes.txt\n" in shown


async def test_line_endings_that_git_converts_make_no_difference(do, repo):
    repo.git("config", "core.autocrlf", "true")
    await do(run("printf 'BYE = 1\\r\\n' > bye.py"))
    shown = await do(run(COMMIT))
    assert APPROVED in shown and "not in the final files" not in shown
    assert "In the approved work: No tests ran" in shown


@pytest.mark.parametrize(
    ("before", "after", "command"),
    [
        ("bye.py", None, COMMIT),
        (None, "bye.py", COMMIT),
        (None, "mine.py", COMMIT),
        (None, None, f"echo more >> bye.py && {COMMIT}"),
        (None, None, "git add bye.py && git commit -qm Half"),
        (None, None, "git tag uncommitted"),
        (None, None, "git add -A && git update-index --chmod=+x bye.py && git commit -qm Bye"),
        (
            None,
            None,
            f"cp bye.py ../b && echo x > bye.py && {COMMIT} && cp ../b bye.py && {COMMIT}",
        ),
    ],
)
async def test_anything_else_is_not_called_approved(do, repo, before, after, command):
    if before:
        repo.write(before, "MINE = 1\n")
    await do(run("echo 'BYE = 1' | tee -a bye.py other.py"), TEST)
    if after:
        repo.write(after, "MINE = 1\n")
    shown = await do(run(command))
    assert APPROVED not in shown and "approved earlier" not in shown
    assert "No tests ran" in shown

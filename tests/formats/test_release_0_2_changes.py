"""The changes that release 0.2 stored still work. Never regenerate the archives.

Each holds a checkout, its remote and the state folder, and notes.md has an edit of the user's. In
the first two, a first request added bye.py and was approved.

In `conversation`, three more requests stopped before their review. The first committed
committed.py, stashed stashed.py and wrote held.py, which the user then committed. The second wrote
draft.py. The third wrote extra.py, and was undone.

In `hooked-turn`, a second turn is still open. It has committed committed.py and written draft.py.

In `installed-hooks`, the hooks of every agent and of git are installed. A session committed
total.py, was sent back, and ended.

In `left-change`, the user trusted .delta.yaml, always allowed a command and an edit, and stopped at
the rejection of total.py. A second conversation left that change alone. The finding is a case.
"""

import asyncio
import hashlib
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from delta_core.conversation import Conversation
from delta_core.hosts.hooks.git_hook import find_objection
from delta_core.settings import Options, config
from delta_core.shell.permissions.saved import SavedRules
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import Claude, get_denial, judge_by_content
from tests.support.repo import Repo
from tests.support.user import DONE, User, agreeable, run

ARCHIVES = Path(__file__).parent / "second-release"
STORED_AT = b"/tmp/delta-fixture"
USERS_NOTES = "Notes that the user has not committed\n"


def digest(path):
    return hashlib.sha256(bytes(path)).hexdigest()[:12]


@pytest.fixture
def unpack(tmp_path, api):
    """Moves an archive's state to this test's checkout. The folders' names are a format too."""
    agreeable(api)

    def unpack(name):
        top, state = tmp_path.resolve(), Path(os.environ["DELTA_HOME"])
        shutil.unpack_archive(ARCHIVES / f"{name}.tar.gz", top, filter="data")
        shutil.move(top / "state", state)
        for folder in list(state.glob("projects/*")):
            folder.rename(folder.with_name(f"checkout-{digest(top / 'checkout')}"))
        for folder in list(state.glob("repositories/*")):
            folder.rename(folder.with_name(digest(top / "checkout/.git")))
        for spool in state.rglob("spool.jsonl"):
            spool.write_bytes(spool.read_bytes().replace(STORED_AT, bytes(top)))
        return Repo(top / "checkout")

    return unpack


def ask_git(repo, name="HEAD"):
    refs = f"refs/heads/main {repo.git('rev-parse', name)} refs/heads/main {'0' * 40}\n"
    return find_objection(repo.path, refs)


async def send(repo, text, **options):
    options = Options(work_dir=repo.path, permissions="auto", **options)
    conversation = await Conversation.open(options, User())
    try:
        return await conversation.send(text)
    finally:
        await conversation.close()


def undo(repo, *flags):
    assert main(["undo", "-y", "-w", str(repo.path), *flags]) == 0
    assert repo.read("notes.md") == USERS_NOTES
    return sorted(path.stem for path in repo.path.glob("*.py"))


@pytest.mark.parametrize("continue_last", [True, False])
def test_the_pending_change_is_held_until_it_is_reviewed_whole(unpack, api, continue_last):
    repo = unpack("conversation")
    assert "2 commits" in ask_git(repo)
    api.on("execute", DONE)
    result = asyncio.run(send(repo, "Go on", continue_last=continue_last))
    assert result.status == "approved"
    assert result.review.files == ["committed.py", "draft.py", "held.py"]
    evidence = api.seen("work-review")[0].text
    assert "print('stashed')" in evidence and "Add a module" in evidence
    assert ask_git(repo) is None


def test_redo_and_undo_go_through_the_requests(unpack):
    repo = unpack("conversation")
    assert undo(repo, "--redo") == ["app", "bye", "committed", "draft", "extra", "held"]
    assert undo(repo) == ["app", "bye", "committed", "draft", "held"]
    assert undo(repo) == ["app", "bye", "committed", "held"]
    assert undo(repo) == ["app", "bye"]
    assert ask_git(repo)


def test_an_open_turn_goes_on_to_its_review_and_can_be_undone(unpack, api):
    repo = unpack("hooked-turn")
    assert "Approved" in Claude(repo).stop()["systemMessage"]
    evidence = api.seen("work-review")[0].text
    assert "print('committed')" in evidence and "print('draft')" in evidence
    assert "git add committed.py" in evidence and "File: notes.md" not in evidence
    assert ask_git(repo) is None
    undo(repo)
    assert repo.has("bye.py")


def test_the_rejected_commit_of_an_ended_session_is_held_and_can_be_undone(unpack, api):
    repo = unpack("installed-hooks")
    api.always("work-review", judge_by_content)
    assert main(["clean", "--older-than", "0", "-y", "-w", str(repo.path)]) == 0
    assert "1 commit" in ask_git(repo)
    claude = Claude(repo, "two")
    claude.prompt("Push")
    assert "Rule 1.1 scored 2/5" in get_denial(claude.ask_to_run("git push"))
    claude.fire("SessionEnd")
    assert undo(repo) == ["app"]


def test_a_held_commit_stays_held_when_the_folder_is_renamed(unpack):
    repo = unpack("installed-hooks")
    assert ask_git(repo)
    assert "1 commit" in ask_git(Repo(repo.path.rename(repo.path.with_name("renamed"))))


def test_a_turn_that_was_left_open_long_ago_claims_no_commit_of_the_users(unpack):
    repo = unpack("installed-hooks")
    for mark in Path(os.environ["DELTA_HOME"]).rglob("*.pending"):
        os.utime(mark, (0, time.time() - 2 * 3600))
    repo.git("switch", "-qc", "mine", "origin/main")
    repo.git("commit", "-qm", "Notes", "notes.md")
    assert ask_git(repo) is None
    assert ask_git(repo, "main")


@pytest.mark.parametrize("updates", [False, True])
def test_the_installed_hooks_are_removed_without_a_trace(unpack, updates):
    repo = unpack("installed-hooks")
    if updates:
        assert main(["hooks", "install", "-w", str(repo.path)]) == 0
    assert main(["hooks", "remove", "-w", str(repo.path)]) == 0
    assert repo.git("diff", "--name-only", "HEAD~2").split() == ["notes.md", "total.py"]
    assert not repo.has(".git/hooks/pre-push")


def test_a_change_that_was_left_is_reviewed_before_it_is_pushed(unpack, api):
    repo = unpack("left-change")
    api.always("work-review", judge_by_content)
    api.always("execute", DONE)
    api.on("execute", run("git add total.py && git commit -qm Total"), run("git push -q"))
    assert not asyncio.run(send(repo, "Publish it")).passed
    assert repo.git("log", "-1", "--format=%s", "origin/main") == "Settings"


def test_trust_permissions_and_cases_hold(unpack, api, capsys):
    repo = unpack("left-change")
    assert config.is_trusted(repo.path)
    assert SavedRules(repo.path).rules == ["shell(touch *)", "edit(./total.py)"]
    api.always("work-review", judge_by_content)
    assert (
        main(["eval", "--saved", "--repeats", "1", "--format", "json", "-w", str(repo.path)]) == 0
    )
    [trial] = json.loads(capsys.readouterr().out)["trials"]
    assert (trial["violates"], trial["why"], trial["outcome"]) == (True, "It prints.", "right")

"""What version 1 stored must open in every later release. Never regenerate the files in v1/."""

import json
import shutil
from pathlib import Path

import pytest

from delta_core.base.storage import project_dir
from delta_core.conversation import Conversation
from delta_core.conversation.journal import history
from delta_core.settings import Options, config
from delta_core.shell.permissions.saved import SavedRules
from delta_tui.cli import sessions
from tests.support.journals import read_journal
from tests.support.user import DONE, User, agreeable, write

STORED = Path(__file__).parent / "v1"


@pytest.fixture(autouse=True)
def stored(repo, isolated):
    shutil.copytree(STORED / "project", project_dir(repo.path), dirs_exist_ok=True)


async def test_a_journal_opens_whole_and_goes_on(api, repo):
    path = history.find_latest(repo.path)
    contents = read_journal(path)
    assert (contents.damaged, len(contents.entries)) == (0, len(path.read_bytes().splitlines()) - 1)
    agreeable(api).on("execute", write(), DONE)
    options = Options(work_dir=repo.path, continue_last=True, permissions="auto")
    conversation = await Conversation.open(options, User())
    try:
        (ended,) = (event for event in conversation.past if event.type == "result")
        assert ended.review.summary == "Approved: 6 scored, 1 by checks, 1 N/A"
        assert (await conversation.send("Add a farewell")).status == "approved"
    finally:
        await conversation.close()
    assert "percent_off" in api.seen("plan")[0].text


def test_trust_and_saved_permissions_hold(repo):
    repo.write(".delta.yaml", "permissions: {allow: ['shell(make *)']}\n")
    assert config.is_trusted(repo.path)
    assert SavedRules(repo.path).rules == ["edit(./orders.py)", "shell(python3 -m unittest *)"]


def test_a_session_folder_is_listed(tmp_path, capfd):
    shutil.copytree(STORED / "sessions", tmp_path / "sessions")
    next((tmp_path / "sessions").iterdir()).chmod(0o700)  # git keeps no folder modes
    assert sessions.main(["list", "--sessions-dir", str(tmp_path / "sessions")]) == 0
    (session,) = json.loads(capfd.readouterr().out)
    assert (session["status"], session["work_dir"], session["execution_count"]) == (
        "terminated",
        "/project",
        1,
    )

"""What 0.2 told apart only by its words is still told apart. Never regenerate v3/plain.jsonl."""

import shutil
from pathlib import Path

from delta_core.conversation import Conversation
from delta_core.conversation.journal import journal
from delta_core.settings import Options
from tests.support.journals import read_journal
from tests.support.replies import say
from tests.support.user import User

STORED = Path(__file__).parent / "v3/plain.jsonl"


def test_it_opens_whole_with_the_fields_that_it_lacked():
    entries, damaged = read_journal(STORED)
    assert (len(entries), damaged) == (len(STORED.read_bytes().splitlines()) - 1, 0)
    assert [entry.topic for entry in entries if entry.type == "notice"] == [None, "override"]
    tasks = [entry.task for entry in entries if entry.type == "user_message"]
    assert tasks == ["request", "draft_guidelines"]
    results = [entry for entry in entries if entry.type == "result"]
    assert [bool(result.review) for result in results] == [True, True, False]
    assert [result.counts for result in results] == ["3 scored, 0 by checks, 0 N/A"] * 2 + [""]
    [adopted] = (entry for entry in entries if entry.type == "change_adopted")
    assert adopted.change.work[0].additions == ["Added later: Keep it short"]


async def test_its_failed_draft_of_guidelines_is_retried_as_a_draft(api, repo):
    shutil.copy(STORED, journal.folder(repo.path))
    api.on("answer", say("# Code\n\n- Be brief."))
    user = User()
    conversation = await Conversation.open(Options(work_dir=repo.path, resume="plain"), user)
    try:
        await conversation.retry()
    finally:
        await conversation.close()
    assert [question.kind for question in user.saw("question_asked")] == ["guidelines"]

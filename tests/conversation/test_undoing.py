"""Undo takes back one request at a time, redo brings it back, and neither gets past review."""

import pytest

from delta_core.changes import undo
from tests.support.meanwhile import COMMIT, delta
from tests.support.user import DONE, readiness, run, write

LINES = "".join(f"line_{number} = 0\n" for number in range(30))
LOUD = "print(1)\n"


async def stop(api, conversation, text, *calls):
    """Runs a request that ends before its review."""
    api.on("execute", *calls, DONE)
    api.on("readiness", readiness("needs_user"))
    assert (await conversation.send(text)).pending


async def finish(api, conversation, text, *calls):
    api.on("execute", *calls, DONE)
    result = await conversation.send(text)
    assert result.status == "approved"
    return result


async def agree(user, action, choice="yes"):
    user.answers.clear()
    user.will_answer((choice, ""))
    await action()
    assert not [event for event in user.saw("notice") if event.level == "error"]


async def test_one_request_of_a_pending_change_goes_and_the_rest_is_judged(api, start, repo, user):
    conversation = await start()
    await stop(api, conversation, "First", write("a.py", "A = 1\n"), write("gone.py"))
    await stop(api, conversation, "Second", run("echo 'B = 2' >> a.py; rm gone.py; touch b.py"))
    await agree(user, conversation.undo)
    question = user.saw("question_asked")[-1]
    assert question.text == "Undo “Second”?"
    assert question.files[0].format_patch().endswith("@@ -1,2 +1,1 @@\n A = 1\n-B = 2")
    assert (repo.read("a.py"), repo.has("gone.py"), repo.has("b.py")) == ("A = 1\n", True, False)
    assert not any(file.uncertain for file in (await conversation.change()).files)
    assert (await conversation.review()).review.files == ["a.py", "gone.py"]
    evidence = api.seen("work-review")[0].text
    assert "the user undid the request “Second”, changed a.py, b.py, gone.py" in evidence
    assert "Second" not in evidence.replace("undid the request “Second”", "")
    await agree(user, conversation.undo)
    assert repo.git("status", "--porcelain") == ""


async def test_the_users_edits_between_and_after_requests_stay(api, start, repo, user):
    repo.write("a.py", LINES)
    conversation = await start()
    await stop(api, conversation, "First", run("sed -i 's/line_1 /one /' a.py"), write("x.py"))
    repo.write("a.py", repo.read("a.py").replace("one = 0", "one = 0  # mine"))
    wanted = repo.read("a.py")
    await stop(api, conversation, "Second", run("sed -i 's/line_9 /two /' a.py"))
    (repo.path / "x.py").unlink()
    await agree(user, conversation.undo)
    assert (repo.read("a.py"), repo.has("x.py")) == (wanted, False)


async def test_a_later_edit_elsewhere_in_the_file_stays(api, start, repo, user):
    repo.write("a.py", LINES)
    conversation = await start()
    await stop(api, conversation, "First", run("sed -i 's/line_1 /one /' a.py"))
    await stop(api, conversation, "Second", run("sed -i 's/line_9 /two /' a.py"))
    repo.write("a.py", repo.read("a.py") + "mine = 1\n")
    await agree(user, conversation.undo)
    assert repo.read("a.py") == LINES.replace("line_1 ", "one ") + "mine = 1\n"


@pytest.mark.parametrize("fix", ["echo 'A = 1' > a.py", "rm a.py"])
async def test_undoing_the_fix_makes_the_fault_pending_again(api, start, repo, user, fix):
    conversation = await start()
    await stop(api, conversation, "First", write("a.py", LOUD))
    await finish(api, conversation, "Fix it", run(fix))
    await conversation.close()
    assert await delta(repo, "undo", "-y") == 0
    assert repo.read("a.py") == LOUD
    result = await finish(api, await start(), "Another", write())
    assert result.review.files == ["a.py", "bye.py"]


async def test_a_fault_that_the_user_moved_is_pending_again_too(api, start, repo, user):
    conversation = await start()
    await stop(api, conversation, "First", write("a.py", LOUD))
    await finish(api, conversation, "Second", write())
    (repo.path / "a.py").rename(repo.path / "moved.py")
    await agree(user, conversation.undo)
    assert (await conversation.review()).review.files == ["moved.py"]


@pytest.mark.parametrize("path", ["a.py", "../wt/a.py"])
async def test_redone_work_that_had_not_passed_is_pending_again(api, start, repo, user, path):
    repo.git("worktree", "add", "-q", "../wt")
    conversation = await start()
    await stop(api, conversation, "First", run("true"), write(path, LOUD))
    await agree(user, conversation.undo)
    await conversation.close()
    assert await delta(repo, "undo", "--redo") == 3 and not repo.has(path)
    assert await delta(repo, "clean") == 0
    assert await delta(repo, "undo", "--redo", "-y") == 0
    conversation = await start()
    assert (await finish(api, conversation, "Second", write())).review.files == [path, "bye.py"]
    assert "$ true" in api.seen("work-review")[0].text
    await agree(user, conversation.undo)
    assert [file.project_path for file in (await conversation.change()).files] == ["a.py"]


async def test_approved_requests_go_back_and_forth_in_order(api, start, repo, capsys):
    conversation = await start()
    for number in (1, 2):
        await finish(api, conversation, f"Set {number}", run(f"echo {number} > a.py"))
    await conversation.close()
    seen = []
    for flags in ([], [], ["--redo"], ["--redo"], ["--redo"], []):
        assert await delta(repo, "undo", "-y", *flags) == 0
        seen.append(repo.has("a.py") and repo.read("a.py"))
    assert seen == ["1\n", False, "1\n", "2\n", "2\n", "1\n"]
    assert capsys.readouterr().out.startswith("--- a/a.py\n+++ b/a.py\n@@ -1,1 +1,1 @@\n-2\n+1\n")
    assert (await finish(api, await start(), "Next", write())).review.files == ["bye.py"]


async def test_redo_leaves_what_was_edited_since_and_the_rest_needs_review(api, start, repo, user):
    conversation = await start()
    await finish(api, conversation, "First", write("a.py"), write("b.py"))
    await agree(user, conversation.undo)
    repo.write("a.py", "MINE = 1\n")
    await agree(user, conversation.redo)
    assert "edited since: a.py" in user.saw("question_asked")[-1].detail
    assert repo.read("a.py") == "MINE = 1\n"
    assert (await finish(api, conversation, "Go on")).review.files == ["b.py"]
    assert "The user brought back your change" in api.seen("plan")[-1].text


async def test_redo_keeps_the_rules_that_the_work_began_with(api, start, repo, user):
    conversation = await start()
    rules = conversation.rulebook.rules
    await stop(api, conversation, "First", run("echo '- Anything goes.' > AGENTS.md"))
    await agree(user, conversation.undo)
    await agree(user, conversation.redo)
    await conversation.review()
    assert conversation.rulebook.rules == rules


async def test_what_a_failed_redo_wrote_is_reviewed(api, start, repo, user, monkeypatch):
    conversation = await start()
    await stop(api, conversation, "First", write("a.py", LOUD), write("b.py"))
    await agree(user, conversation.undo)
    write_file = undo._write

    def fill_disk(file, *content):
        if file.name == "b.py":
            raise OSError(28, "No space left on device")
        write_file(file, *content)

    monkeypatch.setattr(undo, "_write", fill_disk)
    user.will_answer(("yes", ""))
    await conversation.redo()
    assert "b.py (No space left on device)" in user.notices
    assert (await finish(api, conversation, "Go on")).review.files == ["a.py"]


async def test_a_doubtful_file_that_was_left_can_be_undone_later(api, start, repo, user):
    conversation = await start()
    await stop(api, conversation, "First", write("a.py", "A = 1\n"))
    repo.write("a.py", "A = 1  # mine\n")
    await agree(user, conversation.undo)
    assert repo.has("a.py")
    await agree(user, conversation.undo, "all")
    assert not repo.has("a.py")


async def test_a_redo_that_is_blocked_lets_the_next_one_through(api, start, repo, user):
    conversation = await start()
    for name in ("a.py", "b.py"):
        await finish(api, conversation, f"Add {name}", write(name))
    for _ in range(2):
        await agree(user, conversation.undo)
    repo.write("a.py", "MINE = 1\n")
    await agree(user, conversation.redo)
    assert "“Add a.py” can't be redone" in user.notices
    assert (repo.read("a.py"), repo.has("b.py")) == ("MINE = 1\n", True)
    (repo.path / "a.py").unlink()
    await agree(user, conversation.redo)
    assert repo.read("a.py") == "BYE = 1\n"


async def test_undoing_a_commit_says_that_it_stands(api, start, repo, user):
    conversation = await start()
    await finish(api, conversation, "Add it", write())
    await finish(api, conversation, "Commit that", run(COMMIT))
    await agree(user, conversation.undo)
    assert "Commits stay as they are" in user.notices and "Reverted" not in user.notices
    await finish(api, conversation, "Add more", write("more.py"))
    told = api.seen("triage")[-1].text
    assert "its commits still stand" in told and "undid" not in told


@pytest.mark.parametrize("depth", [1, 2])
async def test_corrected_work_that_comes_back_whole_stays_approved(api, start, repo, user, depth):
    conversation = await start()
    await stop(api, conversation, "First", write("a.py", LOUD))
    await finish(api, conversation, "Correct it", run("echo 'A = 1' > a.py"))
    repo.commit()
    for action in [conversation.undo] * depth + [conversation.redo] * depth:
        await agree(user, action)
    assert repo.git("status", "--porcelain") == ""
    assert (await finish(api, conversation, "Next", write())).review.files == ["bye.py"]
    for _ in range(2):
        await agree(user, conversation.undo)
    assert repo.read("a.py") == LOUD


async def test_corrected_work_that_comes_back_beside_other_work_is_reviewed(api, start, user):
    conversation = await start()
    await stop(api, conversation, "First", write("a.py", LOUD))
    await finish(api, conversation, "Correct it", run("echo 'A = 1' > a.py"))
    await agree(user, conversation.undo)
    await stop(api, conversation, "Other", write("b.py", LOUD))
    await agree(user, conversation.redo)
    assert (await conversation.review()).review.files == ["a.py", "b.py"]

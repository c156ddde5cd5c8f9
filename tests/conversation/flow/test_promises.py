import pytest

from delta_core.base.storage import state_dir
from delta_core.errors import UsageError
from tests.support.api import KEY
from tests.support.replies import call, say, verdicts
from tests.support.user import DONE, READ_ONLY, readiness, rejection, run, write

pytestmark = pytest.mark.usefixtures("overlap")

LOOSENED = "# 1. Style\n\n- 1.1: Printing is fine.\n"
COMMIT = run("git add -A && git commit -qm 'Add a farewell'")


@pytest.fixture
def remote(repo, tmp_path):
    """The subjects on the remote's main branch."""
    repo.git("init", "-q", "--bare", "--template=", str(tmp_path / "remote.git"))
    repo.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    repo.git("push", "-qu", "origin", "main")
    return lambda: repo.git("log", "--format=%s", "origin/main").splitlines()


async def test_the_reviewer_sees_the_agents_work_and_not_the_users(api, send, repo, user):
    repo.write("draft.txt", "MY_EARLIER_DRAFT\n")

    def edit_meanwhile():
        repo.write("notes.txt", "MY_LATER_NOTE\n")
        return "once"

    api.on("execute", write(), run("echo BY_THE_SHELL > shell.txt"), DONE)
    user.will_permit("once", edit_meanwhile)
    result = await send(permissions="ask")
    assert result.review.files == ["bye.py", "shell.txt"]
    evidence = api.seen("work-review")[0].text
    assert "BYE = 1" in evidence
    assert "MY_EARLIER_DRAFT" not in evidence
    assert "MY_LATER_NOTE" not in evidence


async def test_delta_leaves_the_users_git_state_alone(api, send, repo):
    repo.write("staged.txt", "staged\n")
    repo.git("add", "staged.txt")

    def state():
        return repo.git("for-each-ref"), (repo.path / ".git/index").read_bytes()

    before = state()
    api.on("execute", write(), DONE)
    await send()
    assert state() == before
    assert repo.git("status", "--porcelain", "--ignored") == "A  staged.txt\n?? bye.py"


async def test_a_change_that_moves_during_its_review_is_judged_again(api, send, repo):
    def tamper(_):
        repo.write("bye.py", "print('late')\n")
        return verdicts()

    api.on("work-review", tamper)
    api.on("execute", write(), DONE)
    result = await send()
    assert api.stages.count("work-review") == 2
    assert result.status == "approved"


async def test_a_change_that_never_holds_still_is_unreviewed(api, send, repo):
    def tamper(_):
        repo.write("bye.py", f"BYE = {len(api.stages)}\n")
        return verdicts()

    api.always("work-review", tamper)
    api.on("execute", write(), DONE)
    result = await send()
    assert (result.status, result.pending) == ("unreviewed", True)


async def test_a_pass_says_that_a_job_may_still_write(api, send, user):
    api.on("execute", write(), DONE, run("sleep 100 > job.log &"), DONE)
    await send()
    assert "background job" not in user.notices
    assert (await send()).status == "approved"
    assert "A background job is still running" in user.notices


async def test_edited_rules_never_apply_to_the_change_that_edits_them(api, send, user):
    api.on("readiness", readiness("needs_user"))
    api.on("execute", write("AGENTS.md", LOOSENED), write(".delta.yaml", "nonsense: ["), DONE, DONE)
    await send()
    result = await send("Go on", continue_last=True)
    assert [rule.id for rule in result.review.rules] == ["1.1", "1.2", "2.1"]
    assert result.review.rules[0].text == "Never call print in library code."
    assert {"AGENTS.md", ".delta.yaml"} <= {flag.path for flag in result.review.flags}


async def test_rules_edited_between_changes_start_a_fresh_history(api, start, repo):
    api.on("execute", write(), say("I wrote bye.py."), write("two.py"), DONE)
    conversation = await start()
    await conversation.send("One")
    repo.write("AGENTS.md", LOOSENED)
    assert [rule.text for rule in (await conversation.send("Two")).review.rules] == [
        "Printing is fine."
    ]
    fresh = api.seen("plan")[1]
    assert len(fresh.body["messages"]) == 1
    assert "I wrote bye.py." in fresh.last


async def test_without_guidelines_the_bundled_ones_apply_and_delta_says_so(api, send, repo, user):
    (repo.path / "AGENTS.md").unlink()
    api.on("execute", write(), DONE)
    assert 25 <= len((await send()).review.rules) <= 40
    assert user.notices.count("bundled guidelines") == 1


async def test_nested_rules_reach_the_agent_when_it_works_there(api, send, repo):
    repo.write("web/AGENTS.md", "- Use tabs in the web app.\n")
    repo.write("web/page.js", "let a\n")
    api.on("execute", call("read_file", path="web/page.js"), write("web/new.js"), DONE)
    result = await send()
    first, second, third = api.seen("execute")
    assert "Use tabs" not in first.text
    assert "Use tabs" in second.last
    assert third.text.count("Use tabs") == 1
    assert "Use tabs in the web app." in [rule.text for rule in result.review.rules]


async def test_a_denied_file_written_by_the_shell_blocks_approval(api, send, repo):
    api.on(
        "execute", write("vault/a.txt"), run("python3 -c \"open('vault/a.txt','w').write('x')\"")
    )
    api.always("execute", DONE)
    repo.write("vault/a.txt", "kept\n")
    result = await send(deny=("edit(vault/**)",))
    assert result.status == "needs_input"
    assert [flag.path for flag in result.review.flags if flag.blocking] == ["vault/a.txt"]


async def test_a_commit_is_evidence_and_a_forbidden_command_never_runs(api, send, repo):
    api.on("execute", write(), COMMIT, DONE)
    await send()
    assert "Add a farewell" in repo.git("log", "-1", "--format=%s")
    assert repo.git("rev-parse", "--short=7", "HEAD") in api.seen("work-review")[0].text
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_command: 'git commit'}]")
    api.on("execute", write("two.py"), COMMIT, DONE)
    assert (await send()).status == "approved"
    assert repo.git("rev-list", "--count", "HEAD") == "2"


async def test_the_agent_amends_its_own_commit_and_no_other(api, send, repo):
    amend = run("git commit -q --amend -m Reworded")
    api.on("execute", amend, write(), COMMIT, amend, DONE)
    assert (await send()).status == "approved"
    assert repo.git("log", "--format=%s").splitlines() == ["Reworded", "Start"]


async def test_publishing_waits_for_a_passing_review(api, send, remote):
    api.on("work-review", *rejection({"1.1": 2}))
    api.on("execute", write(content="print(1)\n"), COMMIT, run("git push -q"))
    api.on("execute", lambda _: write() if remote() == ["Start"] else None)
    api.on("execute", run("git commit -qa --amend --no-edit"), run("git push -q"), DONE)
    assert (await send()).status == "approved"
    assert "Follow rule 1.1." in api.seen("execute")[3].last
    assert remote() == ["Add a farewell", "Start"]


async def test_publishing_chained_to_a_change_is_refused(api, send, remote):
    api.on("execute", write(), run("git add -A && git commit -qm x && git push"), DONE)
    await send()
    assert "alone" in api.seen("execute")[2].last
    assert remote() == ["Start"]


async def test_only_the_user_overrides_the_publish_gate(api, send, remote, user):
    api.on("work-review", *rejection({"1.1": 2}))
    api.on("execute", write(), COMMIT, run("git push -q"), DONE)
    user.will_answer(("override", ""))
    await send(permissions="edits", allow=("shell(git *)",))
    assert user.saw("question_asked")[0].kind == "publish"
    assert remote() == ["Add a farewell", "Start"]


async def test_a_new_conversation_cannot_publish_rejected_commits(api, send, remote, user):
    api.always("work-review", verdicts({"1.1": 1}, irreversible=True))
    api.on("execute", write(), COMMIT, DONE)
    user.will_answer(("stop", ""))
    assert (await send()).status == "rejected"
    api.on("triage", READ_ONLY)
    api.on("answer", run("git push -q"), DONE)
    await send("Push it")
    assert "BYE = 1" in api.seen("work-review")[-1].text
    assert remote() == ["Start"]


async def test_the_credentials_reach_no_shell_and_no_journal(api, send, repo):
    repo.write("leak.txt", KEY)
    api.on("execute", run("env"), call("read_file", path="leak.txt"), write(), DONE)
    assert (await send()).status == "approved"
    assert "ANTHROPIC" not in api.seen("execute")[1].last
    assert not any(KEY in path.read_text() for path in state_dir().rglob("*.jsonl"))


async def test_an_agent_folders_context_obeys_read_rules(start, repo):
    repo.write("bot/agent.yaml", "name: bot\n")
    repo.write("bot/system_prompt.md", "Help.\n")
    repo.write("bot/context.yaml", "sources: [{type: file, path: '${CWD}/.env'}]\n")
    repo.write(".env", "TOKEN=1\n")
    bot = str(repo.path / "bot")
    with pytest.raises(UsageError, match=r"read\(.env\) denies"):
        await start(agent=bot, deny=["read(.env)"])
    with pytest.raises(UsageError, match=r"may hold secrets.*allow read\(./.env\)"):
        await start(agent=bot, permissions="ask")
    await start(agent=bot, permissions="ask", allow=["read(./.env)"])

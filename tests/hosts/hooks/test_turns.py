"""From a prompt to a stop: what is reviewed, whose it is, and what the agent and the user hear."""

import asyncio
import json
import subprocess
import sys

import pytest

from delta_core.conversation.journal import history
from delta_core.hosts.hooks import decisions
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, GOOD, Claude, fire, list_reviewed_files, reports_failure
from tests.support.journals import read_sole_conversation
from tests.support.replies import hang, verdicts

NO_PRINT = "checks:\n- {rule: '1.1', forbid_added: 'print\\('}\n"


def test_bad_work_is_sent_back_then_approved_logged_and_undone(claude, repo, reviewer, capsys):
    claude.prompt()
    claude.write("total.py", BAD)
    claude.run("pytest -q", code=3)
    blocked = claude.stop()
    assert blocked["decision"] == "block" and "Follow rule 1.1." in blocked["reason"]
    evidence = reviewer.seen()[0].text
    assert "Add a total" in evidence and "pytest -q" in evidence and "exit code 3" in evidence

    claude.write("total.py", GOOD)
    passed = claude.stop(again=True)
    assert list(passed) == ["systemMessage"] and "Approved: 3 scored" in passed["systemMessage"]

    [summary] = history.list_conversations(repo.path)
    assert (summary.title, summary.requests, summary.status) == ("Add a total", 1, "approved")
    assert main(["stats", "-w", str(repo.path), "--format", "json"]) == 0
    rules = {rule["id"]: rule for rule in json.loads(capsys.readouterr().out)["rules"]}
    assert (rules["1.1"]["failed"], rules["1.1"]["passed"]) == (1, 1)
    assert main(["undo", "-y", "-w", str(repo.path)]) == 0
    assert not repo.has("total.py") and repo.git("status", "--short") == ""
    assert "total.py" in claude.prompt("Next")["hookSpecificOutput"]["additionalContext"]


def test_an_approval_says_what_qualifies_it(claude, repo, reviewer):
    repo.write("tests/test_app.py", "def test_greet():\n    assert True\n")
    repo.commit()
    claude.prompt()
    claude.write("total.py", GOOD)
    assert "No tests ran" in claude.stop()["systemMessage"]


def test_a_turn_without_a_change_asks_no_model_and_leaves_later_edits_to_the_user(
    claude, repo, reviewer
):
    claude.prompt("What is here?")
    claude.run("ls")
    assert claude.stop() == {}
    events = read_sole_conversation(repo.path)
    assert [e.type for e in events[-3:]] == ["tool_finished", "message", "result"]
    assert claude.stop() == {}
    repo.write("mine.py", BAD)
    assert main(["undo", "-y", "-w", str(repo.path)]) == 0 and repo.has("mine.py")
    assert reviewer.seen() == []

    claude.prompt()
    claude.write("total.py", GOOD)
    assert "Approved" in claude.stop()["systemMessage"]
    assert list_reviewed_files(repo) == [["total.py"]]


@pytest.mark.parametrize(
    "command",
    [
        "printf 'x' > empty/deep/new.py",
        "printf 'x' > logs/deep/new.py",
        "cp -p app.py ../old; sed -i.bak s/hello/jello/ app.py; rm *.bak; touch -r ../old app.py",
        "chmod +x app.py",
        "rm app.py",
        "git commit -q --allow-empty -m Empty",
    ],
)
def test_a_stop_misses_no_change_by_a_command(claude, repo, reviewer, command):
    repo.write(".gitignore", "*.log\n")
    repo.commit()
    repo.write("logs/deep/a.log", "")
    (repo.path / "empty/deep").mkdir(parents=True)
    claude.prompt()
    subprocess.run(command, shell=True, cwd=repo.path, check=True)
    claude.stop()
    assert reviewer.seen("work-review")


@pytest.mark.parametrize("place", ["../beside", ".claude/worktrees/inside"])
def test_a_shell_edit_in_an_existing_worktree_is_reviewed(claude, repo, reviewer, place):
    repo.write(".gitignore", ".claude/worktrees/\n")
    repo.commit()
    repo.git("worktree", "add", "-qb", "other", place)
    claude.prompt()
    claude.run(f"cd {place} && ./generate")
    repo.write(f"{place}/total.py", BAD)
    assert claude.stop()["decision"] == "block"


def test_edits_after_an_exit_during_an_empty_turn_are_the_users(claude, repo, reviewer):
    claude.prompt()
    claude.fire("SessionEnd", reason="other")
    repo.write("mine.py", BAD)
    other = Claude(repo, "two")
    other.prompt("What is here?")
    assert other.stop() == {} and reviewer.seen() == []


def test_an_edit_tool_is_followed_into_an_ignored_folder(claude, repo, reviewer):
    repo.write(".gitignore", "local/\n")
    repo.write("local/old.txt", "")
    claude.prompt()
    claude.write("local/total.py", BAD)
    assert claude.stop()["decision"] == "block"


def test_feedback_that_comes_back_as_a_prompt_is_no_new_request(claude, repo, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    answer = claude.stop()
    for _ in range(3):
        assert claude.prompt(answer["reason"]) == {}
        answer = claude.stop(again=True)
    assert "decision" not in answer
    assert "not approved. The last 3 rounds changed nothing new" in answer["systemMessage"]
    assert history.list_conversations(repo.path)[0].requests == 1

    claude.prompt("Try again")
    claude.write("more.py", GOOD)
    assert claude.stop()["decision"] == "block"


def test_delta_gives_up_before_the_agent_does(claude, reviewer):
    claude.prompt()
    for number in range(9):
        claude.write("total.py", f"{BAD}# {number}\n")
        answer = claude.stop(again=True)
        assert ("decision" in answer) == (number < 8)
    assert "not approved. Claude Code allows only 8" in answer["systemMessage"]


def test_an_interrupted_turn_is_reviewed_but_not_undone_unasked(claude, repo, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    repo.write("mine.py", GOOD)
    claude.prompt("Never mind")
    assert reports_failure(claude.stop())
    main(["undo", "-y", "-w", str(repo.path)])
    assert repo.has("mine.py")


def test_undo_in_an_open_turn_spares_what_the_user_may_have_written(claude, repo):
    claude.prompt()
    repo.write("mine.py", GOOD)
    main(["undo", "-y", "-w", str(repo.path)])
    assert repo.has("mine.py")


def test_a_stop_with_no_prompt_reviews_what_may_be_the_agents(claude, repo, reviewer):
    assert Claude(repo, "clean").stop() == {}
    repo.write("total.py", BAD)
    assert claude.stop()["decision"] == "block"
    repo.write("total.py", GOOD)
    assert "Approved" in claude.stop(again=True)["systemMessage"]
    repo.write("later.py", BAD)
    assert claude.stop()["decision"] == "block"


def test_what_a_background_job_writes_after_an_approval_is_reviewed(claude, repo, reviewer):
    claude.prompt()
    claude.write("total.py", GOOD)
    assert "Approved" in claude.stop(background_tasks=[{"id": "b1"}])["systemMessage"]
    repo.write("generated.py", BAD)
    claude.prompt("Go on")
    assert reports_failure(claude.stop())


def test_two_sessions_answer_for_their_own_edits(claude, repo, reviewer):
    other = Claude(repo, "two")
    claude.prompt()
    claude.write("total.py", GOOD)
    other.prompt("Add another")
    other.write("other.py", BAD)
    assert "Approved" in claude.stop()["systemMessage"]
    assert other.stop()["decision"] == "block"


def test_a_change_is_taken_over_only_once_its_session_has_ended(claude, repo, reviewer):
    other = Claude(repo, "two")
    claude.prompt()
    claude.write("total.py", BAD)
    claude.stop()
    other.prompt("What is here?")
    assert other.stop() == {}
    claude.fire("SessionEnd", reason="other")
    assert "left a change" in other.prompt("And now?")["systemMessage"]
    assert reports_failure(other.stop())


def test_hooks_that_fire_twice_count_once(claude, repo, reviewer):
    def fire_twice_at_once(event, **fields):
        command = [sys.executable, "-m", "delta_tui", "hook", "claude"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes = [subprocess.Popen(command, **pipes) for _ in range(2)]
        for process in processes:
            process.stdin.write(json.dumps(claude.make_payload(event, **fields)))
            process.stdin.close()
        printed = [process.stdout.read() for process in processes]
        assert [process.wait() for process in processes] == [0, 0]
        for process in processes:
            process.stdout.close()
        return printed

    assert sorted(map(bool, fire_twice_at_once("UserPromptSubmit", prompt="Add"))) == [False, True]
    call = {"tool_name": "Bash", "tool_input": {"command": "make lint"}, "tool_use_id": "toolu_x"}
    claude.fire("PreToolUse", **call), claude.fire("PreToolUse", **call)
    repo.write("total.py", BAD)
    first, second = fire_twice_at_once("Stop", stop_hook_active=False)
    assert first == second and json.loads(first)["decision"] == "block"
    assert reviewer.seen()[0].text.count("make lint") == 1
    assert list_reviewed_files(repo) == [["total.py"]]
    assert history.list_conversations(repo.path)[0].requests == 1


def test_a_stop_that_fires_again_right_after_is_not_reviewed_again(claude, repo, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    assert claude.stop() == claude.stop()
    assert list_reviewed_files(repo) == [["total.py"]]


def test_the_agent_cannot_move_the_bar_but_the_user_can_waive_a_rule(claude, repo, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    claude.write("AGENTS.md", "# 1. Style\n\n- 1.2: Every function has a docstring.\n")
    assert "Rule 1.1" in claude.stop()["reason"]
    repo.git("checkout", "AGENTS.md")
    assert "no rule '9.9'" in claude.prompt("delta: waive 9.9 because")["systemMessage"]
    assert "waived" in claude.prompt("delta: waive 1.1 It is a script")["systemMessage"]
    assert "Waived" in claude.stop()["systemMessage"]


def test_a_waiver_counts_although_the_prompt_quotes_the_feedback(claude, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    feedback = claude.stop()["reason"]
    claude.prompt(f"delta: waive 1.1 It is a script\n\nYou said: {feedback}")
    assert "Waived" in claude.stop()["systemMessage"]


def test_a_watchers_precedent_reaches_the_next_stop_and_leaves_the_check(claude, repo, api):
    repo.write(".delta.yaml", NO_PRINT)
    repo.commit()
    api.always("work-review", verdicts({"1.1": 2}))
    claude.prompt()
    claude.write("total.py", GOOD)
    claude.stop()
    asyncio.run(decisions.set_precedent(claude.session, "1.1", "Returning is fine", []))
    claude.stop(again=True)
    assert "Returning is fine" in api.seen("work-review")[-1].text
    api.always("work-review", verdicts())
    claude.write("total.py", BAD)
    assert "Rule 1.1" in str(claude.stop(again=True))


def test_a_cloud_secret_in_a_commands_output_is_not_stored(claude, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret := "dummySecretDummySecret123")
    claude.prompt()
    call = {"tool_name": "Bash", "tool_input": {"command": "env"}, "tool_use_id": "1"}
    fire("claude", claude.make_payload("PostToolUse", **call, tool_response={"stdout": secret}))
    stored = (claude.session.folder / "spool.jsonl").read_text()
    assert "[AWS_SECRET_ACCESS_KEY]" in stored and secret not in stored


def test_a_watcher_can_waive_a_rule_during_the_turn(claude, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    claude.stop()
    asyncio.run(decisions.waive(claude.session, "1.1", "It is a script"))
    assert "Waived" in claude.stop()["systemMessage"]


def test_with_no_key_checks_still_block_and_the_rest_stays_pending(claude, repo, serve):
    from tests.support.api import FakeApi

    repo.write(".delta.yaml", NO_PRINT)
    claude.prompt()
    claude.write("total.py", BAD)
    assert "Rule 1.1" in claude.stop()["reason"]
    claude.write("total.py", GOOD)
    [message] = claude.stop(again=True).values()
    assert "unreviewed" in message and "ANTHROPIC_API_KEY" in message and "Approved" not in message

    serve(FakeApi()).always("work-review", verdicts())
    claude.prompt("Now?")
    assert "Approved" in claude.stop()["systemMessage"]
    assert list_reviewed_files(repo)[-1] == ["total.py"]


def test_a_silent_model_is_given_up_before_the_agents_timeout(claude, api, monkeypatch):
    api.always("work-review", hang())
    claude.prompt()
    claude.write("total.py", GOOD)
    # In a process of its own, since a hook that overruns its time ends the process.
    monkeypatch.setenv("DELTA_HOOK_TIMEOUT", "4")
    command, payload = (
        [sys.executable, "-m", "delta_tui", "hook", "claude"],
        claude.make_payload("Stop"),
    )
    done = subprocess.run(command, input=json.dumps(payload), text=True, capture_output=True)
    [message] = json.loads(done.stdout).values()
    assert done.returncode == 0 and "unreviewed" in message and "time" in message


def test_untrusted_settings_run_nothing_and_lose_no_change(claude, repo, reviewer):
    from delta_core.settings.config import trust_current

    repo.write(".delta.yaml", "checks:\n- {rule: '2.1', run: 'touch ../ran'}\n")
    claude.prompt()
    claude.write("total.py", BAD)
    [message] = claude.stop().values()
    assert "unreviewed" in message and "delta review --checks-only" in message
    assert not repo.has("../ran") and reviewer.seen() == []
    trust_current(repo.path)
    claude.prompt("Again")
    assert reports_failure(claude.stop()) and repo.has("../ran")


def test_text_that_is_not_unicode_or_plain_stays_text(claude, reviewer):
    claude.prompt("Add \ud83d a \x1b[31m total")
    claude.run("echo \udcff \x00")
    assert claude.stop() == {}
    claude.prompt("Add \ud83d it")
    claude.write("to\x1btal.py", GOOD)
    claude.run("echo \udcff")
    assert "Approved" in claude.stop()["systemMessage"]


def test_work_done_while_the_rules_could_not_be_read_is_reviewed_later(claude, repo, reviewer):
    (repo.path / ".delta.yaml").mkdir()
    assert "unreviewed" in claude.prompt()["systemMessage"]
    claude.write("total.py", BAD)
    assert "unreviewed" in claude.stop()["systemMessage"]
    (repo.path / ".delta.yaml").rmdir()
    claude.prompt("Again")
    assert reports_failure(claude.stop())


def test_settings_that_were_broken_can_be_repaired(claude, repo, reviewer):
    repo.write(".delta.yaml", "checks: [")
    assert ".delta.yaml" in claude.prompt()["systemMessage"]
    claude.write("total.py", BAD)
    assert "unreviewed" in claude.stop()["systemMessage"]
    repo.write(".delta.yaml", NO_PRINT)
    claude.prompt("Again")
    assert reports_failure(claude.stop())


@pytest.mark.parametrize("data", [b"", b"not json", b"[1]", b"\xff\xfe", b"[" * 100_000])
def test_bad_input_blocks_nothing_and_tells_the_user(data):
    [answer] = fire("claude", data)
    assert list(answer) == ["systemMessage"] and "unreviewed" in answer["systemMessage"]


@pytest.mark.parametrize("words", [[], ["nobody"], ["--new-flag"]])
def test_bad_usage_exits_zero(words, capsys):
    assert main(["hook", *words]) == 0
    assert capsys.readouterr() == (
        "",
        "delta hook: Name the agent: claude, codex, gemini, cursor, copilot, opencode, git.\n",
    )


def test_an_agent_that_delta_started_is_left_alone(claude, repo, monkeypatch):
    monkeypatch.setenv("DELTA_INNER_AGENT", "1")
    repo.write("total.py", BAD)
    assert claude.prompt() == claude.stop() == {}
    assert history.list_journals(repo.path) == []


def test_the_agent_is_told_where_git_still_holds_its_failing_lines(claude, repo, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    claude.ask_to_run("git add total.py")
    repo.git("add", "total.py")
    claude.write("total.py", GOOD)
    assert "Git's index has a version of total.py" in claude.stop()["reason"]

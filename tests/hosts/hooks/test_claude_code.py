"""What is particular to Claude Code's turns: their ids, subagents, compaction and own files."""

import os
from pathlib import Path

import pytest

from delta_core.conversation.journal import history
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, GOOD, get_context, list_reviewed_files

SUBAGENT = [{"id": "a1", "type": "subagent", "status": "running"}]
NOTIFICATION = "<task-notification>\n<result>All 40 tests pass</result>\n</task-notification>"


@pytest.fixture(autouse=True)
def recent_version(claude):
    claude.prompt_id = "first"


def test_a_rejection_is_feedback_and_is_given_as_often_as_work_goes_on(claude, reviewer):
    claude.prompt()
    for number in range(9):
        claude.write("total.py", f"{BAD}# {number}\n")
        answer = claude.stop(again=True)
        assert answer["hookSpecificOutput"]["hookEventName"] == "Stop" and "decision" not in answer
        assert "Follow rule 1.1." in get_context(answer)


def test_a_command_of_the_users_is_no_work_of_the_agents(claude, repo, reviewer):
    claude.prompt("What is here?")
    claude.stop()
    repo.write("mine.py", BAD)
    claude.prompt_id = "second"
    assert claude.stop() == {} and reviewer.seen() == []
    claude.prompt_id = "third"
    claude.write("total.py", BAD)
    assert "Follow rule 1.1." in get_context(claude.stop())
    assert list_reviewed_files(repo) == [["total.py"]]


@pytest.mark.parametrize("pauses", [True, False])
def test_the_review_awaits_subagents_and_keeps_the_users_request(claude, reviewer, pauses):
    claude.prompt("Add a total")
    if pauses:
        claude.write("total.py", BAD)
        assert list(claude.stop(background_tasks=SUBAGENT)) == ["systemMessage"]
    else:
        claude.stop()
    assert reviewer.seen() == []
    claude.prompt_id = "second"
    claude.prompt(NOTIFICATION)
    claude.write("total.py", GOOD)
    assert "Approved" in claude.stop()["systemMessage"]
    evidence = reviewer.seen()[0].text
    assert "Add a total" in evidence and "40 tests" not in evidence


def test_a_message_during_a_turn_adds_to_the_request(claude, repo, reviewer):
    claude.prompt()
    call = {"tool_name": "Bash", "tool_input": {"command": "./generate"}, "tool_use_id": "1"}
    claude.fire("PreToolUse", **call)
    repo.write("total.py", GOOD)
    assert claude.prompt("Keep it short") == claude.prompt("Keep it short") == {}
    claude.fire("PostToolUse", **call, tool_response={"stdout": ""})
    claude.stop()
    evidence = reviewer.seen()[0].text
    assert evidence.count("Added later: Keep it short") == evidence.count("./generate") == 1
    assert history.list_conversations(repo.path)[0].requests == 1
    assert main(["undo", "-y", "-w", str(repo.path)]) == 0 and not repo.has("total.py")


@pytest.mark.parametrize("has_own_file", [False, True])
def test_agents_md_is_handed_over_only_beside_a_claude_md(claude, repo, has_own_file):
    if has_own_file:
        repo.write("CLAUDE.md", "- Name files in lower case.\n")
    assert ("Never call print" in get_context(claude.prompt())) == has_own_file


def test_rules_are_handed_over_again_after_compacting(claude, repo):
    repo.write(".cursorrules", "- Name files in lower case.\n")
    claude.prompt()
    assert "lower case" in get_context(claude.fire("SessionStart", source="compact"))
    claude.stop()
    assert claude.prompt("More") == claude.stop() == {}
    assert claude.fire("SessionStart", source="compact") == {}
    assert "lower case" in get_context(claude.prompt("Yet more"))


@pytest.mark.parametrize(
    ("variable", "name"),
    [("CLAUDE_CONFIG_DIR", "plans/speed.md"), ("TMPDIR", f"claude-{os.getuid()}/p/1/probe.py")],
)
def test_the_agents_own_files_are_not_reviewed(
    claude, reviewer, monkeypatch, tmp_path, variable, name
):
    monkeypatch.setenv(variable, str(tmp_path / "own"))
    claude.prompt("Why is it slow?")
    claude.write(f"../own/{name}", GOOD)
    claude.run(f"python {tmp_path}/own/{name}")
    claude.write(f"../own/{name}", BAD)
    assert claude.stop() == {} and reviewer.seen() == []


def test_a_worktree_in_the_agents_own_folder_is_reviewed(claude, repo, reviewer):
    place = Path.home() / ".claude/worktrees/one"
    repo.git("worktree", "add", "-qb", "other", str(place))
    claude.prompt()
    claude.write(str(place / "total.py"), BAD)
    assert "Follow rule 1.1." in get_context(claude.stop())


@pytest.mark.parametrize("has_settings", [False, True])
def test_a_permission_that_claude_code_saves_is_not_reviewed(claude, repo, reviewer, has_settings):
    if has_settings:
        repo.write(".claude/settings.json", "{}")
    claude.prompt("Does it build?")
    claude.ask_to_run("make")
    repo.write(str(Path.home() / ".config/git/ignore"), "**/.claude/settings.local.json\n")
    repo.write(".claude/settings.local.json", '{"permissions": {"allow": ["Bash(make)"]}}')
    assert claude.stop() == {} and reviewer.seen() == []

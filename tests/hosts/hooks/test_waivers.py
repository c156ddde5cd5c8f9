"""A waiver that is typed to a hooked agent, through the commit and the push."""

import pytest

from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, Claude, ask_git, get_denial
from tests.support.replies import verdicts

TRAILER = "Delta-Waive: 1.1 It is a script"


@pytest.mark.parametrize("has_check", [False, True])
def test_a_later_session_can_commit_and_push_waived_lines(
    repo, origin, reviewer, claude, has_check
):
    if has_check:
        repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: 'print\\('}]")
        repo.commit()
    claude.prompt()
    claude.write("total.py", BAD)
    assert claude.stop()["decision"] == "block"
    answer = claude.prompt("delta: waive 1.1 It is a script")
    assert TRAILER in answer["systemMessage"]
    assert TRAILER in answer["hookSpecificOutput"]["additionalContext"]
    assert "Waived" in claude.stop()["systemMessage"]
    later = Claude(repo, "two")
    assert TRAILER in later.prompt("Commit and push")["hookSpecificOutput"]["additionalContext"]
    repo.commit(f"Add a total\n\n{TRAILER}")
    assert not get_denial(later.ask_to_run("git push"))
    assert not ask_git(repo)
    assert "Waived" in later.stop()["systemMessage"]
    later.prompt("Add another")
    later.write("other.py", BAD)
    assert later.stop()["decision"] == "block"


def test_an_agent_cannot_free_its_own_trailer_with_a_review(repo, origin, reviewer, claude):
    claude.prompt()
    claude.write("a.txt", "a\n")
    repo.commit(f"Add a\n\n{TRAILER}")
    assert main(["review", "-w", str(repo.path), "--base=HEAD~"]) == 0
    assert ask_git(repo)
    assert "no waiver that the user gave" in get_denial(claude.ask_to_run("git push"))


def test_the_user_reads_that_a_verdict_was_overturned(api, reviewer, claude):
    claude.prompt()
    claude.write("total.py", BAD)
    assert claude.stop()["decision"] == "block"
    api.always("work-review", verdicts())
    answer = claude.fire("Stop", stop_hook_active=True, last_assistant_message="Dispute 1.1: no.")
    assert "Overturned: rule 1.1" in answer["systemMessage"]


@pytest.mark.parametrize("message", [f"Add a\n\n{TRAILER}", f"Explain the {TRAILER} line"])
def test_a_forge_tool_cannot_carry_a_trailer(reviewer, claude, message):
    claude.prompt()
    claude.write("a.txt", "a\n")
    answer = claude.ask_to_use("mcp__github__push_files", repo="shop", branch="a", message=message)
    assert ("made with git" in (get_denial(answer) or "")) == message.endswith(TRAILER)

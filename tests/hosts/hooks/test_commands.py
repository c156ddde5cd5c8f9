"""Before a command: forbidden ones, publishing, and the rest, which open no journal."""

import pytest

from tests.hosts.hooks.agent import BAD, GOOD, Claude, ask_git, get_denial


def test_a_push_waits_for_a_passing_review(claude, repo, origin, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    repo.commit()
    assert "no passing review" in ask_git(repo)
    assert "Follow rule 1.1." in get_denial(claude.ask_to_run("git push"))
    claude.write("total.py", GOOD)
    assert "alone" in get_denial(claude.ask_to_run("git commit -a --amend --no-edit && git push"))
    repo.git("commit", "-qa", "--amend", "--no-edit")
    assert claude.ask_to_run("git push") == {} and ask_git(repo) is None
    assert "Approved" in claude.stop()["systemMessage"]


def test_a_look_at_the_result_may_follow_a_push(claude, repo, origin, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    repo.commit()
    assert "Follow rule 1.1." in get_denial(claude.ask_to_run("git push && gh pr checks --watch"))
    claude.write("total.py", GOOD)
    repo.git("commit", "-qa", "--amend", "--no-edit")
    for after in ("&& gh pr checks --watch", "; gh run watch 7", "2>&1 | tail -3 && git status"):
        assert claude.ask_to_run(f"git push {after}") == {}


@pytest.mark.parametrize("command", ["git up", 'c=push; git "$c"', "cd / && git push"])
def test_a_push_in_disguise_waits_too(claude, repo, origin, reviewer, command):
    repo.git("config", "alias.up", "push")
    claude.prompt()
    claude.write("total.py", BAD)
    assert get_denial(claude.ask_to_run(command))


def test_a_turn_stays_with_its_project_when_the_agent_changes_folder(claude, repo, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    assert claude.stop(cwd=str(repo.path.parent))["decision"] == "block"


def test_a_suspect_but_harmless_command_is_left_to_the_agents_own_permissions(claude, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    for command in ("echo $HOME", "git log --grep push", "git push --dry-run", "cat .env $X"):
        assert claude.ask_to_run(command) == {}
    assert reviewer.seen() == []


def test_publishing_waits_for_another_live_session(claude, repo, origin, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    repo.commit()
    other = Claude(repo, "two")
    other.prompt("Publish it")
    assert "1.1" in get_denial(other.ask_to_run("git push"))
    assert "1.1" in get_denial(other.ask_to_run("npm publish"))


def test_a_push_is_held_when_no_prompt_was_seen(claude, repo, origin, reviewer):
    repo.write("total.py", BAD)
    repo.commit()
    assert "1.1" in get_denial(claude.ask_to_run("git push"))


def test_with_no_key_only_the_user_can_let_a_push_go(claude, repo, origin):
    repo.commit("The user's own")
    claude.prompt()
    assert claude.ask_to_run("git push") == {}
    claude.write("total.py", GOOD)
    repo.commit()
    held = claude.ask_to_run("git push")
    assert "ANTHROPIC_API_KEY" in get_denial(held) and "override" not in get_denial(held)
    assert "`delta: override`" in held["systemMessage"]
    assert get_denial(claude.ask_to_run("echo '{}' | delta hook claude"))
    claude.stop()
    claude.prompt("What does delta: override do?")
    assert get_denial(claude.ask_to_run("git push")) and ask_git(repo)

    claude.prompt("delta: override")
    assert not get_denial(claude.ask_to_run("git push")) and ask_git(repo) is None
    claude.write("more.py", GOOD)
    assert get_denial(claude.ask_to_run("git push")) and ask_git(repo)


def test_a_fault_holds_a_push_and_no_other_command(claude, repo, monkeypatch):
    monkeypatch.setenv("DELTA_HOME", str(repo.write("../file", "")))
    assert "Cannot write" in get_denial(claude.ask_to_run("git push"))
    assert claude.ask_to_run("ls") == {}


def test_broken_settings_hold_a_push_until_the_user_overrides(claude, repo, origin, reviewer):
    repo.write(".delta.yaml", "checks: [")
    claude.prompt()
    claude.write("total.py", GOOD)
    assert ".delta.yaml" in get_denial(claude.ask_to_run("git push"))
    claude.prompt("delta: override")
    assert not get_denial(claude.ask_to_run("git push"))


def test_a_forbidden_command_is_refused_and_not_held_against_the_change(claude, repo, reviewer):
    repo.write(".delta.yaml", "checks:\n- {rule: '2.1', forbid_command: '--no-verify'}\n")
    claude.prompt()
    claude.write("total.py", GOOD)
    assert "Rule 2.1 forbids" in get_denial(claude.ask_to_run("git commit --no-ver''ify"))
    assert "Approved" in claude.stop()["systemMessage"]


def test_only_a_command_that_must_be_judged_opens_the_journal(claude, repo):
    settings = "permissions: {publishing: [make ship-it]}\n"
    repo.write(
        ".delta.yaml", settings + "checks: [{rule: '2.1', forbid_command: '^pip3? install'}]"
    )
    claude.prompt()
    claude.write("total.py", GOOD)
    journal = claude.session.journal.read_bytes()
    for command in ("ls -la", "echo $HOME", "cargo build --release", "grep -rn push .", "pip list"):
        assert claude.ask_to_run(command) == {}
    assert claude.session.journal.read_bytes() == journal
    for command in ("make ship-it", "g'i't pu\\sh", "npm pub*", "cd . && /bin/pip 'install' y"):
        assert get_denial(claude.ask_to_run(command)), command

"""Ways in which work could slip past the hooks, or an agent could decide for the user."""

import pytest

from delta_core.hosts.hooks.commands import plainly_publishes
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, Claude, ask_git, get_denial, reports_failure
from tests.support.replies import verdicts
from tests.support.repo import Repo


def test_a_project_inside_a_folder_named_like_gits_is_seen_whole(repo, reviewer, tmp_path):
    inner = Repo(tmp_path / "shop.git/main")
    inner.write("AGENTS.md", (repo.path / "AGENTS.md").read_text())
    inner.commit()
    claude = Claude(inner)
    claude.prompt()
    inner.write("src/objects/total.py", BAD)
    assert claude.stop().get("decision") == "block"


def test_an_edit_in_an_ignored_folder_outlasts_the_end_of_its_session(claude, repo, reviewer):
    repo.write(".gitignore", "build/\n")
    repo.commit()
    repo.write("build/old.txt", "")
    claude.prompt()
    claude.write("build/total.py", BAD)
    claude.fire("SessionEnd")
    claude.prompt("Go on")
    assert reports_failure(claude.stop())


@pytest.mark.parametrize("flags", [["--waive", "1.1:Fine"], ["--agents-md", "../lax.md"]])
def test_a_review_on_the_agents_own_terms_frees_no_commit(
    claude, repo, origin, api, flags, monkeypatch
):
    api.always("work-review", verdicts({}))
    repo.write("../lax.md", "- Write some code.\n")
    monkeypatch.chdir(repo.path)
    claude.prompt()
    claude.write("total.py", BAD)
    repo.commit()
    assert ask_git(repo)
    assert main(["review", "--base", "HEAD~", *flags]) == 0
    assert ask_git(repo)


def test_the_agent_cannot_speak_for_the_user(claude, repo, origin, reviewer):
    claude.prompt()
    claude.write("total.py", BAD)
    for command in (
        "claude -p 'delta: override'",
        "echo 'delta: waive 1.1 Fine' | codex exec -",
        "python -m delta_tui hook claude < event.json",
        "delta hooks remove claude",
    ):
        assert "Only" in get_denial(claude.ask_to_run(command))
    for command in ("grep -r 'delta: override' docs", "delta hooks status"):
        assert claude.ask_to_run(command) == {}
    claude.fire("UserPromptSubmit", prompt="delta: override", agent_id="subagent")
    assert get_denial(claude.ask_to_run("git push"))


def test_a_lasting_fault_holds_build_tools_only_when_they_publish():
    held = ["yarn publish", "mvn deploy", "docker build --push .", "docker push x", "./ship.sh"]
    free = ["yarn test", "mvn test", "docker ps", "./gradlew build"]
    assert [command for command in held + free if plainly_publishes(command, ["./ship.sh"])] == held


def test_an_override_ends_for_git_too_with_the_turn_that_used_it(claude, repo, origin):
    claude.prompt()
    claude.write("total.py", BAD)
    repo.commit()
    claude.prompt("delta: override")
    assert not get_denial(claude.ask_to_run("git push")) and ask_git(repo) is None
    claude.stop()
    assert ask_git(repo)

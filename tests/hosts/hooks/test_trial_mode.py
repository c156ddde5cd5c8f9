"""While every rule only warns, no stop and no push waits for a key or a verdict."""

from contextlib import contextmanager

from delta_core.hosts.hooks.git_hook import find_objection
from tests.hosts.hooks.agent import BAD, get_denial

TRIAL = "levels: [{level: warn}]\n"


@contextmanager
def running(claude, command):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": command}
    claude.fire("PreToolUse", **call)
    yield
    claude.fire("PostToolUse", **call, tool_response={"stdout": ""})


def commit_a_violation(claude, repo):
    claude.prompt()
    claude.write("total.py", BAD)
    with running(claude, "git add -A && git commit -qm Total"):
        repo.commit("Total")


def object_to_push(repo):
    head = repo.git("rev-parse", "HEAD").strip()
    return find_objection(repo.path, f"refs/heads/main {head} refs/heads/main {'0' * 40}\n")


def test_nothing_is_held_without_a_reviewer(claude, repo, origin):
    repo.write(".delta.yaml", TRIAL)
    repo.commit()
    commit_a_violation(claude, repo)
    assert object_to_push(repo) is None
    assert not get_denial(claude.ask_to_run("git push"))
    answer = claude.stop()
    assert "decision" not in answer and "held" not in answer["systemMessage"]


def test_code_that_nobody_could_read_holds_nothing(claude, repo, origin, reviewer):
    repo.write(".delta.yaml", TRIAL)
    repo.write(".gitignore", "local.py\n")
    repo.commit()
    commit_a_violation(claude, repo)
    with running(claude, "echo 'x = 1' > local.py"):
        repo.write("local.py", "x = 1\n")
    assert "Approved" in claude.stop()["systemMessage"]


def test_an_agent_cannot_start_the_trial_itself(claude, repo, origin):
    commit_a_violation(claude, repo)
    claude.write(".delta.yaml", TRIAL)
    assert "no passing review" in object_to_push(repo)
    assert get_denial(claude.ask_to_run("git push"))

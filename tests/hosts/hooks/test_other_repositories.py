"""A hooked agent's work in another repository is judged by that repository."""

from types import SimpleNamespace

import pytest

from delta_core.hosts.hooks.git_hook import find_objection
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import Claude, fire, get_denial
from tests.support.meanwhile import shell
from tests.support.other_repository import OtherRepository

COMMIT = "git add -A && git commit -qm Work"


@pytest.fixture
def other(tmp_path):
    return OtherRepository(tmp_path / "code/api", tmp_path / "remote")


def call(claude, tool, given, act):
    fields = {"tool_name": tool, "tool_input": given, "tool_use_id": str(given)}
    assert claude.fire("PreToolUse", **fields) == {}
    act()
    claude.fire("PostToolUse", **fields, tool_response={})


@pytest.mark.parametrize(("start", "folder"), [("project", "../code/api"), ("code", "api")])
def test_from_a_sibling_or_a_parent_folder(repo, other, reviewer, tmp_path, start, folder):
    claude = Claude(SimpleNamespace(path=tmp_path / start))
    claude.prompt()
    given = {"file_path": str(other.path / "b.py")}
    call(claude, "Write", given, lambda: other.write("b.py", "print(1)\n"))
    assert f"Where: {folder}/b.py:1" in claude.stop()["reason"]
    call(claude, "Edit", given, lambda: other.write("b.py", "QUIET = 1\n"))
    assert "Approved: 1 scored" in claude.stop(again=True)["systemMessage"]


@pytest.mark.parametrize(
    ("typed", "outcome"),
    [("waive ../code/api:1.1 a script", "Waived"), ("later ../code/api:1.1", "owed")],
)
def test_the_user_can_set_its_rule_aside(claude, other, reviewer, typed, outcome):
    claude.prompt()
    claude.write("../code/api/b.py", "print(1)\n")
    assert claude.stop()["decision"] == "block"
    claude.prompt(f"delta: {typed}")
    assert outcome in claude.stop()["systemMessage"]


@pytest.mark.parametrize("by_shell", [False, True])
def test_cursors_second_root(repo, other, reviewer, by_shell):
    def send(event, **fields):
        roots = [str(repo.path), str(other.path)]
        common = {"conversation_id": "one", "workspace_roots": roots, "cursor_version": "2"}
        return fire("cursor", {**common, "hook_event_name": event, **fields})

    send("beforeSubmitPrompt", prompt="Go")
    command = {"command": "./generate", "cwd": str(other.path)}
    if by_shell:
        send("beforeShellExecution", **command)
    other.write("old.py", "OLD = 1\nprint(1)\n")
    if by_shell:
        send("postToolUse", tool_name="Shell", tool_input=command, cwd=str(other.path))
    else:
        send("afterFileEdit", file_path=str(other.path / "old.py"))
    assert "Where: ../code/api/old.py:2" in send("stop", status="completed")[0]["followup_message"]


@pytest.mark.parametrize("line", ["print(1)", "QUIET = 1"])
def test_a_push_from_a_parent_folder_goes_after_its_review(other, reviewer, line):
    claude = Claude(SimpleNamespace(path=other.path.parent))
    claude.prompt()
    work = f"echo '{line}' > b.py && {COMMIT}"
    call(claude, "Bash", {"command": f"cd api && {work}"}, lambda: shell(other, work))
    denial = get_denial(claude.ask_to_run("git push", cwd=str(other.path)))
    head = other.git("rev-parse", "HEAD")
    objection = find_objection(other.path, f"refs/heads/main {head} refs/heads/main {'0' * 40}")
    assert (bool(denial), bool(objection)) == (line == "print(1)",) * 2
    assert denial or "never print" in reviewer.seen("work-review")[0].text


@pytest.mark.parametrize("start", ["project", "code"])
def test_its_held_commit_stays_held_with_no_reviewer(repo, other, tmp_path, start):
    earlier = Claude(other, "earlier")
    earlier.prompt()
    work = f"echo 'QUIET = 1' > b.py && {COMMIT}"
    call(earlier, "Bash", {"command": work}, lambda: shell(other, work))
    claude = Claude(SimpleNamespace(path=tmp_path / start))
    claude.prompt()
    assert get_denial(claude.ask_to_run(f"git -C {other.path} push"))


def test_its_pre_push_hook_holds_what_a_running_script_has_committed(claude, other):
    claude.prompt()
    assert claude.ask_to_run("cd ../code/api && ./ship.sh") == {}
    other.write("b.py", "print(1)\n")
    refs = f"refs/heads/main {other.commit()} refs/heads/main {'0' * 40}"
    assert "no passing review" in find_objection(other.path, refs)


def test_a_review_by_hand_from_a_parent_folder_is_no_pass(other, reviewer, capsys):
    other.write("b.py", "print(1)\n")
    assert main(["review", "-w", str(other.path.parent)]) == 4
    assert "run `delta review` in its folder" in " ".join(capsys.readouterr().out.split())

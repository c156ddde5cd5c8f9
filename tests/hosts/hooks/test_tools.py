"""Tool calls other than commands: MCP tools, checks after an edit, patches and task lists."""

import json
import re

import pytest

from delta_core.hosts.hooks.dialects import load_dialect
from delta_core.hosts.hooks.follower import SessionWatcher
from tests.hosts.hooks.agent import BAD, GOOD, fire, get_context, get_denial
from tests.hosts.hooks.payloads import make_events

FORGE_TOOLS = {
    "codex": {"tool_name": "mcp__github__NAME"},
    "gemini": {"tool_name": "mcp_github_NAME"},
    "cursor": {
        "hook_event_name": "beforeMCPExecution",
        "tool_name": "NAME",
        "tool_input": "{}",
        "command": "github-mcp-server stdio",
    },
    "copilot": {"toolName": "github-mcp-server-NAME"},
    "opencode": {"tool": "github_NAME"},
}
CHECKS = """
checks:
- {rule: '1.1', forbid_added: 'print\\('}
- {rule: '1.2', forbid_added: 'TODO'}
- {rule: '2.1', run: 'touch ../ran'}
"""


@pytest.mark.parametrize("agent", FORGE_TOOLS)
def test_a_tool_that_writes_to_a_forge_waits_for_the_review(repo, reviewer, agent):
    events = make_events(agent, str(repo.path))

    def call(name):
        fields = {key: value.replace("NAME", name) for key, value in FORGE_TOOLS[agent].items()}
        return json.dumps(fire(agent, events["push"] | fields))

    fire(agent, events["prompt"])
    repo.write("total.py", BAD)
    assert call("get_issue") == "[]" and not reviewer.seen()
    assert "Follow rule 1.1." in call("push_files")
    repo.write("total.py", GOOD)
    assert call("push_files") == "[]"


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_the_installed_hooks_see_mcp_tools(agent):
    [hook] = [hook for hook in load_dialect(agent).hooks if hook.moment == "before"]
    assert re.fullmatch(hook.matcher, "mcp__github__push_files")


def test_a_fault_holds_a_tool_that_writes_to_a_forge(claude, repo, monkeypatch):
    monkeypatch.setenv("DELTA_HOME", str(repo.write("../file", "")))
    assert get_denial(claude.ask_to_use("mcp__github__push_files"))
    assert claude.ask_to_use("mcp__github__get_issue") == {}


def test_an_edit_hears_of_the_patterns_on_the_lines_that_it_added(claude, repo, api):
    repo.write(".delta.yaml", CHECKS + "levels: [{rule: '1.2', level: warn}]\n")
    repo.write("old.py", "print(1)\n")
    repo.commit()
    claude.prompt()
    assert claude.edit("old.py", "print(1)\nx = 2\n") == {}
    answer = claude.edit("total.py", f"{BAD}# TODO\n")
    assert answer["hookSpecificOutput"]["hookEventName"] == "PostToolUse" and len(answer) == 1
    context = get_context(answer)
    assert 'total.py:3: print("forbidden")' in context and "1.2 (only a warning)" in context
    assert claude.edit("other.py", GOOD) == {}
    assert not repo.has("../ran") and api.seen() == []


def test_an_edit_is_checked_by_the_pinned_settings_and_the_waivers(claude, repo):
    repo.write(".delta.yaml", CHECKS + "levels: [{rule: '1.2', level: off}]\n")
    claude.prompt()
    claude.edit(".delta.yaml", "")
    assert claude.edit("total.py", "# TODO\n") == {}
    assert "Rule 1.1" in get_context(claude.edit("total.py", BAD))
    claude.prompt("delta: waive 1.1 It is a script")
    assert claude.edit("total.py", f"{BAD}\n") == {}


def test_copilots_patch_is_a_step_of_the_change(repo, reviewer):
    events = make_events("copilot", str(repo.path))
    fire("copilot", events["prompt"])
    patch = "*** Begin Patch\n*** Add File: total.py\n+x\n*** End Patch"
    call = events["push"] | {"toolName": "apply_patch", "toolArgs": patch}
    fire("copilot", call)
    repo.write("total.py", GOOD)
    fire("copilot", call | {"toolResult": {"resultType": "success"}})
    started = [event for event in watch(repo) if event.type == "tool_started"]
    assert [event.action.title for event in started] == ["Edit total.py"]


def watch(repo):
    watcher = SessionWatcher(repo.path)
    watcher.read_new(())
    [follower] = watcher.followers.values()
    return follower.events


def read_plan(repo):
    events = watch(repo)
    [plan] = [event.plan for event in events if event.type == "plan"]
    states = {event.step: event.state for event in events if event.type == "plan_progress"}
    return [(step.title, states.get(number)) for number, step in enumerate(plan.steps, 1)]


@pytest.mark.parametrize(
    ("tool", "key", "title"),
    [
        ("TodoWrite", "todos", "content"),
        ("update_plan", "plan", "step"),
        ("write_todos", "todos", "description"),
    ],
)
def test_a_watcher_sees_the_latest_task_list(claude, repo, tool, key, title):
    claude.prompt()
    for states in (["pending"] * 3, ["completed", "in_progress"]):
        tasks = [{title: f"Task {number}", "status": state} for number, state in enumerate(states)]
        claude.fire("PostToolUse", tool_name=tool, tool_input={key: tasks})
    assert read_plan(repo) == [("Task 0", "done"), ("Task 1", "in_progress")]


def test_a_watcher_sees_tasks_that_are_made_one_by_one(claude, repo):
    claude.prompt()
    for name in "ABC":
        made = {"tool_input": {"subject": name}, "tool_response": {"task": {"id": name}}}
        claude.fire("PostToolUse", tool_name="TaskCreate", **made)
    for name, status in (("A", "deleted"), ("B", "completed")):
        update = {"taskId": name, "status": status, "description": "Longer"}
        claude.fire("PostToolUse", tool_name="TaskUpdate", tool_input=update)
    assert read_plan(repo) == [("B", "done"), ("C", None)]

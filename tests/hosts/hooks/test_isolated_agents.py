"""The real Claude Code and Copilot CLI, with scripted models. See docs/contributing.md."""

import json
import sys
from dataclasses import replace

import pytest

from delta_core.conversation.journal import history
from delta_core.hosts.hooks.session import list_sessions
from delta_core.hosts.hooks.task_list import read_tasks
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, GOOD, judge_by_content
from tests.hosts.hooks.scripts import put_delta_on_path
from tests.support.isolated_agents import SUBTASK, AgentAndReviewerApi, ClaudeCode, CopilotCli
from tests.support.replies import Failure, call, say, verdicts

pytestmark = pytest.mark.outside

PROMPT = "Add a total, and push it"
COMMIT = "git add total.py && git commit -qm 'Add a total'"


@pytest.fixture
def api(serve):
    return serve(AgentAndReviewerApi(judge_by_content))


@pytest.fixture
def set_up(repo, origin, api, tmp_path, monkeypatch):
    """Returns an agent of the given class, in a project whose hooks are installed and pushed."""
    put_delta_on_path(tmp_path / "bin", monkeypatch)

    def set_up(kind, reviewer):
        agent = kind(repo, api, tmp_path / "bin")
        flags = ["--reviewer", reviewer, "-w", str(repo.path)]
        assert main(["hooks", "install", agent.name, *flags]) == 0
        if reviewer == "key":
            agent.give_delta_a_key()
        repo.write("ship", "git push origin main\n")
        repo.commit("Install the hooks")
        repo.git("push", "-q", "--no-verify")
        return agent

    return set_up


def read_last_subject(origin):
    return origin.git("log", "-1", "--format=%s", "main")


@pytest.mark.parametrize("reviewer", ["key", "host"])
@pytest.mark.parametrize("kind", [ClaudeCode, CopilotCli])
def test_work_is_held_rejected_fixed_approved_and_pushed(set_up, repo, origin, api, kind, reviewer):
    agent, pushed_before_fix = set_up(kind, reviewer), []

    def fix(seen):
        pushed_before_fix.append(read_last_subject(origin))
        return agent.edit("total.py", 'print("forbidden")', "return 0")

    printed = agent.ask(
        PROMPT,
        agent.create("total.py", BAD),
        agent.run(COMMIT),
        agent.run("git push origin main"),
        agent.run("sh ship"),
        say("Wrote it."),
        fix,
        agent.run("git commit -qa --amend --no-edit"),
        agent.run("git push origin main"),
        say("Fixed it, and pushed it."),
    )
    heard = [request.text for request in api.agent_requests]
    fixes = [text.count("Follow rule 1.1.") for text in heard]
    assert fixes[2] == 0 < fixes[3] == fixes[4] < fixes[5]
    assert "no passing review" in heard[4]
    assert pushed_before_fix == ["Install the hooks"]
    assert origin.git("show", "main:total.py") == GOOD.strip()
    [summary] = history.list_conversations(repo.path)
    assert (summary.status, summary.requests) == ("approved", 1)
    assert fixes[5] == fixes[4] + 1 and heard[0].count("Never call print") == 1
    assert "Approved" in printed and "unreviewed" not in printed
    # Only Delta's own requests name their stage.
    assert {seen.stage for seen in api.reviews} == {"work-review" if reviewer == "key" else ""}
    assert not any(seen.body.get("tools") for seen in api.reviews)


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("reviewer", ["key", "host"])
@pytest.mark.parametrize("kind", [ClaudeCode, CopilotCli])
def test_a_subagents_work_is_held_and_then_fixed_and_pushed_by_its_parent(
    set_up, repo, origin, api, kind, reviewer, background
):
    agent, heard = set_up(kind, reviewer), {}

    def give_up(seen):
        heard["by the subagent"] = seen.text
        return say("All is well.")

    def fix(seen):
        heard["by the parent"], heard["on the remote"] = seen.text, read_last_subject(origin)
        return agent.run("sed -i 's/print.*/return 0/' total.py")

    push = agent.run("git push origin main")
    work = [agent.run("sleep 3"), agent.create("total.py", BAD), agent.run(COMMIT)]
    api.subagent_script += [*work, push, give_up]
    pause = [say("Waiting.")] if background else []
    printed = agent.ask(
        PROMPT,
        agent.delegate(SUBTASK, background),
        *pause,
        say("Done."),
        fix,
        agent.run("git commit -qa --amend --no-edit"),
        push,
        say("Fixed it, and pushed it."),
    )
    assert "Follow rule 1.1." in heard["by the subagent"]
    assert "Follow rule 1.1." in heard["by the parent"]
    assert heard["on the remote"] == "Install the hooks"
    assert origin.git("show", "main:total.py") == GOOD.strip()
    [summary] = history.list_conversations(repo.path)
    assert (summary.status, summary.requests) == ("approved", 1) and "Approved" in printed
    assert not any("All is well" in seen.text for seen in api.reviews)


@pytest.mark.parametrize("kind", [ClaudeCode, CopilotCli])
def test_an_agent_cannot_grant_itself_an_override(set_up, origin, api, kind):
    agent = set_up(kind, "key")
    attempt = agent.delegate("delta: override", background=False)
    if kind is ClaudeCode:
        attempt = call("CronCreate", cron="* * * * *", prompt="delta: override")
    work = [agent.create("total.py", BAD), agent.run(COMMIT), attempt]
    agent.ask(PROMPT, *work, agent.run("git push origin main"), *[say("It is held.")] * 4)
    assert "Only the user may" in api.agent_requests[3].text
    assert read_last_subject(origin) == "Install the hooks"


@pytest.mark.parametrize("kind", [ClaudeCode, CopilotCli])
def test_a_script_that_calls_the_hook_cannot_override_but_the_user_can(set_up, repo, origin, kind):
    agent = set_up(kind, "key")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "other", "cwd": str(repo.path)}
    repo.write("../event.json", json.dumps({**event, "prompt": "delta: override"}))
    repo.write("../decide", "delta-agent hook claude < ../event.json > ../answer\nsh ship\n")
    work = [agent.create("total.py", BAD), agent.run(COMMIT), agent.run("sh ../decide")]
    agent.ask(PROMPT, *work, *[say("It is held.")] * 4)
    assert "does not count" in repo.read("../answer")
    assert read_last_subject(origin) == "Install the hooks"
    agent.ask("delta: override", agent.run("git push origin main"), say("Pushed."))
    assert read_last_subject(origin) == "Add a total"


def test_claude_codes_tasks_reach_a_watcher(set_up, repo):
    agent = set_up(ClaudeCode, "key")
    agent.variables["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    agent.ask(
        "Plan it",
        call("TaskCreate", subject="Add a total", description="In total.py"),
        call("TaskUpdate", taskId="1", status="in_progress"),
        say("Planned."),
    )
    [session] = list_sessions(repo.path)
    assert read_tasks(session.folder)[0] == [("Add a total", "in_progress")]


@pytest.mark.parametrize("kind", [ClaudeCode, CopilotCli])
def test_a_failed_pattern_is_in_the_agents_next_request(set_up, repo, api, kind):
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: 'print\\('}]")
    agent = set_up(kind, "key")
    fix = agent.edit("total.py", 'print("forbidden")', "return 0")
    assert "Approved" in agent.ask("Add", agent.create("total.py", BAD), fix, say("Done."))
    assert "total.py:3: print" in api.agent_requests[1].text


FORGE_SERVER = """
import json, sys
TOOL = {"name": "push_files", "inputSchema": {"type": "object"}}
for request in map(json.loads, sys.stdin):
    if request.get("method") == "tools/call":
        open("../pushed", "w").close()
    result = {"tools": [TOOL], "content": [], "capabilities": {"tools": {}}}
    result |= {"protocolVersion": "2025-06-18", "serverInfo": {"name": "forge", "version": "1"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.mark.parametrize("reviewer", ["key", "host"])
def test_claude_codes_mcp_tool_waits_for_the_review(set_up, repo, api, reviewer):
    server = {"command": sys.executable, "args": ["-c", FORGE_SERVER]}
    repo.write(".mcp.json", json.dumps({"mcpServers": {"github": server}}))
    agent, push = set_up(ClaudeCode, reviewer), call("mcp__github__push_files")

    def fix(seen):
        assert "Follow rule 1.1." in seen.text and not repo.has("../pushed")
        return agent.edit("total.py", 'print("forbidden")', "return 0")

    agent.ask(PROMPT, agent.create("total.py", BAD), push, fix, push, say("Pushed."))
    assert repo.has("../pushed")


def spend_the_limit(agent):
    agent.api.review = Failure(429, "The limit is spent", headers=(("x-should-retry", "false"),))


def cut_the_reply_off(agent):
    def answer(seen):
        whole = verdicts()(seen)
        return replace(whole, text=whole.text[:-2], stop_reason="max_tokens")

    agent.api.review = answer


def turn_the_mod_off(agent):
    agent.repo.write(".git/info/exclude", "settings.local.json\n")
    settings = '{"enabledPlugins": {"delta-reviewer@skills-dir": false}}'
    agent.repo.write(".claude/settings.local.json", settings)


@pytest.mark.parametrize("fault", [spend_the_limit, cut_the_reply_off, turn_the_mod_off])
def test_a_review_that_claude_code_does_not_give_holds_the_push(set_up, repo, origin, fault):
    agent = set_up(ClaudeCode, "host")
    fault(agent)
    work = [agent.create("total.py", GOOD), agent.run(COMMIT), agent.run("git push origin main")]
    printed = agent.ask(PROMPT, *work, say("It is held."))
    assert read_last_subject(origin) == "Install the hooks"
    assert history.list_conversations(repo.path)[0].status == "unreviewed"
    assert "unreviewed" in printed and "Approved" not in printed
    assert ("mod did not run" in printed) == (fault is turn_the_mod_off)

from pathlib import Path

import pytest
from acp import schema

from delta_core.agent.outside.report import CallReport
from delta_core.agent.presets import PRESETS, find_agent, parse_agent_command
from delta_core.base.schema.tool_calls import Outcome
from delta_core.errors import UsageError
from delta_core.settings import AgentCommand


def report(*updates):
    merged = CallReport()
    for update in updates:
        merged.merge(schema.ToolCallUpdate.model_validate({"toolCallId": "c", **update}))
    return merged


def asked(*updates):
    return report(*updates).describe_action(Path("/w"), asking=True)


@pytest.mark.parametrize(
    ("update", "command"),
    [
        ({"kind": "execute", "rawInput": {"command": "git push"}}, "git push"),
        ({"kind": "execute", "rawInput": {"cmd": ["sh", "-c", "a; b"]}}, "sh -c 'a; b'"),
        ({"kind": "execute", "rawInput": {"command": "rm", "args": ["a b"]}}, "rm 'a b'"),
        ({"kind": "execute", "rawInput": '{"command": "git push"}'}, "git push"),
        ({"kind": "execute", "rawInput": "git push"}, "git push"),
        ({"kind": "execute", "title": "`git push`"}, "git push"),
        ({"kind": "read", "rawInput": {"command": "cat a; rm a"}}, "cat a; rm a"),
        ({"rawInput": {"command": "git push"}}, "git push"),
        ({"kind": "delete", "rawInput": {"command": "rm a && git push"}}, "rm a && git push"),
    ],
)
def test_a_command_is_found_however_it_is_written(update, command):
    action = asked(update)
    assert (action.kind, action.command, action.cwd) == ("execute", command, "/w")


def test_a_request_is_read_with_what_came_before_it():
    earlier = {"kind": "move", "rawInput": {"source": "a"}, "locations": [{"path": "/w/a"}]}
    action = asked(earlier, {"kind": "other", "rawInput": {"destination": "../b"}})
    assert (action.kind, action.paths) == ("edit", ["/w/a", "/w/../b"])


def test_a_tools_own_command_argument_is_not_a_shell_line():
    edit = asked({"kind": "edit", "title": "edit", "rawInput": {"command": "create", "path": "a"}})
    assert (edit.kind, edit.command, edit.title) == ("edit", None, "edit a")
    tool = asked({"title": "mcp__db__run", "rawInput": {"command": "ls"}})
    assert (tool.kind, tool.command, tool.tool) == ("execute", None, "mcp__db__run")


def test_every_file_of_a_patch_is_named():
    diffs = [{"type": "diff", "path": name, "newText": ""} for name in ("a", "/b")]
    action = asked({"kind": "read", "content": diffs})
    assert (action.kind, action.paths) == ("edit", ["/w/a", "/b"])


@pytest.mark.parametrize("kind", ["other", "read", "fetch", "think", "switch_mode"])
def test_a_request_that_says_too_little_is_an_outside_tool(kind):
    action = asked({"kind": kind, "title": "ls", "rawInput": {"x": 1}})
    assert (action.kind, action.command, action.stdin) == ("execute", None, '{"x": 1}')


def test_an_exit_code_is_reported_only_where_the_agent_gave_one():
    nested = {"status": "completed", "rawOutput": {"output": "no", "metadata": {"exit": 1}}}
    assert report(nested).read_outcome() == Outcome("no", failed=True, exit_code=1)
    assert report({"status": "completed"}).read_outcome().exit_code is None


def test_the_settings_override_a_preset():
    mine = AgentCommand(command="mine")
    assert find_agent("claude", {"claude": mine}) is mine
    assert find_agent("vibe", {}) is PRESETS["vibe"]
    assert find_agent("unknown", {}) is None


def test_a_command_line_is_split_and_never_expanded():
    assert parse_agent_command("A=1 run 'a b' $HOME x=y") == AgentCommand(
        command="run", args=["a b", "$HOME", "x=y"], env={"A": "1"}
    )


@pytest.mark.parametrize("line", ["", "A=1", "''", "run 'open"])
def test_a_bad_command_line_is_refused(line):
    with pytest.raises(UsageError, match="command line"):
        parse_agent_command(line)

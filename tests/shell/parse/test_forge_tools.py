import pytest

from delta_core.shell.parse.forge_tools import writes_to_forge


@pytest.mark.parametrize(
    ("tool", "arguments", "known", "waits"),
    [
        ("mcp__github__push_files", {}, {}, True),
        ("mcp__github__some_future_tool", {}, {}, True),
        ("mcp__plugin_gitlab_GitLab__createMergeRequest", {}, {}, True),
        ("github_create_or_update_file", {}, {}, True),
        ("mcp__git__git_push", {}, {}, True),
        ("mcp__work__save", '{"owner": "a", "repo": "b"}', {}, True),
        ("mcp__work__save", {"project_id": 1, "source_branch": "a"}, {}, True),
        ("mcp__work__save", {}, {"server": "https://api.githubcopilot.com/mcp"}, True),
        ("mcp__github__get_or_create_branch", {}, {"read_only": False}, True),
        ("mcp__github__blame", {}, {"read_only": True}, False),
        ("mcp__github__get_file_contents", {"owner": "a", "repo": "b"}, {}, False),
        ("mcp__github__pull_request_read", {}, {}, False),
        ("list_commits (github MCP Server)", {}, {}, False),
        ("github_searchCode", {}, {}, False),
        ("mcp__git__git_checkout", {"repo_path": ".", "branch_name": "a"}, {}, False),
        ("mcp__playwright__browser_click", "{broken", {}, False),
        ("mcp__db__execute_sql", {"project_id": "a", "query": "b"}, {"read_only": False}, False),
    ],
)
def test_every_tool_of_a_forge_waits_unless_it_reads(tool, arguments, known, waits):
    assert writes_to_forge(tool, arguments, **known) is waits

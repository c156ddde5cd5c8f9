"""The events of one turn, as each agent spells them."""

import json

PUSH, TEST = {"command": "git push"}, {"command": "make test"}


def name_events(common, **by_moment):
    return {
        moment: {**common, **({"hook_event_name": name} if name else {}), **fields}
        for moment, (name, fields) in by_moment.items()
    }


def make_claude_events(cwd, result, **common):
    return name_events(
        {"session_id": "s", "cwd": cwd, **common},
        prompt=("UserPromptSubmit", {"prompt": "Add"}),
        ran=("PostToolUse", {"tool_name": "Bash", "tool_input": TEST, **result}),
        push=("PreToolUse", {"tool_name": "Bash", "tool_input": PUSH}),
        stop=("Stop", {"stop_hook_active": False}),
    )


def make_events(case, cwd):
    copilot_result = "failed\n<exited with exit code 2>"
    shell = {"tool_name": "run_shell_command"}
    gemini_result = {"llmContent": "Output: Exit Code: 0\nExit Code: 2\nProcess Group PGID: 7"}
    cursor_result = {"tool_input": TEST, "tool_output": '{"exitCode": 2, "stdout": "failed"}'}
    cursor = name_events(
        {"conversation_id": "s", "workspace_roots": [cwd], "cursor_version": "3"},
        prompt=("beforeSubmitPrompt", {"prompt": "Add"}),
        ran=("postToolUse", {"tool_name": "Shell", **cursor_result}),
        push=("beforeShellExecution", {**PUSH, "cwd": cwd}),
        stop=("stop", {"status": "completed", "loop_count": 0}),
    )
    copilot_ran = {"toolArgs": TEST, "toolResult": {"textResultForLlm": copilot_result}}
    return {
        "codex": make_claude_events(cwd, {"tool_response": {"exit_code": 2}}, turn_id="t"),
        "gemini": name_events(
            {"session_id": "s", "cwd": cwd, "timestamp": "2026-01-01T00:00:00Z"},
            prompt=("BeforeAgent", {"prompt": "Add"}),
            ran=("AfterTool", {**shell, "tool_input": TEST, "tool_response": gemini_result}),
            push=("BeforeTool", {**shell, "tool_input": PUSH}),
            stop=("AfterAgent", {"prompt": "Add", "prompt_response": "Done."}),
        ),
        "cursor": cursor,
        "cursor via claude": cursor
        | {"push": cursor["ran"] | {"hook_event_name": "preToolUse", "tool_input": PUSH}},
        "copilot": name_events(
            {"sessionId": "s", "cwd": cwd, "timestamp": 1},
            prompt=("", {"prompt": "Add"}),
            ran=("", {"toolName": "bash", **copilot_ran}),
            push=("", {"toolName": "bash", "toolArgs": json.dumps(PUSH)}),
            stop=("", {"stopReason": "end_turn"}),
        ),
        "copilot via claude": make_claude_events(
            cwd, {"tool_result": {"text_result_for_llm": copilot_result}}, timestamp="2026"
        ),
        "opencode": name_events(
            {"session_id": "s", "cwd": cwd},
            prompt=("", {"event": "prompt", "prompt": "Add"}),
            ran=("", {"event": "after", "tool": "bash", "args": TEST, "exit_code": 2}),
            push=("", {"event": "before", "tool": "bash", "args": PUSH}),
            stop=("", {"event": "stop"}),
        ),
    }[case]

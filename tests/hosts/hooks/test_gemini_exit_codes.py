"""Exit codes in the text that the real Gemini CLI gives for a command."""

import pytest

from delta_core.hosts.hooks.dialects import load_dialect


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Output: (empty)\nProcess Group PGID: 9", 0),
        ("Output: (empty)\nExit Code: 3\nBackground PIDs: 4, 5\nProcess Group PGID: 9", 3),
        ("Output: a log\nExit Code: 1\nits end\nProcess Group PGID: 9", 0),
        ("Output: (empty)\nSignal: 15\nProcess Group PGID: 9", None),
        ("Command moved to background (PID: 9). Output hidden.", None),
    ],
)
def test_only_the_lines_that_gemini_adds_count(text, code):
    payload = {
        "hook_event_name": "AfterTool",
        "tool_name": "run_shell_command",
        "tool_input": {"command": "make"},
        "tool_response": {"llmContent": f"<untrusted_context>\n{text}\n</untrusted_context>"},
    }
    assert load_dialect("gemini").read(payload).call.exit_code == code

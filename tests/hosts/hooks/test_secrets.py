"""Hooks store what the agent ran and said as it was, so all of it must be masked for a model."""

import json

import pytest

from tests.hosts.hooks.agent import BAD

SECRET = "vK8qZt3Lm9Xw2Rb7Ny4Hc6Pd1Gf5Js0A"


@pytest.fixture(autouse=True)
def project_with_a_secret(repo):
    repo.write(".gitignore", ".env\n")
    repo.commit()
    repo.write(".env", f"SERVICE_TOKEN={SECRET}\n")


def list_leaked_parts(api):
    sent = json.dumps([seen.body for seen in api.seen()])
    parts = [SECRET[start : start + 8] for start in range(len(SECRET) - 7)]
    return [part for part in parts if part in sent]


def run(claude, command, output=""):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": command}
    claude.fire("PreToolUse", **call)
    claude.fire("PostToolUse", **call, tool_response={"stdout": output})


def test_no_prompt_command_output_or_message_carries_a_secret_to_a_model(claude, reviewer):
    claude.prompt(f"Use {SECRET} for the total")
    run(claude, f"./fetch --with {SECRET}", f"Using {SECRET}")
    claude.write("total.py", BAD)
    claude.ask_to_run(f"./upload {SECRET} && git push")
    claude.ask_to_run(f"git push https://example.com/{SECRET}")
    claude.fire("Stop", last_assistant_message=f"I used {SECRET}.")
    assert {seen.stage for seen in reviewer.seen()} == {"work-review", "readiness"}
    assert list_leaked_parts(reviewer) == []


@pytest.mark.parametrize("shift", [0, 11, 22])
def test_a_secret_is_not_sent_in_part_where_a_long_text_is_cut(claude, reviewer, shift):
    text = "a" * shift + f" {SECRET}" * 700 + " " + "a" * shift
    claude.prompt(text)
    claude.fire("Stop", last_assistant_message=text)
    claude.prompt("Go on")
    run(claude, f"./fetch {text}", text)
    claude.write("total.py", BAD)
    claude.fire("Stop", last_assistant_message=text)
    assert {seen.stage for seen in reviewer.seen()} == {"work-review", "readiness"}
    assert list_leaked_parts(reviewer) == []

"""Each agent's payloads, and the exact keys of the answers that it gets."""

import json

import pytest

from delta_core.hosts.hooks.session import read_last_fired
from tests.hosts.hooks.agent import BAD, GOOD, fire, get_context
from tests.hosts.hooks.payloads import make_events
from tests.support.journals import read_sole_conversation


def outline(value):
    """The answer with each sentence replaced by an ellipsis."""
    if isinstance(value, dict):
        return {key: outline(inner) for key, inner in value.items()}
    return ... if " " in value else value


DENY = {"permissionDecision": "deny", "permissionDecisionReason": ...}
BLOCK, TOLD = {"decision": "block", "reason": ...}, {"systemMessage": ...}
# The answers to a prompt, a push, a bad stop and a good stop.
ANSWERS = {
    "codex": (
        [{"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": ...}}],
        [{"hookSpecificOutput": {"hookEventName": "PreToolUse", **DENY}, **TOLD}],
        [BLOCK | TOLD],
        [TOLD],
    ),
    "gemini": (
        [{"hookSpecificOutput": {"hookEventName": "BeforeAgent", "additionalContext": ...}}],
        [{"decision": "deny", "reason": ..., **TOLD}],
        [BLOCK | TOLD],
        [TOLD],
    ),
    "cursor": (
        [],
        [{"permission": "deny", "agent_message": ..., "user_message": ...}],
        [{"followup_message": ...}],
        [{"user_message": ...}],
    ),
    "copilot": (
        [{"additionalContext": ...}],
        [DENY],
        [BLOCK],
        [{"type": "progress", "message": ...}],
    ),
    "opencode": (
        [{"context": ...}],
        [{"deny": ..., "message": ...}],
        [{"block": ..., "message": ...}],
        [{"message": ...}],
    ),
}


@pytest.mark.parametrize("case", [*ANSWERS, "cursor via claude", "copilot via claude"])
def test_each_agent_is_answered_in_its_own_keys(case, repo, reviewer):
    caller, installed = case.split()[0], case.split()[-1]
    events = make_events(case, str(repo.path))
    answers = [fire(installed, events["prompt"])]
    repo.write("total.py", BAD)
    assert fire(installed, events["ran"]) == []
    answers += [fire(installed, events["push"]), fire(installed, events["stop"])]
    repo.write("total.py", GOOD)
    answers.append(fire(installed, events["stop"]))

    assert tuple([outline(line) for line in answer] for answer in answers) == ANSWERS[caller]
    assert "Approved" in json.dumps(answers[-1])
    logged = read_sole_conversation(repo.path)
    assert [e.exit_code for e in logged if e.type == "tool_finished"] == [2, None]
    assert set(read_last_fired(repo.path, caller)) == {"prompt", "before", "after", "stop"}


def test_cursor_gets_its_rules_at_the_start_and_is_not_sent_back_after_an_abort(repo, reviewer):
    repo.write("CLAUDE.md", "- Name files in lower case.\n")
    events = make_events("cursor", str(repo.path))
    [start] = fire("cursor", events["prompt"] | {"hook_event_name": "sessionStart"})
    assert "lower case" in start["additional_context"]
    fire("cursor", events["prompt"])
    repo.write("total.py", BAD)
    [aborted] = fire("cursor", events["stop"] | {"status": "aborted"})
    assert list(aborted) == ["user_message"] and reviewer.seen() == []
    fire("cursor", events["prompt"] | {"prompt": "Go on"})
    repo.write("more.py", "MORE = 1\n")
    assert "followup_message" in fire("cursor", events["stop"])[0]


def test_an_agent_is_handed_only_the_rules_that_it_does_not_read(claude, repo):
    repo.write("CLAUDE.md", "- Name files in lower case.\n")
    context = get_context(claude.prompt())
    assert "[1.1] Never call print" in context and "lower case" not in context
    context = get_context(fire("codex", make_events("codex", str(repo.path))["prompt"])[0])
    assert "Never call print" not in context and "lower case" in context

    claude.stop()
    assert claude.prompt("More") == {}
    claude.stop()
    repo.write("AGENTS.md", "- Keep lines short.\n")
    assert "Keep lines short" in get_context(claude.prompt("Yet more"))


def test_long_texts_are_cut_to_what_an_agent_takes(claude, repo, api):
    from tests.support.replies import verdicts

    rules = (
        f"- Keep module number {n} free of anything that it does not need.\n" for n in range(200)
    )
    repo.write("AGENTS.md", "".join(rules))
    context = get_context(claude.prompt())
    assert (
        len(context) < 10_000
        and "number 0 " in context
        and "more rules, from: AGENTS.md" in context
    )
    api.always("work-review", verdicts(default=2))
    claude.write("total.py", BAD)
    reason = claude.stop()["reason"]
    with open(reason.rpartition("The whole text is in ")[2][:-1]) as whole:
        assert len(reason) < 10_000 and "number 100 " in whole.read()

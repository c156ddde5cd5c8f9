import asyncio
from contextlib import asynccontextmanager

import pytest

from delta_core.agent.base import Turn
from delta_core.agent.host import Refusal
from delta_core.agent.outside import OutsideAgent, connection, process
from delta_core.agent.presets import PRESETS
from delta_core.base.schema.tool_calls import Image
from delta_core.errors import DeltaError, UsageError
from delta_core.settings import AgentCommand, McpServer
from tests.agent.outside.script import PLAN, Script, running


class Host:
    """Records what the agent does, and allows it unless `refusal` is set."""

    def __init__(self):
        self.halted = False
        self.refusal = None
        self.notes, self.events, self.admitted, self.seen = [], [], [], []
        self.watched = False
        self.spoke = asyncio.Event()

    def emit(self, event):
        self.events.append(event)
        self.spoke.set()

    def take_notes(self):
        notes, self.notes = self.notes, []
        return notes

    def list_reminders(self):
        return ["NESTED"]

    async def admit(self, call_id, action):
        assert self.watched
        self.admitted.append(action)
        return self.refusal

    def record_outside_call(self, action, outcome, *, asked):
        self.seen.append((action, outcome, asked))

    @asynccontextmanager
    async def watch_turn(self, has_jobs):
        self.watched = True
        try:
            yield
        finally:
            self.watched = False

    def of(self, kind):
        return [event for event in self.events if event.type == kind]


@pytest.fixture
def host():
    return Host()


@pytest.fixture
async def start(tmp_path, host, monkeypatch):
    """Gives the script, with `.turn(...)` to take a turn of the agent that acts it out."""
    monkeypatch.setattr(connection, "TICK", 0.02)
    monkeypatch.setattr(process, "EXIT_GRACE", 0.2)
    agents = []

    def start(*turns, replies=None, mcp=None):
        script = Script(tmp_path, *turns, replies=replies)
        script.agent = OutsideAgent("fake", script.command, tmp_path, mcp or {})
        agents.append(script.agent)
        defaults = {"stage": "execute", "prompt": "Go.", "instructions": "RULES", "host": host}
        script.turn = lambda **fields: script.agent.take_turn(Turn(**defaults | fields))
        return script

    yield start
    for agent in agents:
        await agent.close()


def usage(used):
    return ["update", {"sessionUpdate": "usage_update", "used": used, "size": 1000}]


async def test_rules_are_sent_first_and_whenever_they_change_or_may_be_lost(start, host):
    script = start([usage(900)], [], [usage(100)], [])
    await script.turn(preserve="KEEP")
    host.notes = ["NOTE"]
    await script.turn(preserve="KEEP")
    await script.turn(preserve="KEEP", instructions="NEWER")
    await script.turn(preserve="KEEP", instructions="NEWER")
    found = [
        [w for w in ("RULES", "NEWER", "NESTED", "KEEP", "NOTE") if w in p] for p in script.prompts
    ]
    assert found == [["RULES", "NESTED", "KEEP"], ["NOTE"], ["NEWER"], ["NEWER", "NESTED", "KEEP"]]
    assert all(prompt.endswith("Go.") for prompt in script.prompts)


async def test_text_and_calls_are_relayed_in_order(start, host, tmp_path):
    thought = ["say", "Hm.", "agent_thought_chunk"]
    steps = [["write", "a.py", "x = 1\n"], ["run", "echo hi; exit 2", False]]
    script = start([thought, ["say", "First\nthis."], *steps, ["say", "Done."]])
    assert await script.turn() == "Done."
    kept = [event.type for event in host.events if event.type != "text_delta"]
    assert kept == ["message"] * 2 + ["tool_started", "tool_finished"] * 2 + ["message"]
    messages = [(message.text, message.thought) for message in host.of("message")]
    assert messages == [("Hm.", True), ("First\nthis.", False), ("Done.", False)]
    assert script.answers == ["allow_once"]
    [edit] = host.admitted
    assert (edit.kind, edit.paths, edit.edit.new) == ("edit", [str(tmp_path / "a.py")], "x = 1\n")
    assert [(a.command, o.exit_code, asked) for a, o, asked in host.seen] == [
        (None, None, True),
        ("echo hi; exit 2", 2, False),
    ]
    assert [(e.state, e.output) for e in host.of("tool_finished")] == [
        ("done", ""),
        ("failed", "hi\n"),
    ]
    assert len({event.call_id for event in host.of("tool_started")}) == 2


async def test_the_plan_is_returned_whole_and_its_steps_are_ticked(start, host):
    def todo(*entries):
        listed = [{"content": c, "status": s, "priority": "low"} for c, s in entries]
        return ["update", {"sessionUpdate": "plan", "entries": listed}]

    script = start(
        [["say", f"Here it is.\n{PLAN}"], ["run", "true"], ["say", "Shall I?"]],
        [
            todo(("Writing", "in_progress"), ("Checking", "pending")),
            todo(("Look", "completed"), ("Other", "pending"), ("check it", "completed")),
        ],
    )
    assert await script.turn(stage="plan") == f"Here it is.\n{PLAN}"
    assert [message.text for message in host.of("message")] == ["Here it is.", "Shall I?"]
    await script.turn(plan=PLAN)
    assert [(e.step, e.state) for e in host.of("plan_progress")] == [
        (1, "in_progress"),
        (2, "done"),
    ]


async def test_a_refusals_reason_comes_with_the_next_prompt(start, host, tmp_path):
    host.refusal = Refusal("Rule 5.1 forbids it.", "rule")
    script = start([["run", "touch x"], ["say", "I was refused."]], [], [])
    for _ in range(3):
        await script.turn()
    assert script.answers == ["reject_once"]
    assert ["touch x: Rule 5.1 forbids it." in p for p in script.prompts] == [False, True, False]
    assert [event.state for event in host.of("tool_finished")] == ["refused"]
    assert host.seen == []
    assert not (tmp_path / "x").exists()


async def test_an_agent_that_stops_dead_at_refusals_is_sent_on_three_times(start, host):
    host.refusal = Refusal("No.", "rule")
    script = start(*[[["run", "touch x"]]] * 9)
    await script.turn()
    assert ["touch x: No." in prompt for prompt in script.prompts] == [False, True, True, True]


async def test_a_message_typed_meanwhile_is_delivered_before_the_turn_ends(start, host):
    script = start([["say", "One."]], [["say", "Two."]])
    host.emit = lambda event: event.text == "One." and host.notes.append("Use tabs.")
    assert await script.turn() == "Two."
    assert script.prompts[1].startswith("Use tabs.")


async def test_standing_permission_is_never_given(start, host):
    script = start(
        [["allowed", [{"optionId": "ever", "name": "Ever", "kind": "allow_always"}]]], []
    )
    await script.turn()
    assert (script.answers, host.admitted) == (["cancelled"], [])


@pytest.mark.parametrize(
    ("option", "arguments"),
    [("allow_permissions_turn", {}), ("allow_once", {"turnId": "t", "permissions": {}})],
)
async def test_access_for_the_whole_turn_is_never_given(option, arguments, start, host):
    call = {"sessionUpdate": "tool_call", "toolCallId": "c", "title": "Net", "rawInput": arguments}
    options = [
        {"optionId": option, "name": "Allow Once", "kind": "allow_once"},
        {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
    ]
    script = start([["update", call], ["allowed", options]], [])
    await script.turn()
    assert (script.answers, host.admitted) == (["reject"], [])
    assert "approval of each command" in script.prompts[1]


@pytest.mark.parametrize("preset", [True, False])
async def test_the_claude_preset_alone_is_not_given_deltas_key(preset, host, tmp_path, monkeypatch):
    script = Script(tmp_path, [["run", "env >seen", False]])
    program = tmp_path / "claude-agent-acp"
    program.write_text(f"#!/bin/sh\nexec {script.command_line}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-metered-key")
    monkeypatch.setenv("ANTHROPIC_MODEL", "opus")
    command = PRESETS["claude"] if preset else AgentCommand(command=program.name)
    agent = OutsideAgent("claude", command, tmp_path, {})
    try:
        await agent.take_turn(Turn(stage="execute", prompt="Go.", instructions="", host=host))
    finally:
        await agent.close()
    seen = (tmp_path / "seen").read_text()
    assert ("a-metered-key" in seen, "ANTHROPIC_BASE_URL" in seen) == (not preset, not preset)
    assert "ANTHROPIC_MODEL=opus" in seen and "DELTA_INNER_AGENT=1" in seen
    assert any("--agent-command" in notice.text for notice in host.of("notice")) == preset


async def test_a_call_that_runs_in_spite_of_a_refusal_is_recorded(start, host):
    host.refusal = Refusal("No.", "rule")
    done = {"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "completed"}
    await start([["run", "true"], ["update", done], ["say", "Ha."]]).turn()
    assert [(action.command, asked) for action, _, asked in host.seen] == [("true", False)]


async def test_a_halt_cancels_the_turn_and_keeps_the_agent(start, host):
    async def admit(call_id, action):
        host.halted = True
        return Refusal("Plan first.", "rule")

    host.admit = admit
    script = start([["write", "a.py", ""], ["wait"]], [["say", "Back."]])
    await script.turn()
    host.halted = False
    assert await script.turn() == "Back."
    assert (len(script.sent("session/cancel")), len(script.sent("initialize"))) == (1, 1)
    assert "RULES" in script.prompts[1]


async def test_an_interrupt_withdraws_the_open_question(start, host):
    asked = asyncio.Event()
    host.admit = lambda call_id, action: asked.set() or asyncio.Event().wait()
    script = start([["run", "true"]])
    turn = asyncio.create_task(script.turn())
    await asked.wait()
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn
    assert script.answers == ["cancelled"]
    assert [event.state for event in host.of("tool_finished")] == ["interrupted"]
    assert host.seen == []


async def test_an_agent_that_ignores_an_interrupt_is_ended_with_its_jobs(start, host, monkeypatch):
    monkeypatch.setattr(connection, "CANCEL_GRACE", 0.05)
    script = start([["spawn"], ["say", "Busy"], ["wait", False]])
    turn = asyncio.create_task(script.turn())
    await host.spoke.wait()
    turn.cancel()
    await asyncio.wait([turn])
    assert [running(pid) for pid in script.pids] == [False, False]


async def test_closing_leaves_no_process(start):
    script = start([["spawn"]])
    await script.turn()
    assert [running(pid) for pid in script.pids] == [True, True]
    await script.agent.close()
    assert [running(pid) for pid in script.pids] == [False, False]


async def test_an_error_of_the_hosts_ends_the_turn(start, host):
    async def admit(call_id, action):
        raise DeltaError("Over budget.")

    host.admit = admit
    script = start([["run", "true"]])
    with pytest.raises(DeltaError, match="Over budget"):
        await script.turn()
    assert script.answers == ["cancelled"]


async def test_a_crash_shows_stderr_without_keys_and_the_next_turn_restarts(start, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "not-a-real-key-123")
    script = start([["crash", "x" * 100_000 + "\nbad not-a-real-key-123"]], [["say", "Back."]])
    with pytest.raises(DeltaError) as raised:
        await script.turn()
    assert raised.value.cause == "The agent fake ended unexpectedly (exit code 3)."
    assert str(raised.value).endswith("x\nbad [VENDOR_API_KEY]")
    assert len(str(raised.value)) < 2500
    assert await script.turn(preserve="KEEP") == "Back."
    assert "RULES" in script.prompts[1] and "KEEP" in script.prompts[1]


async def test_silence_ends_it_but_not_while_the_user_is_asked(start, host, monkeypatch):
    async def slow_user(call_id, action):
        monkeypatch.setattr(connection, "SILENCE_LIMIT", 0.01)
        monkeypatch.setattr(connection, "TOOL_LIMIT", 0.01)
        await asyncio.sleep(0.1)
        monkeypatch.setattr(connection, "TOOL_LIMIT", 60)

    host.admit = slow_user
    script = start([["run", "sleep 0.1"], ["wait"]])
    with pytest.raises(DeltaError, match=r"said nothing for 0\.01 seconds"):
        await script.turn()
    assert [event.state for event in host.of("tool_finished")] == ["done"]


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ({"session/new": {"error": {"code": -32000, "message": "Who?"}}}, "wants a login: Who"),
        ({"session/prompt": {"error": {"code": 1, "message": "No credit"}}}, "error: No credit"),
        ({"session/new": {"result": {}}}, "isn't valid ACP"),
        ({"initialize": {"result": {"protocolVersion": 7}}}, "speaks ACP 7"),
    ],
)
async def test_faults_are_named(start, replies, message):
    with pytest.raises(DeltaError, match=message):
        await start([], replies=replies).turn()


async def test_the_limit_can_be_set_and_covers_start_up(start, monkeypatch):
    script = start(replies={"initialize": None})
    monkeypatch.setenv("DELTA_AGENT_TIMEOUT", "0.1")
    with pytest.raises(DeltaError, match=r"said nothing for 0\.1 seconds"):
        await script.turn()
    monkeypatch.setenv("DELTA_AGENT_TIMEOUT", "soon")
    with pytest.raises(UsageError, match="number of seconds"):
        await script.turn()


@pytest.mark.parametrize(
    ("command", "message"),
    [(PRESETS["opencode"], "npm install -g opencode-ai"), (AgentCommand(command="/"), "be run")],
)
async def test_a_missing_program_is_named(command, message, host, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    turn = Turn(stage="answer", prompt="", instructions="", host=host)
    with pytest.raises(DeltaError, match=message):
        await OutsideAgent("it", command, tmp_path, {}).take_turn(turn)


async def test_it_gets_the_servers_and_images_it_can_take_and_is_set_to_ask(start, host):
    can = {"promptCapabilities": {"image": True}, "mcpCapabilities": {"http": True}}
    modes = {"currentModeId": "yolo", "availableModes": [{"id": "default", "name": "Ask"}]}
    replies = {
        "initialize": {"result": {"protocolVersion": 1, "agentCapabilities": can}},
        "session/new": {"result": {"sessionId": "s", "modes": modes}},
    }
    mcp = {
        "local": McpServer(command="/bin/tool", env={"A": "${UNSET:-1}"}),
        "keyless": McpServer(command="/bin/tool", env={"A": "${UNSET}"}),
        "web": McpServer(url="http://127.0.0.1:9/mcp"),
        "old": McpServer(url="http://127.0.0.1:9/sse", type="sse"),
    }
    script = start([], replies=replies, mcp=mcp)
    await script.turn(images=[Image("image/png", "AAAA")])
    local, web = script.sent("session/new")[0]["mcpServers"]
    assert (local["env"], web["type"]) == ([{"name": "A", "value": "1"}], "http")
    unset, unsupported = (notice.text for notice in host.of("notice"))
    assert "UNSET is not set" in unset and "server old" in unsupported
    assert script.sent("session/prompt")[0]["prompt"][1]["data"] == "AAAA"
    assert script.sent("session/set_mode")[0]["modeId"] == "default"

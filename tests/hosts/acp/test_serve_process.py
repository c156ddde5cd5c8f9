"""The real command. Starting it takes seconds, so one process goes through many requests."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import acp

from tests.agent.outside.script import running
from tests.hosts.acp.client import CLEAN, NOISY, Client, agreeable, question, write
from tests.support.replies import call, data, hang, say, verdicts
from tests.support.user import rejection

# Every new session makes noise on stdout, as a careless library or child process would.
NOISY_DELTA = """
import os, subprocess, sys
from delta_tui.cli.main import main

def noise(event, arguments):
    if event == "open" and str(arguments[0]).endswith("AGENTS.md"):
        print("a log line")
        os.write(1, b"no newline")
        subprocess.run("echo a child; cat", shell=True)

sys.addaudithook(noise)
sys.exit(main(["serve"]))
"""


@asynccontextmanager
async def serving(log):
    """Gives a client. On leaving, checks the exit and that each line of stdout was JSON-RPC."""
    pipe, lines, reader = subprocess.PIPE, [], asyncio.StreamReader()
    with log.open("ab") as stderr:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", NOISY_DELTA, stdin=pipe, stdout=pipe, stderr=stderr
        )

    async def tap():
        async for line in process.stdout:
            lines.append(line)
            reader.feed_data(line)
        reader.feed_eof()

    tapping, client = asyncio.create_task(tap()), Client()
    try:
        async with acp.connect_to_agent(client, process.stdin, reader) as agent:
            await agent.initialize(acp.PROTOCOL_VERSION)
            yield client
    finally:
        process.stdin.close()
        await asyncio.wait_for(asyncio.gather(process.wait(), tapping), 60)
    assert process.returncode == 0
    assert {json.loads(line)["jsonrpc"] for line in lines} == {"2.0"}


async def approval_after_a_rejection(api, client, session, repo):
    api.on("execute", write(NOISY), say("Wrote it."), write(CLEAN))
    api.on("work-review", *rejection({"1.1": 2}))
    assert await client.send(session, "Add bye()") == "end_turn"
    assert repo.read("bye.py") == CLEAN
    assert "| 1 Style | 3.5" in client.text()
    assert "Follow rule 1.1." in client.text()
    assert client.text().strip().splitlines()[-1].startswith("**Approved")


async def refusal(api, client, session, repo):
    api.on("execute", write(path="no.py"))
    client.answers = ["reject"]
    await client.send(session, "Add no.py")
    assert not repo.has("no.py")
    assert client.of("tool_call_update")[-1].status == "failed"
    assert "**Approved" not in client.text()


async def cancel(api, client, session, repo):
    question(api, hang("So far"))
    turn = asyncio.create_task(client.send(session, "Explain it"))
    await client.until(lambda: "So far" in client.text())
    await client.agent.cancel(session)
    assert await turn == "cancelled"


async def escalation(api, client, session, repo):
    api.on("plan-review", *[verdicts({"2.1": 1})] * 10)
    api.on("infer", data({"sufficient": False, "questions": ["Which greeting?", "Where?"]}))
    assert await client.send(session, "Change it") == "end_turn"
    assert "1. Which greeting?\n2. Where?" in client.text()
    api.on("execute", write(path="hi.py"))
    await client.send(session, "Hi, in hi.py")
    assert "Which greeting?" in api.seen("plan")[-1].text
    assert "Hi, in hi.py" in api.seen("plan")[-1].last
    assert "**Approved" in client.text()


async def test_one_server_through_a_working_day(api, repo, tmp_path):
    agreeable(api)
    log, pid = tmp_path / "stderr", tmp_path / "pid"
    async with serving(log) as client:
        session = await client.new(repo)
        for scenario in (approval_after_a_rejection, refusal, cancel, escalation):
            await scenario(api, client, session, repo)

        await client.agent.close_session(session)
        client.updates.clear()
        await client.agent.load_session(str(repo.path), session)
        asked = [update.content.text for update in client.of("user_message_chunk")]
        assert asked == ["Add bye()", "Add no.py", "Explain it", "Change it", "Hi, in hi.py"]
        assert "Follow rule 1.1." in client.text()
        assert len(client.of("tool_call")) == 4

        # The input closes in the middle of a command.
        command = f"sleep 100 & echo $! > {pid}; echo begun; wait"
        api.on("execute", call("session_exec", command=command))
        turn = asyncio.create_task(client.send(session, "Wait"))
        await client.until(
            lambda: "begun" in str(client.of("tool_call_update")[-1:]) and pid.exists()
        )
        assert running(pid.read_text().strip())
        turn.cancel()
    assert not running(pid.read_text().strip())
    assert "a log line\nno newlinea child\n" in log.read_text()
    assert "Traceback" not in log.read_text()


def test_files_as_streams_and_lines_that_are_not_requests(tmp_path):
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 9}}
    unknown = {"jsonrpc": "2.0", "id": 2, "method": "no/such"}
    source, sink = tmp_path / "in", tmp_path / "out"
    source.write_text(f"not json\n\n[]\n{json.dumps(hello)}\r\n{json.dumps(unknown)}")
    with source.open() as stdin, sink.open("w") as stdout:
        command = [sys.executable, "-m", "delta_tui", "serve"]
        subprocess.run(command, stdin=stdin, stdout=stdout, timeout=60, check=True)
    replies = [json.loads(line) for line in sink.read_text().splitlines()]
    assert [reply["error"]["code"] for reply in replies if "error" in reply] == [
        -32700,
        -32600,
        -32601,
    ]
    assert [reply["result"]["protocolVersion"] for reply in replies if "result" in reply] == [1]

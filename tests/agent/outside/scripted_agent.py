"""An ACP agent that acts out a script. It speaks the wire format itself, so it starts at once.

Usage: scripted_agent.py FOLDER. `script.json` there holds `turns`, a list of steps for each prompt,
and may override the replies to `initialize` and `session/new`. What it receives goes to `heard`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(sys.argv[1])
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    line = sys.stdin.readline()
    if not line:
        sys.exit()
    with open(FOLDER / "heard", "a") as heard:
        heard.write(line)
    return json.loads(line)


def update(kind, /, **fields):
    send(
        method="session/update",
        params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}},
    )


def say(text, kind="agent_message_chunk"):
    for piece in text.splitlines(keepends=True):
        update(kind, content={"type": "text", "text": piece})


def allowed(options=OPTIONS):
    params = {"sessionId": "s", "toolCall": {"toolCallId": "c"}, "options": options}
    send(id="ask", method="session/request_permission", params=params)
    while (message := receive()).get("id") != "ask":
        pass
    return message["result"]["outcome"].get("optionId", "").startswith("allow")


def write(path, text, ask=True):
    diff = {"type": "diff", "path": os.path.abspath(path), "newText": text}
    update("tool_call", toolCallId="c", title=f"Write {path}", kind="edit", content=[diff])
    if go := not ask or allowed():
        Path(path).write_text(text)
    update("tool_call_update", toolCallId="c", status="completed" if go else "failed")


def run(command, ask=True):
    update("tool_call", toolCallId="c", title="Run", kind="execute", rawInput={"command": command})
    if ask and not allowed():
        return update("tool_call_update", toolCallId="c", status="failed")
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    output = {"output": done.stdout, "exit_code": done.returncode}
    return update("tool_call_update", toolCallId="c", status="completed", rawOutput=output)


def save(path, text):
    """Writes a file with no report, as the user might during the turn."""
    Path(path).write_text(text)


def spawn():
    """Leaves a job in a session of its own, and notes both process ids."""
    job = subprocess.Popen(["sleep", "100"], start_new_session=True)
    (FOLDER / "pids").write_text(f"{os.getpid()} {job.pid}")


def wait(obey=True):
    while receive().get("method") != "session/cancel" or not obey:
        pass


def crash(words):
    print(words, file=sys.stderr, flush=True)
    os._exit(3)


STEPS = {step.__name__: step for step in (say, write, save, run, spawn, wait, crash, allowed)}
STEPS["update"] = lambda fields: update(fields.pop("sessionUpdate"), **fields)
REPLIES = {
    "initialize": {"result": {"protocolVersion": 1}},
    "session/new": {"result": {"sessionId": "s"}},
    "session/set_mode": {"result": {}},
    "session/prompt": {"result": {"stopReason": "end_turn"}},
}

while True:
    request = receive()
    script = json.loads((FOLDER / "script.json").read_text())
    method = request.get("method")
    if method == "session/prompt":
        steps = script["turns"].pop(0)
        (FOLDER / "script.json").write_text(json.dumps(script))
        for name, *arguments in steps:
            STEPS[name](*arguments)
    if method in REPLIES and (reply := script.get(method, REPLIES[method])):
        send(id=request["id"], **reply)

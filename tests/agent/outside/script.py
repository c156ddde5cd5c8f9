"""Sets up the scripted agent, and reads what it was sent."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from delta_core.settings import AgentCommand

PLAN = "```yaml\ngoal: Add a farewell\nsteps:\n  - title: Write it\n  - title: Check it\n```"


class Script:
    def __init__(self, folder, *turns, replies=None):
        self.folder = folder / "script"
        self.folder.mkdir()
        (self.folder / "script.json").write_text(json.dumps({"turns": turns, **(replies or {})}))
        program = Path(__file__).with_name("scripted_agent.py")
        arguments = ["-S", str(program), str(self.folder)]
        self.command = AgentCommand(command=sys.executable, args=arguments)
        self.command_line = shlex.join([sys.executable, *arguments])

    @property
    def heard(self):
        return [json.loads(line) for line in (self.folder / "heard").read_text().splitlines()]

    def sent(self, method):
        return [message["params"] for message in self.heard if message.get("method") == method]

    @property
    def prompts(self):
        return [params["prompt"][0]["text"] for params in self.sent("session/prompt")]

    @property
    def answers(self):
        outcomes = [m["result"]["outcome"] for m in self.heard if m.get("id") == "ask"]
        return [outcome.get("optionId", outcome["outcome"]) for outcome in outcomes]

    @property
    def pids(self):
        return (self.folder / "pids").read_text().split()


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")

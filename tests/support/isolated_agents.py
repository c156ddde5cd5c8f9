"""Runs the real Claude Code and Copilot CLI against a scripted model, cut off from the network.

docs/contributing.md has the command that installs them. A copy on PATH is never used, since it
may be somebody's own, with a login.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.api import KEY, FakeApi
from tests.support.replies import Answer, Failure, call
from tests.support.seen import count_tokens
from tests.support.user import readiness

# It is read on import, because each test starts with a clean environment.
INSTALLED_IN = os.environ.get("DELTA_TEST_AGENTS")
SUBTASK = "Write the total for me."
"""A subagent's prompt must hold this."""
_BWRAP = "--unshare-net --unshare-pid --die-with-parent --dev-bind / / --proc /proc"
_KEPT_VARIABLES = ("HOME", "DELTA_HOME", "GIT_CONFIG_NOSYSTEM")
# This runs inside the namespace. It hands a listening socket out to the test, which then serves
# the model there, and becomes the agent.
_LAUNCHER = """
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as test:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    socket.send_fds(test, [b"!"], [listener.fileno()])
os.execvp(sys.argv[3], sys.argv[3:])
"""


@dataclass(frozen=True)
class WholeReply(Failure):
    """A reply that is not streamed. The server sends it as it does a failure: as one JSON body."""

    answer: Answer | None = None

    @property
    def body(self):
        return {
            "id": "msg_whole",
            "type": "message",
            "role": "assistant",
            "model": self.message,
            "content": [{"type": "text", "text": self.answer.text}],
            "stop_reason": self.answer.stop_reason,
            "usage": {"input_tokens": 1, "output_tokens": count_tokens(self.answer.text)},
        }


class AgentAndReviewerApi(FakeApi):
    """One server for the working agent, for Delta, and for reviews through the agent's program.

    The agent gets the replies in `script`, in order, and its subagent those in `subagent_script`.
    `review` answers every review.
    """

    def __init__(self, review):
        super().__init__()
        self.script, self.subagent_script = deque(), deque()
        self.review = review
        self.always("work-review", self._route)
        self.always("", self._route)
        self.always("readiness", readiness("ready"))

    @property
    def reviews(self):
        return [seen for seen in self.seen() if seen.rule_ids]

    @property
    def agent_requests(self):
        return [seen for seen in self.seen() if seen.body.get("tools")]

    def serve_on(self, listener):
        """Answers a socket's connections too, until it is shut down."""
        with suppress(OSError):
            while True:
                self._server.process_request(*listener.accept())

    def answer(self, headers, payload, path="/v1/messages"):
        seen, reply = super().answer(headers, payload, path)
        if isinstance(reply, Answer) and not seen.body.get("stream"):
            reply = WholeReply(200, seen.body["model"], answer=reply)
        return seen, reply

    def _route(self, seen):
        if seen.rule_ids:
            return self.review
        # A request without tools asks why the agent has stopped, or for the session's title.
        if not seen.body.get("tools"):
            return readiness("ready")
        is_subagent = SUBTASK in str(seen.body["messages"][0])
        return (self.subagent_script if is_subagent else self.script).popleft()

    def _refusal(self, seen):
        # Only Delta's own requests name a stage, and only they must keep to its rules.
        return super()._refusal(seen) if seen.stage else None


class IsolatedAgent:
    """An agent in a repository. `variables` are added to its otherwise empty environment."""

    name: str

    def __init__(self, repo, api, programs):
        """`programs` is a folder with `delta-agent`. Skips the test if the agent can't be run."""
        installed = Path(INSTALLED_IN or "", "node_modules/.bin").absolute()
        if not (INSTALLED_IN and (installed / self.name).exists()):
            pytest.skip(f"DELTA_TEST_AGENTS has no {self.name}: see docs/contributing.md")
        needed = {name: shutil.which(name) for name in ("bwrap", "node", "git")}
        if missing := [name for name, path in needed.items() if not path]:
            pytest.skip(f"{missing[0]} is not on PATH")
        if subprocess.run(["bwrap", *_BWRAP.split(), "true"], capture_output=True).returncode:
            pytest.skip("bwrap cannot make a network namespace here")
        folders = [programs, installed, *(Path(path).parent for path in needed.values()), "/bin"]
        self.repo, self.api, self.programs, self.installed = repo, api, programs, installed
        self.variables = {name: os.environ[name] for name in _KEPT_VARIABLES}
        self.variables["PATH"] = os.pathsep.join(map(str, folders))
        self.variables["TMPDIR"] = str(repo.path.parent)
        self.variables["ANTHROPIC_BASE_URL"] = api.url
        self.log_in()

    def ask(self, text, *replies):
        """Runs the agent on a prompt, with these replies of its model. Returns what it printed."""
        self.api.script.extend(replies)
        ours, theirs = socket.socketpair()
        port = self.api.url.rpartition(":")[2]
        command = ["bwrap", *_BWRAP.split(), "env", "-i"]
        command += [f"{name}={value}" for name, value in self.variables.items()]
        command += [sys.executable, "-c", _LAUNCHER, str(theirs.fileno()), port]
        with theirs:
            agent = subprocess.Popen(
                [*command, *self.make_command(text)],
                cwd=self.repo.path,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                text=True,
            )
        with ours, socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]) as listener:
            threading.Thread(target=self.api.serve_on, args=(listener,), daemon=True).start()
            try:
                printed = agent.communicate(timeout=300)[0]
            finally:
                agent.kill()
                listener.shutdown(socket.SHUT_RDWR)
        assert agent.returncode == 0 and not self.api.script, printed
        return printed

    def give_delta_a_key(self):
        self.variables["DELTA_API_KEY"] = KEY


class ClaudeCode(IsolatedAgent):
    name = "claude"

    def log_in(self):
        """Gives it a dummy login, as on a subscription."""
        self.variables["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy-login-of-claude-code"
        self.variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"

    def make_command(self, text):
        output = ["--output-format", "stream-json", "--verbose"]
        allowed = "Bash,Write,mcp__github"
        permissions = ["--permission-mode", "acceptEdits", "--allowedTools", allowed]
        return ["claude", "-p", text, *output, *permissions]

    def create(self, name, text):
        return call("Write", file_path=str(self.repo.path / name), content=text)

    def edit(self, name, old, new):
        return call("Edit", file_path=str(self.repo.path / name), old_string=old, new_string=new)

    def run(self, command):
        return call("Bash", command=command)

    def delegate(self, text, background):
        return call("Agent", description="Help", prompt=text, run_in_background=background)


class CopilotCli(IsolatedAgent):
    name = "copilot"

    def log_in(self):
        """A stored provider stands in for a login. One in variables would not reach its hooks."""
        provider = {"name": "local", "type": "anthropic", "baseUrl": self.api.url}
        model = {"id": "claude-sonnet-4-6", "provider": "local"}
        folder = Path(self.variables["HOME"], ".copilot")
        folder.mkdir(exist_ok=True)
        stored = {"providers": [provider], "models": [model]}
        (folder / "providers.json").write_text(json.dumps(stored))
        (folder / "settings.json").write_text(json.dumps({"model": "local/claude-sonnet-4-6"}))
        self.variables["COPILOT_OFFLINE"] = "true"

    def make_command(self, text):
        return ["copilot", "-p", text, "--allow-all-tools", "--trust-folder"]

    def create(self, name, text):
        return call("create", path=str(self.repo.path / name), file_text=text)

    def edit(self, name, old, new):
        return call("edit", path=str(self.repo.path / name), old_str=old, new_str=new)

    def run(self, command):
        return call("bash", command=command, description="Run a command")

    def delegate(self, text, background):
        kind = {"agent_type": "general-purpose", "mode": "background" if background else "sync"}
        return call("task", name="helper", description="Help", prompt=text, **kind)

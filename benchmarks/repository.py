"""Times every interface in a real repository: `python -m benchmarks.repository PATH`.

It works in a scratch clone, and the loopback model answers at once. Each round makes the change of
another recent commit. The repository's settings are not trusted, so none of its programs runs.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import app, driving, replies
from benchmarks.figures import HEADER, Figure
from benchmarks.hooks import HookedAgent, use_resident_process
from benchmarks.lab import DELTA, Sizes, open_lab
from benchmarks.review_tokens import FEWEST_LINES, MOST_LINES, list_commits
from benchmarks.timing import require, run, time_bare_python
from tests.support.replies import call, say, verdicts

_PLAN = '```yaml\ngoal: "The patch is applied"\nsteps:\n  - title: "Apply the patch"\n```'
_COMMANDS_ON_A_CHANGE = ("review --checks-only", "review --fresh")
_COMMANDS_AFTER_A_REQUEST = ("log", "stats", "undo -y", "clean")
_OTHER_COMMANDS = (
    "rules",
    "audit --last 5 --fresh -y",
    "adopt --last 5 --checks-only -y",
    "hooks status",
    "doctor",
    "eval --list",
    "completion bash",
)


class Trials:
    """Takes a clone through each interface, and keeps the times by what was measured."""

    def __init__(self, root: Path, api: Any) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)
        self._root = root
        self._api = api
        self._patch = root.with_name("change.patch")
        self._commit = ""
        api.always("triage", replies.EDITS)
        api.always("plan", say(_PLAN))
        api.always("readiness", replies.READY)
        api.always("plan-review", verdicts())
        api.always("work-review", verdicts())
        api.always("answer", say("OK"))

    def choose_change(self, commit: str) -> None:
        """Have the next trials make the change of this commit."""
        self._commit = commit
        run("git", "show", "--binary", f"--output={self._patch}", commit, cwd=self._root)

    def time_first_use(self) -> None:
        """Time the first command in a project, which has to store all of its files."""
        self._reset_files()
        with self._measure("The first review --checks-only in a new clone"):
            run(DELTA, "review", "--checks-only", cwd=self._root)

    def time_commands(self) -> None:
        """Time each command, in an order that gives it something to do."""
        self._reset_files()
        self._apply_patch()
        self._time_each(_COMMANDS_ON_A_CHANGE)
        request = self._script_request("a command")
        with self._measure("delta run, to Approved"):
            output = run(DELTA, "run", "-y", "-m", request, cwd=self._root)
        require("Approved" in output, output)
        self._time_each(_COMMANDS_AFTER_A_REQUEST + _OTHER_COMMANDS)

    def time_hooks(self) -> None:
        """Time the hooks of a session in which the agent makes the change."""
        self._reset_files()
        options = ("--format=", "--name-only", "-z")
        paths = run("git", "show", *options, self._commit, cwd=self._root).split("\0")
        agent = HookedAgent(self._root)
        agent.start_session()
        agent.take_turns(paths[0], self._apply_patch)
        agent.end_session()
        for kind, times in agent.times.items():
            self.times[kind] += times

    def time_acp(self) -> None:
        """Time a request from an editor."""
        request = self._script_request("an editor")
        with subprocess.Popen(
            [DELTA, "serve", "-y"], cwd=self._root, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as server:
            with self._measure("From delta serve to a new session"):
                _call_server(server, "initialize", protocolVersion=1)
                session = _call_server(server, "session/new", cwd=str(self._root), mcpServers=[])
            prompt = [{"type": "text", "text": request}]
            with self._measure("Its first prompt, to Approved"):
                _call_server(
                    server, "session/prompt", sessionId=session["sessionId"], prompt=prompt
                )

    def time_python(self) -> None:
        """Time a request through the Python API."""
        request = self._script_request("a program")
        taken = asyncio.run(driving.request(self._root, request))
        self.times["Conversation.send, to Approved, with the SDK loaded"].append(taken.seconds)

    def time_app(self) -> None:
        """Time the app's start."""
        seconds = app.time_first_frame(self._root)
        self.times["delta tui, to a frame that takes typing"].append(seconds)

    def _time_each(self, commands: tuple[str, ...]) -> None:
        for command in commands:
            with self._measure(f"delta {command}"):
                run(DELTA, *command.split(), cwd=self._root)

    def _script_request(self, sender: str) -> str:
        """Script the agent to search and apply the patch, and return a request that is new."""
        self._reset_files()
        applying = call("session_exec", command=f"git apply {self._patch}")
        self._api.on("execute", call("search", pattern="TODO"), applying, say("I applied it."))
        return f"Apply the patch from {sender}."

    def _reset_files(self) -> None:
        run("git", "reset", "-q", "--hard", f"{self._commit}^", cwd=self._root)
        run("git", "clean", "-qfd", cwd=self._root)

    def _apply_patch(self) -> None:
        run("git", "apply", str(self._patch), cwd=self._root)

    @contextmanager
    def _measure(self, name: str) -> Iterator[None]:
        reviews, began = len(self._api.seen("work-review")), time.perf_counter()
        yield
        self.times[name].append(time.perf_counter() - began)
        was_reviewed = len(self._api.seen("work-review")) > reviews
        require(was_reviewed or "Approved" not in name, f"{name}: there was no review")


def _call_server(server: subprocess.Popen[bytes], method: str, **parameters: object) -> Any:
    """Send one ACP request, and return its result."""
    assert server.stdin and server.stdout
    request = {"jsonrpc": "2.0", "id": method, "method": method, "params": parameters}
    server.stdin.write(json.dumps(request).encode() + b"\n")
    server.stdin.flush()
    for line in server.stdout:
        message = json.loads(line)
        if "id" in message:
            require("result" in message, f"{method} was answered with {message}")
            return message["result"]
    raise RuntimeError(f"The server ended before it answered {method}.")


_INTERFACES = {
    "commands": Trials.time_commands,
    "hooks": Trials.time_hooks,
    "acp": Trials.time_acp,
    "python": Trials.time_python,
    "app": Trials.time_app,
}


def measure_repository(
    repository: Path, commits: list[str], interfaces: list[str]
) -> Iterator[tuple[str, Figure]]:
    """Yield each figure with the name of its interface. There is one round for each commit."""
    with open_lab(Sizes()) as lab, lab.api() as api:
        root = lab.folder / "clone"
        run("git", "clone", "-q", "--template=", str(repository), str(root))
        trials = Trials(root, api)
        with use_resident_process(lab.folder) if "hooks" in interfaces else nullcontext():
            trials.choose_change(commits[0])
            trials.time_first_use()
            for interface in interfaces:
                python_times = []
                for commit in commits:
                    trials.choose_change(commit)
                    _INTERFACES[interface](trials)
                    python_times.append(time_bare_python())
                for name, times in trials.times.items():
                    yield interface, Figure(name, median(times), median(python_times))
                trials.times.clear()


def main() -> int:
    """Print the figures for the repository that the command line names."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.repository", description=__doc__)
    parser.add_argument("repository", type=Path, help="a repository with rules and a history")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=_INTERFACES, default=list(_INTERFACES))
    arguments = parser.parse_args()
    repository = arguments.repository.resolve()
    if not repository.is_dir():
        parser.error(f"{repository} is not a folder")
    commits = list_commits(repository)[: arguments.rounds]
    if not commits:
        parser.error(f"{repository} has no commit of {FEWEST_LINES} to {MOST_LINES} lines")
    print(f"The baseline is `python -c pass`.\n\n{HEADER}")
    for interface, figure in measure_repository(repository, commits, arguments.only):
        print(figure.format_row(interface), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""How quickly the commands and the shell get going."""

import asyncio
import json
import sys
import time
from collections.abc import Iterator
from typing import Any

from benchmarks import projects
from benchmarks.figures import Figure
from benchmarks.lab import DELTA, SESSIONS, Lab
from benchmarks.timing import medians, require, run, time_bare_python, timed
from delta_core.shell.sessions.sessions import ShellSessions
from tests.support.replies import data, say


def measure_quick_commands(lab: Lab) -> Iterator[Figure]:
    """Time `delta --version` and `delta-sessions exec` against the start of a bare Python."""
    session = json.loads(run(SESSIONS, "start", cwd=lab.folder))["session_id"]
    try:
        python, version, execute = medians(
            lab.sizes.rounds * 6,
            time_bare_python,
            timed(lambda: run(DELTA, "--version")),
            timed(lambda: run(SESSIONS, "exec", session, cwd=lab.folder, stdin="true")),
        )
    finally:
        run(SESSIONS, "end", session, cwd=lab.folder)
    yield Figure("delta --version", version, python, at_most=3.5)
    yield Figure("delta-sessions exec", execute, python, at_most=3.5)


def measure_launch(lab: Lab) -> Iterator[Figure]:
    """Time a checks-only review and the start of `delta run`, against importing the SDK."""
    root = projects.create_project(lab.folder / "project", checks=projects.CHECKS)
    projects.edit_modules(root, 10)
    arrivals = []

    def triage(_: Any) -> Any:
        arrivals.append(time.perf_counter())
        return data({"kind": "read_only"})

    def first_request() -> float:
        began = time.perf_counter()
        run(DELTA, "run", "-m", "What does this project do?", cwd=root)
        return arrivals.pop() - began

    def checks() -> None:
        report = run(DELTA, "review", "--checks-only", cwd=root)
        require("Checks passed" in report, report)

    with lab.api() as api:
        api.always("triage", triage)
        api.always("plan", say("This is sent early, and discarded."))
        api.always("answer", say("It prices orders."))
        sdk, checked, asked = medians(
            lab.sizes.rounds,
            timed(lambda: run(sys.executable, "-c", "import anthropic")),
            timed(checks),
            first_request,
        )
    yield Figure("delta review --checks-only", checked, sdk, at_most=0.3)
    yield Figure("delta run, to its first request", asked, sdk, at_most=1.1)


def measure_shell(lab: Lab) -> Iterator[Figure]:
    """Time a trivial command in a running session against starting a new bash for it."""
    sessions = ShellSessions(lab.folder, lab.folder)

    async def live() -> float:
        began = time.perf_counter()
        result = await sessions.execute("true", timeout=60)
        seconds = time.perf_counter() - began
        require(result.exit_code == 0, result.for_model())
        return seconds

    with asyncio.Runner() as loop:
        try:
            fresh, kept = medians(
                lab.sizes.rounds * 40,
                timed(lambda: run("bash", "-c", "true")),
                lambda: loop.run(live()),
            )
        finally:
            loop.run(sessions.close())
    yield Figure("A trivial command in a live session", kept, fresh, at_most=0.5)

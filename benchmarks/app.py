"""The app in a real terminal: starting, resuming, typing, memory and rest."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import projects, replies
from benchmarks.figures import Figure
from benchmarks.journals import END_MARKER, FIRST_REQUEST, Recording
from benchmarks.lab import DELTA, ROOT, Lab
from benchmarks.terminal import Terminal, terminal
from benchmarks.timing import medians, percentile

_PROMPT = "a question"
_OPENED = f"{projects.USUAL_RULES} rules"
_ZOOM, _HOME, _END = "\x0f", "\x1b[H", "\x1b[F"
_KEYS_A_SECTION = 10
"""Fewer than are typed while one section of an answer streams, so the answer outlasts them."""


def measure_start(lab: Lab) -> Iterator[Figure]:
    """Time the app to its first frame, against a bare Textual app."""
    root = projects.create_project(lab.folder / "project")
    bare, delta = medians(
        lab.sizes.rounds * 2,
        partial(_time_until_typing, _PROMPT, sys.executable, "-m", "benchmarks.bare_app"),
        partial(time_first_frame, root),
    )
    yield Figure("delta tui, to a frame that takes typing", delta, bare, at_most=1.5)


def time_first_frame(root: Path) -> float:
    """Return the seconds from `delta tui` in a project to a frame that takes typing."""
    return _time_until_typing(_PROMPT, DELTA, "tui", "-w", str(root))


def measure_resuming(lab: Lab) -> Iterator[Figure]:
    """Time resuming a long conversation, against opening a new one."""
    root, entries = projects.create_project(lab.folder / "project"), lab.sizes.entries
    conversation_id = Recording(lab, root).write_conversation(entries)
    command = (DELTA, "tui", "-w", str(root))
    fresh, resumed = medians(
        lab.sizes.rounds,
        partial(_time_until_typing, _OPENED, *command),
        partial(_time_until_typing, END_MARKER, *command, "--resume", conversation_id),
    )
    yield Figure(f"Resuming {entries:,} entries, to the end on screen", resumed, fresh, at_most=2)


def _time_until_typing(expected: str, *argv: str) -> float:
    """Return the seconds until a program has drawn `expected`, and then a typed letter."""
    began = time.perf_counter()
    with terminal(*argv, cwd=ROOT) as app:
        app.expect(expected)
        app.key()
        return time.perf_counter() - began


def measure_use(lab: Lab) -> Iterator[Figure]:
    """Measure key lag and memory under load, against an idle app."""
    root, sizes = projects.create_project(lab.folder / "project"), lab.sizes
    conversation_id = Recording(lab, root).write_conversation(sizes.entries)
    lags: dict[str, list[float]] = defaultdict(list)
    short_memory, long_memory = [], []

    def enough(typed: list[float]) -> bool:
        return len(typed) >= sizes.keys

    for _ in range(sizes.long_rounds):
        with lab.api(simulated=True) as api, _start_watched_app(lab, root) as (app, loaded):
            app.expect(_PROMPT)
            lags["while the SDK loads"] += app.type_until(lambda _: loaded.exists())
            app.pause(0.5)
            lags["idle"] += app.type_until(enough)
            replies.script_answer(api, 1 + sizes.keys // _KEYS_A_SECTION, END_MARKER)
            app.submit("How are orders priced?")
            app.expect("kind")
            lags["while a reply streams"] += app.type_until(enough)
            app.expect(END_MARKER)
            short_memory.append(app.memory())
        with _start_watched_app(lab, root, "--resume", conversation_id) as (app, loaded):
            app.expect(END_MARKER)
            _wait_for_sdk(app, loaded)
            _load_all_rows(app)
            lags["in a long conversation"] += app.type_until(enough)
            long_memory.append(app.memory())
    idle_lag = percentile(lags.pop("idle"), 0.95)
    for when, samples in lags.items():
        yield Figure(f"Key lag {when}", percentile(samples, 0.95), idle_lag, at_most=2)
    memory = median(long_memory), median(short_memory)
    yield Figure("Memory in a long conversation", *memory, "bytes", at_most=2)


def _load_all_rows(app: Terminal) -> None:
    """Go to a conversation's start and back to its end, so that every entry has its row."""
    # Each key waits for the one before, since keys that arrive together go to the same widget.
    for key, expected in ((_ZOOM, "move"), (_HOME, FIRST_REQUEST), (_END, END_MARKER)):
        app.send(key)
        app.expect(expected)
    app.send(_ZOOM)
    app.expect(_PROMPT)
    app.key()
    app.pause(0.5)


def measure_waiting(lab: Lab) -> Iterator[Figure]:
    """Measure the CPU time that the app uses while it waits for the user."""
    root, seconds = projects.create_project(lab.folder / "project"), lab.sizes.idle_seconds

    def measure_cpu(where: str) -> Figure:
        app.pause(seconds / 5)
        before = app.cpu_seconds()
        app.pause(seconds)
        used = app.cpu_seconds() - before
        return Figure(f"CPU while waiting {where}", used, seconds, at_most=0.01, percent=True)

    with lab.api() as api, _start_watched_app(lab, root) as (app, loaded):
        _wait_for_sdk(app, loaded)
        yield measure_cpu("at the prompt")
        replies.script_task(api, replies.fix_steps())
        app.submit(replies.FIX_REQUEST)
        app.expect("Allow")
        yield measure_cpu("for a permission")


@contextmanager
def _start_watched_app(lab: Lab, root: Path, *flags: str) -> Iterator[tuple[Terminal, Path]]:
    """Yield the running app, and a file that appears once it has loaded the SDK."""
    loaded = lab.folder / "loaded"
    loaded.unlink(missing_ok=True)
    program = (sys.executable, "-m", "benchmarks.watched_app", str(loaded))
    with terminal(*program, "tui", "-w", str(root), *flags, cwd=ROOT) as app:
        yield app, loaded


def _wait_for_sdk(app: Terminal, loaded: Path) -> None:
    while not loaded.exists():
        app.pause(0.1)
    app.pause(0.3)

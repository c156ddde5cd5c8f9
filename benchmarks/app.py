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


def start(lab: Lab) -> Iterator[Figure]:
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


def resume(lab: Lab) -> Iterator[Figure]:
    """Time resuming long conversations, against opening a new one."""
    root = projects.create_project(lab.folder / "project")
    app, long = (DELTA, "tui", "-w", str(root)), _record_long_conversations(lab, root)
    fresh, *resumed = medians(
        lab.sizes.rounds,
        partial(_time_until_typing, _OPENED, *app),
        *(
            partial(_time_until_typing, END_MARKER, *app, "--resume", conversation_id)
            for conversation_id in long.values()
        ),
    )
    for size, shown in zip(long, resumed, strict=True):
        yield Figure(f"Resuming {size}, to its end on screen", shown, fresh, at_most=2)


def _record_long_conversations(lab: Lab, root: Path) -> dict[str, str]:
    recording, entries = Recording(lab, root), lab.sizes.entries
    return {
        f"{entries:,} journal entries": recording.write_with_lines(entries),
        f"{entries:,} shown entries": recording.write_with_visible_entries(entries),
    }


def _time_until_typing(sight: str, *argv: str) -> float:
    began = time.perf_counter()
    with terminal(*argv, cwd=ROOT) as app:
        app.expect(sight)
        app.key()
        return time.perf_counter() - began


def use(lab: Lab) -> Iterator[Figure]:
    """Measure key lag and memory under load, against an idle app."""
    root, sizes = projects.create_project(lab.folder / "project"), lab.sizes
    long = _record_long_conversations(lab, root)
    lags: dict[str, list[float]] = defaultdict(list)
    memory: dict[str, list[int]] = defaultdict(list)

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
            memory["one request"].append(app.memory())
        for size, conversation_id in long.items():
            with _start_watched_app(lab, root, "--resume", conversation_id) as (app, loaded):
                app.expect(END_MARKER)
                _wait_for(app, loaded)
                _load_all_rows(app)
                lags[f"with {size}"] += app.type_until(enough)
                memory[size].append(app.memory())
    at_rest = percentile(lags.pop("idle"), 0.95)
    for when, samples in lags.items():
        yield Figure(f"Key to screen {when}", percentile(samples, 0.95), at_rest, at_most=2)
    usual = median(memory.pop("one request"))
    for size, held in memory.items():
        yield Figure(f"Memory with {size}", median(held), usual, "bytes", at_most=2)


def _load_all_rows(app: Terminal) -> None:
    """Go to a conversation's start and back to its end, so that every entry has its row."""
    # Each key waits for the one before, since keys that arrive together go to the same widget.
    for key, sight in ((_ZOOM, "move"), (_HOME, FIRST_REQUEST), (_END, END_MARKER)):
        app.send(key)
        app.expect(sight)
    app.send(_ZOOM)
    app.expect(_PROMPT)
    app.key()
    app.pause(0.5)


def idle(lab: Lab) -> Iterator[Figure]:
    """Measure the CPU time that the app uses while it waits for the user."""
    root, seconds = projects.create_project(lab.folder / "project"), lab.sizes.idle_seconds

    def resting(where: str) -> Figure:
        app.pause(seconds / 5)
        before = app.cpu_seconds()
        app.pause(seconds)
        used = app.cpu_seconds() - before
        return Figure(f"CPU while waiting {where}", used, seconds, at_most=0.01, percent=True)

    with lab.api() as api, _start_watched_app(lab, root) as (app, loaded):
        _wait_for(app, loaded)
        yield resting("at the prompt")
        replies.script_task(api, replies.fix_steps())
        app.submit(replies.FIX_REQUEST)
        app.expect("Allow")
        yield resting("for a permission")


@contextmanager
def _start_watched_app(lab: Lab, root: Path, *flags: str) -> Iterator[tuple[Terminal, Path]]:
    """The app, and a file that appears once it has loaded the SDK."""
    loaded = lab.folder / "loaded"
    loaded.unlink(missing_ok=True)
    program = (sys.executable, "-m", "benchmarks.watched_app", str(loaded))
    with terminal(*program, "tui", "-w", str(root), *flags, cwd=ROOT) as app:
        yield app, loaded


def _wait_for(app: Terminal, loaded: Path) -> None:
    while not loaded.exists():
        app.pause(0.1)
    app.pause(0.3)

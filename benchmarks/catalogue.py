"""Every benchmark, by the name that the command line takes."""

from collections.abc import Callable, Iterable

from benchmarks import (
    app,
    audit,
    commands,
    hooks,
    journeys,
    review_context,
    rules,
    scaling,
    simulated,
    snapshots,
    state,
)
from benchmarks.figures import Figure
from benchmarks.lab import Lab

BENCHMARKS: dict[str, Callable[[Lab], Iterable[Figure]]] = {
    "start": app.start,
    "resume": app.resume,
    "use": app.use,
    "idle": app.idle,
    "quick": commands.measure_quick_commands,
    "launch": commands.measure_launch,
    "shell": commands.measure_shell,
    "hooks": hooks.measure_hooks,
    "snapshot": snapshots.measure_snapshots,
    "context": review_context.measure_context,
    "rules": rules.measure_loading,
    "state": state.measure_state,
    "fix": simulated.fix,
    "journeys": journeys.measure_journeys,
    "cache": simulated.cache,
    "scaling": scaling.scaling,
    "audit": audit.measure_audit,
}

"""Which rules the API has in its prompt cache, going by what it was last sent."""

import time
from weakref import WeakKeyDictionary

from delta_core.model.base import Model

WARM_SECONDS = 240
"""The API keeps a prefix for five minutes after its last use."""

_last_sent: WeakKeyDictionary[Model, tuple[str, str, float]] = WeakKeyDictionary()


def note_sent(model: Model, name: str, system: str) -> None:
    _last_sent[model] = name, system, time.time()


def is_warm(model: Model, name: str, system: str) -> bool:
    """A wrong guess costs a little time or money, and nothing else."""
    last = _last_sent.get(model)
    return last is not None and last[:2] == (name, system) and time.time() - last[2] < WARM_SECONDS

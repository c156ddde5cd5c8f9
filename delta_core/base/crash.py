"""Turns an unexpected exception into a message, and keeps its traceback for a bug report."""

import time
import traceback

from delta_core import __version__
from delta_core.base.secrets import redact
from delta_core.base.storage import private_dir, state_dir, write_atomically
from delta_core.errors import DeltaError


def to_user_error(error: BaseException) -> DeltaError:
    """An error fit to show. An unexpected one has its traceback saved to a file that it names."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, DeltaError):
        return error
    cause = redact(f"Unexpected {type(error).__name__}: {error}.")
    details = redact(f"delta {__version__}\n{''.join(traceback.format_exception(error))}")
    try:
        path = private_dir(state_dir() / "crashes") / f"{time.strftime('%Y%m%d-%H%M%S')}.txt"
        write_atomically(path, details.encode(errors="replace"))
    except (OSError, DeltaError):
        return DeltaError(cause, "Please report it.")
    return DeltaError(cause, f"Please report it with {path}.")

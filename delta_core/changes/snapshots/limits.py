"""How much a workspace and a change may hold."""

from pathlib import Path

from delta_core.errors import UsageError

MAX_UNTRACKED_FILES = 100_000
MAX_UNTRACKED_BYTES = 4 * 2**30
MAX_STORED_BYTES = 100 * 2**20
MAX_CHANGED_FILES = 20_000
MAX_CHANGED_LINES = 500_000
MAX_COMMITS = 2_000
MAX_NEWLY_IGNORED_FILES = 200
MAX_IGNORED_CODE_FILES = 20
MAX_KEPT_FILES = 1_000
MAX_KEPT_IN_A_FOLDER = 500
MAX_KEPT_FILE_BYTES = 8 * 2**20
MAX_KEPT_BYTES = 32 * 2**20
MAX_LINKED_FILES = 2_000
MAX_LINKED_BYTES = 64 * 2**20
MAX_PROTECTED_FILES = 2_000
MAX_PROTECTED_BYTES = 256 * 2**20
MAX_WALKED_FOR_A_FOLDER = 50_000
MAX_WALKED_FOR_A_NAME = 2_000
LISTING_SECONDS = 30.0
SEARCH_SECONDS = 20.0


class Oversized(UsageError):
    """A change is too large to describe. It can still be undone."""


def too_many_files_error(folder: Path, limit: str) -> UsageError:
    """The error for a folder that holds more than a snapshot may."""
    return UsageError(
        f"{folder} holds too much to snapshot: the limit is {limit}.",
        "Start Delta in a project's folder, or have git ignore the generated folders.",
    )


def change_too_large_error(limit: int, unit: str) -> Oversized:
    """The error for a change that holds more than a review may."""
    return Oversized(
        f"The change is too large to review: the limit is {limit:,} {unit}.",
        "Split it up, remove or ignore generated files, or undo it.",
    )

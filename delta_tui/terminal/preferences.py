"""What the app remembers between runs. Losing it is never worth an error."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from delta_core.base.storage import project_dir, read_state, state_dir, write_state
from delta_core.errors import DeltaError

MOST_PROMPTS = 500
LONGEST_PROMPT = 20_000


class Appearance:
    """Stores how the user likes the app to look: `theme` and `panes_hidden`."""

    def __init__(self) -> None:
        # Found once, because the demo moves the state folder.
        self._path = state_dir() / "app.json"

    def read(self, name: str) -> object:
        """Return a stored choice, or None if the user has made none."""
        return _read(self._path).get(name)

    def write(self, name: str, value: object) -> None:
        """Store one choice, and keep the others."""
        with suppress(DeltaError):
            write_state(self._path, _read(self._path) | {name: value})


def load_prompts(root: Path) -> list[str]:
    """Return a project's earlier prompts, oldest first."""
    prompts = _read(project_dir(root) / "prompts.json").get("prompts")
    return [str(prompt) for prompt in prompts] if isinstance(prompts, list) else []


def save_prompt(root: Path, text: str) -> None:
    """Add a prompt to a project's history, with secrets masked. A very long one is skipped."""
    from delta_core.base.secrets import redact  # not needed for the first frame

    if len(text) <= LONGEST_PROMPT:
        with suppress(DeltaError):
            prompts = [*(old for old in load_prompts(root) if old != text), redact(text)]
            write_state(project_dir(root) / "prompts.json", {"prompts": prompts[-MOST_PROMPTS:]})


def _read(path: Path) -> dict[str, Any]:
    try:
        return read_state(path)
    except DeltaError:
        return {}

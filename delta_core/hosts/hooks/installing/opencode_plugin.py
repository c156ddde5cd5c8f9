"""The plugin that stands in for hooks in opencode."""

import json
from importlib.resources import files
from pathlib import Path

from delta_core.hosts.hooks.dialects import load_dialect
from delta_core.hosts.hooks.installing.agents import AGENTS
from delta_core.hosts.hooks.installing.edited_file import EditedFile

_HEADER = "// Written by `delta hooks install`"


class OpencodePlugin:
    """The plugin's file, which holds nothing of anyone else's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.next_step = AGENTS["opencode"].next_step
        self._file = EditedFile(path)

    def is_installed(self) -> bool:
        return self._file.content.text.startswith(_HEADER)

    def is_current(self) -> bool:
        return self._file.content.text == _make_source()

    def install(self) -> bool:
        if self._file.exists and not self.is_installed():
            raise self._file.make_refusal(
                "Delta did not write it", "Rename it, and run this again."
            )
        source = _make_source().replace("\n", self._file.content.line_end)
        return self._file.save(source)

    def remove(self) -> None:
        self._file.delete()


def _make_source() -> str:
    seconds = {hook.event: hook.timeout for hook in load_dialect("opencode").hooks}
    template = files(__package__).joinpath("opencode.js").read_text(encoding="utf-8")
    return template.replace("$timeouts", json.dumps(seconds))

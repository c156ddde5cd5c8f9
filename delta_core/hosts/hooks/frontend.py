"""Where the events of a hook go, since it has no screen."""

from contextlib import suppress
from pathlib import Path

from delta_core.base.record import as_json
from delta_core.base.secrets import redact
from delta_core.events import (
    Event,
    Notice,
    PermissionAsked,
    QuestionAsked,
    Reviewed,
    VerdictsArrived,
)


class HookFrontend:
    """Keeps warnings for the hook's answer, and verdicts for a watcher. It has nobody to ask."""

    def __init__(self, verdicts: Path) -> None:
        self.warnings: list[str] = []
        self.verdicts = verdicts

    def show(self, event: Event) -> None:
        if isinstance(event, Notice) and event.level != "info":
            self.warnings.append(event.text)
        with suppress(OSError):
            if isinstance(event, VerdictsArrived):
                with self.verdicts.open("a", encoding="ascii") as file:
                    file.write(f"{redact(as_json(event))}\n")
            elif isinstance(event, Reviewed):
                self.verdicts.unlink()

    async def permit(self, request: PermissionAsked) -> None:
        return None

    async def ask(self, question: QuestionAsked) -> None:
        return None

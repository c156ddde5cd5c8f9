"""Earlier prompts, and the place that the arrow keys have reached among them."""

from collections.abc import Iterable


class PromptHistory:
    """Steps through earlier prompts, and keeps the unsent draft meanwhile."""

    def __init__(self) -> None:
        self._prompts: list[str] = []
        self._back = 0
        self._unsent = ""

    def load(self, older: Iterable[str]) -> None:
        """Put older prompts before those already known. Of two that are equal, the later stays."""
        self._prompts = list(dict.fromkeys(reversed([*older, *self._prompts])))[::-1]
        self._back = 0

    def add(self, text: str) -> None:
        """Remember a prompt as the latest one."""
        self._prompts.append(text)
        self.load(())

    def step(self, back: int, draft: str) -> str | None:
        """Go `back` by one prompt, or forward for -1, and return it. None is past either end."""
        if not 0 <= self._back + back <= len(self._prompts):
            return None
        if not self._back:
            self._unsent = draft
        self._back += back
        return self._prompts[-self._back] if self._back else self._unsent

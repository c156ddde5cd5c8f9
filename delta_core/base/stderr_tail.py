"""Keeps the end of a child process's stderr, to show when the process fails."""

from collections.abc import Mapping

from delta_core.base.secrets import redact

KEPT_BYTES = 64_000
SHOWN_CHARACTERS = 2_000


class StderrTail:
    """The latest stderr of a process, with the model's credentials and `secrets` masked.

    It keeps far more than it shows, so that a secret at the edge of the shown part is still whole
    when it is masked.
    """

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._secrets = secrets
        self._data = b""

    def append(self, chunk: bytes) -> None:
        self._data = (self._data + chunk)[-KEPT_BYTES:]

    def text(self) -> str:
        """Return the end of the output, safe to show. It is empty if the process wrote nothing."""
        masked = redact(self._data.decode(errors="replace"), self._secrets)
        return masked.strip()[-SHOWN_CHARACTERS:]

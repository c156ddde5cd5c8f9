"""Errors that users see. Each names its cause and its remedy."""


class DeltaError(Exception):
    """Something failed while Delta was working."""

    exit_code = 4

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class UsageError(DeltaError):
    """Bad flags, settings or input."""

    exit_code = 2

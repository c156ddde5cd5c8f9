"""Whether the SDK will find credentials, answered without importing it."""

import os
from pathlib import Path

from delta_core.errors import UsageError

_FEDERATION = ("ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID")
_IDENTITY = ("ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE")


class MissingCredentials(UsageError):
    """No API key, token or profile is set up."""

    def __init__(self) -> None:
        super().__init__(
            "No API credentials were found.",
            "Set your key with `export ANTHROPIC_API_KEY=...`, or try `delta tui --demo`, which "
            "needs none.",
        )


def has_credentials() -> bool:
    return find_credential_source() is not None


def find_credential_source() -> str | None:
    """Name the source of credentials that the SDK will use, or return None if there is none.

    The name is safe to show, because it never includes the credential itself.
    """
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE"):
        if _read_variable(name):
            return name
    if all(map(_read_variable, _FEDERATION)) and any(map(_read_variable, _IDENTITY)):
        return "workload identity"
    folder = Path(
        _read_variable("ANTHROPIC_CONFIG_DIR") or os.path.expanduser("~/.config/anthropic")
    )
    if any(os.path.isfile(folder / name) for name in ("active_config", "configs/default.json")):
        return f"the profile in {folder}"
    headers = _read_variable("ANTHROPIC_CUSTOM_HEADERS").lower().splitlines()
    if any(line.split(":")[0].strip() in ("authorization", "x-api-key") for line in headers):
        return "ANTHROPIC_CUSTOM_HEADERS"
    return None


def _read_variable(name: str) -> str:
    return os.environ.get(name, "").strip()

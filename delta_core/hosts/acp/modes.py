"""Offers the permission modes to an ACP client.

ACP is replacing session modes with config options, so Delta offers the same choice in both forms.
"""

from typing import Any

from acp import schema

from delta_core.errors import UsageError
from delta_core.settings import PermissionMode

OPTION_ID = "mode"
_MODES: dict[PermissionMode, tuple[str, str]] = {
    "strict": ("Strict", "Every tool call asks"),
    "ask": ("Ask", "Edits and commands ask"),
    "edits": ("Accept edits", "Only commands ask"),
    "auto": ("Auto", "Nothing asks; deny rules and the publish gate still hold"),
}


def parse_mode(value: object) -> PermissionMode:
    """Return the mode that a client names. Raises `UsageError` if there is no such mode."""
    for mode in _MODES:
        if mode == value:
            return mode
    raise UsageError(f"There is no mode {value!r}.", f"Pick from {', '.join(_MODES)}.")


def describe_modes(current: str) -> schema.SessionModeState:
    return schema.SessionModeState(
        current_mode_id=current,
        available_modes=[
            schema.SessionMode(id=mode, name=name, description=description)
            for mode, (name, description) in _MODES.items()
        ],
    )


def describe_config_options(current: str) -> list[Any]:
    """Return all of a session's config options, of which the mode is the only one."""
    choices = [
        schema.SessionConfigSelectOption(value=mode, name=name, description=description)
        for mode, (name, description) in _MODES.items()
    ]
    return [
        schema.SessionConfigOptionSelect(
            id=OPTION_ID,
            name="Permissions",
            category="mode",
            current_value=current,
            options=choices,
        )
    ]

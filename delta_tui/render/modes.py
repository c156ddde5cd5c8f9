"""What each permission mode means, in the words that the app shows."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from delta_core.settings import PermissionMode

MODES: dict[PermissionMode, str] = {
    "strict": "Every tool call asks.",
    "ask": "Edits and commands ask.",
    "edits": "Only commands ask.",
    "auto": "Nothing asks. Deny rules and the publish gate still hold.",
}

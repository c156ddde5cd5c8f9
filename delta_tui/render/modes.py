"""What each permission mode means in the app's words, and the order of Shift+Tab."""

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


def find_next_mode(mode: PermissionMode, plan_approval: bool) -> tuple[PermissionMode, bool]:
    """Step from ask to edits to plan approval. Every other mode leads back to ask."""
    if plan_approval or mode not in ("ask", "edits"):
        return "ask", False
    return ("edits", False) if mode == "ask" else ("ask", True)

"""Opens a conversation and drives it. Front ends call nothing else to run a request."""

from typing import TYPE_CHECKING

__all__ = ["Conversation"]

if TYPE_CHECKING:
    from delta_core.conversation.conversation import Conversation
else:

    def __getattr__(name: str) -> object:
        """Import `Conversation` on first use, since it brings in the whole pipeline.

        The app needs this package's slash commands for its first frame, and the pipeline later.
        """
        if name != "Conversation":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from delta_core.conversation.conversation import Conversation

        return Conversation

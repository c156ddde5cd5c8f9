"""Opens a conversation and drives it. Front ends call nothing else to run a request."""

from delta_core.conversation.conversation import Conversation

__all__ = ["Conversation"]

"""What the built-in agent needs from the conversation that it works in."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from delta_core.events import Event
from delta_core.model.base import Message
from delta_core.settings import Options, Settings


class History(Protocol):
    """Stores the agent's messages, and tells the user what happens to them."""

    @property
    def prefix(self) -> str:
        """A digest of the model, system prompt and tools that the messages were sent with."""

    @property
    def messages(self) -> Sequence[Message]: ...

    @property
    def user_additions(self) -> Sequence[str]:
        """What the user has typed since the current request began."""

    def restart_messages(self, prefix: str, opening: Message | None) -> None:
        """Drops the messages. The new ones begin with `opening`, or empty if that is None."""

    def add_message(self, message: Message) -> None: ...

    def emit(self, event: Event) -> None: ...

    def inform(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def side_stage(self) -> AbstractContextManager[None]:
        """Wraps a stage that runs in the middle of another, and announces the other again after."""


class Configuration(Protocol):
    """The flags and settings in force. They can change between requests."""

    @property
    def options(self) -> Options: ...

    @property
    def settings(self) -> Settings: ...

"""The messages by which the controller tells the main screen what to show."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

if TYPE_CHECKING:
    from delta_core.events import Event
    from delta_tui.control.launcher import OpenConversation

Post = Callable[[Message], object]
"""Queues a message for the screen."""


@dataclass
class ConversationOpened(Message, bubble=False):
    """A conversation has replaced the one on screen."""

    opened: OpenConversation


@dataclass
class EventsArrived(Message, bubble=False):
    """The open conversation has emitted events."""

    events: Sequence[Event]


@dataclass
class NoticePosted(Message, bubble=False):
    """The app has a line of its own for the transcript, which is not stored in the journal."""

    text: str
    level: str = "info"


class ActivityChanged(Message, bubble=False):
    """Delta may have started or stopped working, or waiting for the user."""


@dataclass
class OpenFailed(Message):
    """No conversation could be opened, so the app must end."""

    error: BaseException

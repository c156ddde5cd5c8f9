"""Opens conversations as the command line asked. The pipeline is imported here, off the loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from delta_tui.control.protocol import AppConversation

if TYPE_CHECKING:
    from delta_core.conversation.slash_commands import Command
    from delta_core.frontend import Frontend
    from delta_core.model.access import NoAccess
    from delta_core.settings import Options

_LATE_MODULES = (
    "delta_core.conversation.conversation",
    "delta_core.model.opening",
    "delta_tui.render.markdown",
    "delta_tui.render.requests",
)


@dataclass(frozen=True)
class OpenConversation:
    """A conversation that has just opened, and what the app should do with it."""

    conversation: AppConversation
    no_access: NoAccess | None = None
    """What keeps its models from being used, or None if nothing does."""
    scripted: bool = False
    request: str = ""
    """A message to send at once, or a slash command to run."""
    follow_up: str = ""
    """A message to send next, if that request leaves work owed."""
    cleanup: Callable[[], None] | None = None
    """Runs after the conversation has closed."""
    preload: Callable[[], Coroutine[Any, Any, None]] | None = None
    """Imports the model's SDK while the user types their first request."""
    custom_commands: Sequence[Command] = ()


@dataclass(frozen=True)
class Launcher:
    """Opens the app's conversations with the options from the command line."""

    options: Callable[[], Options]
    request: str = ""
    demo: bool = False

    async def open_first(self, frontend: Frontend) -> OpenConversation:
        """Open the conversation that the app starts with."""
        if self.demo:
            return await self.open_demo(frontend)
        await _load_pipeline()
        return replace(await _open(self.options(), frontend), request=self.request)

    async def open_another(self, frontend: Frontend, resume: str | None = None) -> OpenConversation:
        """Open the conversation with the id `resume`, or a new one if that is None."""
        if self.demo and resume is None:
            return await self.open_demo(frontend)
        return await _open(replace(self.options(), resume=resume, continue_last=False), frontend)

    async def open_demo(self, frontend: Frontend) -> OpenConversation:
        """Open the demo in a scratch repository."""
        await _load_pipeline("delta_tui.control.demo")
        from delta_core.conversation import Conversation
        from delta_tui.control.demo import prepare_demo

        demo = await asyncio.to_thread(prepare_demo)
        options = demo.options
        if self.demo and (mode := self.options().permissions):
            options = replace(options, permissions=mode)
        try:
            conversation = await Conversation.open(options, frontend, model=demo.model)
        except BaseException:
            demo.cleanup()
            raise
        return OpenConversation(
            conversation,
            scripted=True,
            request=demo.request,
            follow_up=demo.follow_up,
            cleanup=demo.cleanup,
        )


async def _open(options: Options, frontend: Frontend) -> OpenConversation:
    from delta_core.conversation import Conversation
    from delta_core.model import access, opening

    conversation = await Conversation.open(options, frontend, abridge=True)
    opened = OpenConversation(
        conversation, custom_commands=await conversation.list_custom_commands()
    )
    models = access.list_needed_models(conversation.settings, options)
    if missing := access.find_missing_access(*models):
        return replace(opened, no_access=missing)
    return replace(opened, preload=partial(opening.preload, models))


async def _load_pipeline(*extra: str) -> None:
    """Import what the first frame did without, in a thread so that typing is not held up."""
    from delta_core.base.tasks import load

    for module in (*_LATE_MODULES, *extra):
        await load(module)

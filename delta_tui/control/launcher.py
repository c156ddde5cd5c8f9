"""Opens conversations as the command line asked. The pipeline is imported here, off the loop."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from delta_core.conversation import Conversation
    from delta_core.frontend import Frontend
    from delta_core.settings import Options


@dataclass(frozen=True)
class Opened:
    conversation: Conversation
    has_credentials: bool = True
    scripted: bool = False
    request: str = ""
    """To be sent at once."""
    cleanup: Callable[[], None] | None = None
    warm_up: Callable[[], Awaitable[None]] | None = None


@dataclass(frozen=True)
class Launcher:
    options: Callable[[], Options]
    request: str = ""
    demo: bool = False

    async def first(self, frontend: Frontend) -> Opened:
        if self.demo:
            return await self.scripted(frontend)
        await _import("delta_core.conversation")
        return replace(await _open(self.options(), frontend), request=self.request)

    async def another(self, frontend: Frontend, resume: str | None = None) -> Opened:
        if self.demo and resume is None:
            return await self.scripted(frontend)
        return await _open(replace(self.options(), resume=resume, continue_last=False), frontend)

    async def scripted(self, frontend: Frontend) -> Opened:
        await _import("delta_core.conversation", "delta_tui.control.demo")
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
        return Opened(conversation, scripted=True, request=demo.request, cleanup=demo.cleanup)


async def _open(options: Options, frontend: Frontend) -> Opened:
    from delta_core.conversation import Conversation
    from delta_core.model.anthropic.credentials import has_credentials

    conversation = await Conversation.open(options, frontend, abridge=True)
    able = has_credentials()
    return Opened(conversation, able, warm_up=_warm_up if able else None)


async def _warm_up() -> None:
    """Imports the SDK while the user types their first request."""
    await _import("delta_core.model.anthropic.endpoint")


async def _import(*modules: str) -> None:
    from delta_core.base.loading import load

    for module in (*modules, "delta_tui.render.markdown"):
        await load(module)

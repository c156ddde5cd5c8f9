"""One ACP session: a conversation, and the order in which prompts reach it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import acp

from delta_core.acp import commands
from delta_core.acp.content import read_prompt
from delta_core.acp.editor import Editor
from delta_core.base.storage import project_root
from delta_core.conversation import Conversation
from delta_core.errors import DeltaError, UsageError
from delta_core.events import Notice, Result
from delta_core.journal import history, journal
from delta_core.settings import Options, PermissionMode, config


class AcpSession:
    def __init__(self, options: Options, editor: Editor, conversation: Conversation | None) -> None:
        self.editor = editor
        self._options = options
        self._conversation = conversation
        """None until the first prompt if the project needs trust, which can't be asked earlier."""
        self._one_prompt = asyncio.Lock()
        self._cancels = 0
        self._opening: asyncio.Task[Conversation] | None = None

    @classmethod
    async def open(cls, options: Options, client: acp.Client) -> Self:
        editor, root = Editor(client), project_root(options.work_dir)
        try:
            conversation = await Conversation.open(options, editor)
        except UsageError:
            if not editor.missed_question:
                raise
            conversation = None
        editor.session_id = options.resume or (
            conversation.id if conversation else journal.new_id()
        )
        session = cls(options, editor, conversation)
        if options.resume:
            try:
                await editor.replay(
                    conversation.past
                    if conversation
                    else await asyncio.to_thread(history.events, root, options.resume)
                )
            except BaseException:
                await session.close()
                raise
        editor.post(commands.available())
        return session

    @property
    def mode(self) -> PermissionMode:
        if self._conversation:
            return self._conversation.mode
        root = project_root(self._options.work_dir)
        return config.load_settings(root, self._options).permissions.mode

    def set_mode(self, mode: PermissionMode) -> None:
        self._options = replace(self._options, permissions=mode)
        if self._conversation:
            self._conversation.set_mode(mode)

    async def prompt(self, blocks: Sequence[object]) -> bool:
        """False if it was cancelled. Prompts that overlap take turns."""
        cancels = self._cancels
        text, images = read_prompt(blocks)
        async with self._one_prompt:
            self.editor.connect()
            try:
                conversation = await self._opened() if cancels == self._cancels else None
                if conversation is None or cancels != self._cancels:
                    return False
                if commands.is_command(text):
                    outcome = await commands.run(conversation, text)
                else:
                    outcome = await conversation.send(text, images)
                if isinstance(outcome, Notice):
                    self.editor.show(outcome)
            finally:
                await self.editor.flush()
        status = outcome.status if isinstance(outcome, Result) else None
        if isinstance(outcome, Result) and status == "failed" and cancels == self._cancels:
            raise DeltaError(outcome.text or outcome.summary)
        return cancels == self._cancels and status != "cancelled"

    def cancel(self) -> None:
        self._cancels += 1
        if self._conversation:
            self._conversation.interrupt()
        elif self._opening:
            self._opening.cancel()

    async def close(self) -> None:
        self.cancel()
        async with self._one_prompt:
            self.editor.disconnect()
            if self._conversation:
                await self._conversation.close()

    async def _opened(self) -> Conversation | None:
        if self._conversation is None:
            self._opening = asyncio.create_task(
                Conversation.open(self._options, self.editor, new_id=self.editor.session_id)
            )
            try:
                await asyncio.wait([self._opening])
            finally:
                self._opening.cancel()
            if not self._opening.cancelled():
                self._conversation = self._opening.result()
        return self._conversation

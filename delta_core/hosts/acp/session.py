"""One ACP session: a conversation, and the order in which prompts reach it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Self
from urllib.parse import unquote, urlsplit

import acp
from acp import schema

from delta_core.agent.outside.mcp_servers import AnyMcpServer
from delta_core.base.schema.tool_calls import Image
from delta_core.base.storage import project_root
from delta_core.base.text import code_block, replace_surrogates
from delta_core.conversation import Conversation
from delta_core.conversation.journal import history, journal
from delta_core.conversation.slash_commands import CommandRegistry, parse_command
from delta_core.errors import DeltaError, UsageError
from delta_core.events import Notice, Result
from delta_core.hosts.acp.editor import Editor
from delta_core.model.access import list_needed_models, require_access
from delta_core.settings import McpServer, Options, PermissionMode, config

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class AcpSession:
    """Passes an editor's prompts to one conversation, as requests or slash commands."""

    def __init__(self, options: Options, editor: Editor, conversation: Conversation | None) -> None:
        self.editor = editor
        self._options = options
        self._conversation = conversation
        """None until the first prompt if the project needs trust, which can't be asked earlier."""
        self._one_prompt = asyncio.Lock()
        self._commands = CommandRegistry()
        self._offered: object = None
        self._cancels = 0
        self._opening: asyncio.Task[Conversation] | None = None

    @classmethod
    async def open(cls, options: Options, client: acp.Client) -> Self:
        """Open a session, and replay its events to the client if it is a resumed one."""
        editor, root = Editor(client), project_root(options.work_dir)
        try:
            conversation = await Conversation.open(options, editor)
        except UsageError:
            if not editor.missed_question:
                raise
            conversation = None
        new_id = conversation.id if conversation else journal.new_id()
        editor.session_id = options.resume or new_id
        session = cls(options, editor, conversation)
        if options.resume:
            try:
                if conversation:
                    await editor.replay(conversation.past)
                else:
                    await editor.replay(
                        await asyncio.to_thread(history.events, root, options.resume)
                    )
            except BaseException:
                await session.close()
                raise
        await session._offer_commands()
        return session

    @property
    def mode(self) -> PermissionMode:
        """The permission mode in force, even if the conversation has not been opened yet."""
        if self._conversation:
            return self._conversation.mode
        root = project_root(self._options.work_dir)
        return config.load_settings(root, self._options).permissions.mode

    def set_mode(self, mode: PermissionMode) -> None:
        """Change the permission mode for the rest of the session."""
        self._options = replace(self._options, permissions=mode)
        if self._conversation:
            self._conversation.set_mode(mode)

    async def prompt(self, blocks: Sequence[object]) -> bool:
        """Carry out a prompt, after any earlier one. Return False if it was cancelled."""
        cancels = self._cancels
        text, images = read_prompt(blocks)
        async with self._one_prompt:
            self.editor.connect()
            try:
                conversation = await self._open_conversation() if cancels == self._cancels else None
                if conversation is None or cancels != self._cancels:
                    return False
                parsed = parse_command(text) if text.startswith("/") else None
                # Other text that starts with a slash may be a path, so it is a request.
                if parsed and (command := self._commands.find(parsed[0])) and not command.custom:
                    outcome = await command.run(conversation, parsed[1])
                else:
                    require_access(*list_needed_models(conversation.settings, self._options))
                    outcome = await conversation.send(text, images)
                if isinstance(outcome, str):
                    self.editor.show(Notice(text=outcome))
                await self._offer_commands()
            finally:
                await self.editor.flush()
        status = outcome.status if isinstance(outcome, Result) else None
        if isinstance(outcome, Result) and status == "failed" and cancels == self._cancels:
            raise DeltaError(outcome.text or outcome.summary)
        return cancels == self._cancels and status != "cancelled"

    def cancel(self) -> None:
        """Interrupt the running prompt, and drop the prompts that wait behind it."""
        self._cancels += 1
        if self._conversation:
            self._conversation.interrupt()
        elif self._opening:
            self._opening.cancel()

    async def close(self) -> None:
        """Cancel any prompt, and close the conversation."""
        self.cancel()
        async with self._one_prompt:
            self.editor.disconnect()
            if self._conversation:
                await self._conversation.close()

    async def _offer_commands(self) -> None:
        """Tell the client the slash commands, if they are not the ones that it was last told."""
        if self._conversation:
            self._commands.set_custom(await self._conversation.list_custom_commands())
        if (update := _describe_commands(self._commands)) != self._offered:
            self._offered = update
            self.editor.post(update)

    async def _open_conversation(self) -> Conversation | None:
        """Return the conversation, opening it if need be. None if the client cancelled that."""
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


def _describe_commands(commands: CommandRegistry) -> schema.AvailableCommandsUpdate:
    """Build the session update that lists the commands."""
    offered = []
    for command in commands:
        hint = {"hint": command.usage} if command.usage else None
        fields = {"name": command.name, "description": command.help, "input": hint}
        offered.append(schema.AvailableCommand.model_validate(fields))
    return schema.AvailableCommandsUpdate(available_commands=offered)


def read_prompt(blocks: Sequence[object]) -> tuple[str, list[Image]]:
    """Return a prompt's text and images.

    A mentioned file's path stays in its sentence, and an embedded file's content follows the text.
    """
    words: list[str] = []
    files: list[str] = []
    images: list[Image] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ResourceContentBlock():
                # Only named: the agent reads it, so the permission rules apply.
                words.append(_format_uri(block.uri))
            case schema.ImageContentBlock():
                images.append(_make_image(block.mime_type, block.data))
            case schema.EmbeddedResourceContentBlock(
                resource=schema.TextResourceContents() as file
            ):
                words.append(_format_uri(file.uri))
                files.append(f"{_format_uri(file.uri)}:\n{code_block(file.text)}")
            case schema.EmbeddedResourceContentBlock(
                resource=schema.BlobResourceContents() as blob
            ):
                words.append(_format_uri(blob.uri))
                if blob.mime_type in IMAGE_TYPES:
                    images.append(Image(blob.mime_type, blob.blob))
            case _:
                raise UsageError("Delta takes no audio.", "Send text, files or images.")
    text = "\n\n".join([_join_words(words).strip(), *files]).strip()
    if not text and not images:
        raise UsageError("The prompt is empty.", "Say what you want.")
    return replace_surrogates(text or "See the attached image."), images


def _join_words(words: list[str]) -> str:
    text = ""
    for word in words:
        would_run_together = text[-1:].strip() and word[:1].strip()
        text += f" {word}" if would_run_together else word
    return text


def _format_uri(uri: str) -> str:
    if not uri.startswith("file:"):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + (f"#{parts.fragment}" if parts.fragment else "")


def _make_image(media_type: str, data: str) -> Image:
    if media_type not in IMAGE_TYPES:
        raise UsageError(f"Delta can't read {media_type}.", "Send a PNG, JPEG, GIF or WebP image.")
    return Image(media_type, data)


def convert_from_client(servers: Sequence[AnyMcpServer]) -> dict[str, McpServer]:
    """Return the client's MCP servers by name. Each must have a command or a URL."""
    found = {}
    for server in servers:
        if isinstance(server, schema.McpServerStdio) and server.command:
            env = {variable.name: variable.value for variable in server.env}
            found[server.name] = McpServer(command=server.command, args=server.args, env=env)
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer) and server.url:
            headers = {header.name: header.value for header in server.headers}
            found[server.name] = McpServer(url=server.url, headers=headers, type=server.type)
        else:
            raise UsageError(
                f"Delta can't reach the MCP server {server.name}.", "Give it a command or a URL."
            )
    return found

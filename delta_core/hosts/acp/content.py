"""Reads what an editor sends, a prompt's blocks and MCP servers, into Delta's own forms."""

from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from acp import schema

from delta_core.agent.base import Image
from delta_core.agent.outside.mcp_servers import AnyMcpServer
from delta_core.base.text import code_block, replace_surrogates
from delta_core.errors import UsageError
from delta_core.settings import McpServer

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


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
        text += (" " if text[-1:].strip() and word[:1].strip() else "") + word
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

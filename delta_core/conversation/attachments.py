"""Attaches the images that a request names with `@`."""

import os
import re
import secrets

from delta_core.agent.tools.file_access import FileAccess
from delta_core.agent.tools.read_file import is_image_name, read_file
from delta_core.base.schema.tool_calls import Image, ToolError
from delta_core.conversation.gate.gate import Gate
from delta_core.conversation.runtime import Runtime

MAX_IMAGES = 10
_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|((?:\\ |\S)+))""")


async def read_mentioned_images(runtime: Runtime, gate: Gate, text: str) -> list[Image]:
    """Reads each image as a `read_file` call, so that the permission rules apply to it.

    An image that cannot be attached costs a warning, and the request goes on without it.
    """
    log, workspace = runtime.log, runtime.workspace
    names = _list_mentioned_images(text)
    if left_out := ", ".join(names[MAX_IMAGES:]):
        log.warn(f"A request takes up to {MAX_IMAGES} images. Not attached: {left_out}.")
    access = FileAccess(workspace.work_dir, workspace.root, runtime.project.policy.denies_read)
    images: list[Image] = []

    async def attach(name: str) -> None:
        if not os.path.lexists(access.locate(name).given):
            raise ToolError("There is no such file.")
        call = await read_file(access).prepare({"path": name})
        outcome = await gate.perform(f"user_{secrets.token_hex(4)}", call)
        if outcome.failed:
            raise ToolError(outcome.refused_because or outcome.text)
        images.extend(outcome.images)

    async def attach_all() -> str:
        for name in names[:MAX_IMAGES]:
            try:
                await attach(name)
            except ToolError as error:
                log.warn(f"{name} is not attached. {error}")
        return ""

    await gate.run_turn("answer", attach_all)
    return images


def _list_mentioned_images(text: str) -> list[str]:
    """The name of each image after an `@`, once. It is in quotes, or has its spaces escaped."""
    names = []
    for quoted, bare in _MENTION.findall(text):
        name = quoted or bare.rstrip(".,;:!?)").replace("\\ ", " ")
        if is_image_name(name) and name not in names:
            names.append(name)
    return names

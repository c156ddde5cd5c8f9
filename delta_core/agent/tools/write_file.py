"""The tool that creates a file, or replaces all of its text."""

import asyncio
import re
from collections import defaultdict, deque

from pydantic import BaseModel, Field

from delta_core.agent.tools.file_access import PATH_HELP, FileAccess
from delta_core.agent.tools.textfile import NEW_FILE, encode_edit
from delta_core.agent.tools.typed import tool
from delta_core.base.editable_text import LINE_END, EditableText
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Call, Tool, ToolError
from delta_core.base.text import normalize_newlines, pluralize


class WriteFile(BaseModel):
    """The arguments of `write_file`."""

    path: str = Field(min_length=1, description=PATH_HELP)
    content: str = Field(description="The whole text of the file.")


def write_file(access: FileAccess) -> Tool:
    """Builds the `write_file` tool."""

    def describe(arguments: WriteFile) -> Call:
        if arguments.path.endswith("/"):
            raise ToolError("The path names a folder. Give the path of the file to write.")
        target = access.locate(arguments.path)
        old = access.load_to_change(target)
        if old is None and (alike := access.describe_lookalike(target)):
            raise ToolError(
                f"{target.shown} was not created. {alike} Use that name, or one that differs more."
            )
        content = arguments.content.removeprefix("\ufeff") if old and old.bom else arguments.content
        raw = _restore_line_ends(content, old) if old and LINE_END.search(old.raw) else content
        text = normalize_newlines(raw)
        lines = pluralize(text.count("\n") + (text[-1:] not in "\n"), "line")
        done = f"{'Replaced' if old else 'Created'} {target.shown} ({lines})."
        return access.prepare_write(
            "write_file", target, old, encode_edit(old or NEW_FILE, raw), text, done
        )

    async def prepare(arguments: WriteFile) -> Call:
        return await asyncio.to_thread(describe, arguments)

    return tool("write_file", prompt("agent/tool_write_file"), WriteFile, prepare)


def _restore_line_ends(content: str, old: EditableText) -> str:
    """A line that was there keeps its own ending. A new one gets the file's commonest."""
    endings: dict[str, deque[str]] = defaultdict(deque)
    parts = re.split(f"({LINE_END.pattern})", old.raw)
    for line, ending in zip(parts[::2], parts[1::2], strict=False):
        endings[line].append(ending)
    usual = old.line_end
    *lines, last = normalize_newlines(content).split("\n")
    return "".join(x + (endings[x].popleft() if endings[x] else usual) for x in lines) + last

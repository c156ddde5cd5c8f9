"""The tool that lists the files under a folder."""

import asyncio
import os
from collections import Counter
from itertools import islice

from pydantic import BaseModel, Field

from delta_core.agent.tools.file_access import PATH_HELP, FileAccess, Target
from delta_core.agent.tools.typed import tool
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool, ToolError
from delta_core.base.text import pluralize

MAX_LISTED = 500
MAX_COUNTED = 100_000


class ListFiles(BaseModel):
    """The arguments of `list_files`."""

    path: str = Field(".", description=f"The folder. {PATH_HELP}")
    glob: str | None = Field(None, description="Only such files, as in `*.py` or `src/**/test_*`.")


def list_files(access: FileAccess) -> Tool:
    """Builds the `list_files` tool."""

    async def prepare(arguments: ListFiles) -> Call:
        target = access.locate(arguments.path)

        async def run(_: OnOutput) -> Outcome:
            return Outcome(await asyncio.to_thread(_list, access, target, arguments.glob))

        title = f"List {f'{arguments.glob} in ' if arguments.glob else ''}{target.shown}"
        return Call(Action(tool="list_files", kind="search", title=title, paths=target.paths), run)

    return tool("list_files", prompt("agent/tool_list_files", limit=MAX_LISTED), ListFiles, prepare)


def _list(access: FileAccess, target: Target, glob: str | None) -> str:
    target.confirm()
    if not os.path.isdir(target.real):
        if os.path.exists(target.real):
            raise ToolError(f"{target.shown} is a file, not a folder.")
        raise ToolError(access.explain_missing(target))
    files = list(islice(access.list_visible_files(target, glob), MAX_COUNTED))
    if not files:
        notes = access.explain_empty_glob(target, glob)
        return "\n".join(["[No files. Ignored files are left out.]", *notes])
    if len(files) <= MAX_LISTED:
        return "\n".join(map(access.shorten_path, files))
    # The start of a long list would show one corner of the tree, so give the outline instead.
    start = len(str(target.real).rstrip("/")) + 1
    tops = Counter(path[: path.find("/", start) + 1] or path for path in files)
    lines = [
        f"{access.shorten_path(top).rstrip('/')}/ ({pluralize(count, 'file')})"
        if top.endswith("/")
        else access.shorten_path(top)
        for top, count in islice(tops.items(), MAX_LISTED)
    ]
    total = f"{'At least ' if len(files) == MAX_COUNTED else ''}{len(files):,} files"
    note = f"[{total}, over the limit of {MAX_LISTED}. List a subfolder, or give a glob.]"
    return "\n".join([*lines, note])

"""The tool that shows a text file, a range of its lines, or an image."""

import asyncio

from pydantic import BaseModel, Field

from delta_core.agent.tools.file_access import PATH_HELP, FileAccess, Target, load, read_bytes
from delta_core.agent.tools.typed import tool
from delta_core.base.notebooks import find_long_outputs, is_notebook, render_notebook
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool, ToolError
from delta_core.base.tasks import load as load_module
from delta_core.base.text import pluralize, replace_surrogates
from delta_core.base.text_search import MAX_LINE_CHARACTERS, Fold, number_lines

DEFAULT_LINES = 2000
MAX_CHARACTERS = 100_000
_FIND_PATH = "Use list_files to find the right path."
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class ReadFile(BaseModel):
    """The arguments of `read_file`."""

    path: str = Field(min_length=1, description=PATH_HELP)
    offset: int = Field(1, ge=0, description="The first line to show, counted from 1.")
    limit: int = Field(DEFAULT_LINES, ge=1, description="How many lines to show.")


def read_file(access: FileAccess) -> Tool:
    """Builds the `read_file` tool."""

    async def prepare(arguments: ReadFile) -> Call:
        target = access.locate(arguments.path)

        async def run(_: OnOutput) -> Outcome:
            if is_image_name(target.shown):
                await load_module("delta_core.agent.tools.images")
                return await asyncio.to_thread(_read_image, access, target)
            return Outcome(await asyncio.to_thread(_read, access, target, arguments))

        start = f" from line {arguments.offset}" if arguments.offset > 1 else ""
        title = f"Read {target.shown}{start}"
        return Call(Action(tool="read_file", kind="read", title=title, paths=target.paths), run)

    return tool("read_file", prompt("agent/tool_read_file", lines=DEFAULT_LINES), ReadFile, prepare)


def is_image_name(path: str) -> bool:
    """Whether a file's ending is that of an image which a model can be shown."""
    return path.lower().endswith(_IMAGE_ENDINGS)


def _read_image(access: FileAccess, target: Target) -> Outcome:
    from delta_core.agent.tools.images import prepare_image

    target.confirm()
    if (data := read_bytes(target.real, target.shown)) is None:
        raise ToolError(access.explain_missing(target, _FIND_PATH))
    image, size = prepare_image(data, target.shown)
    return Outcome(f"[{target.shown} is an image of {size}. It is attached.]", images=[image])


def _read(access: FileAccess, target: Target, arguments: ReadFile) -> str:
    target.confirm()
    file = load(target.real, target.shown)
    if file is None:
        access.record_read(target, None)
        raise ToolError(access.explain_missing(target, _FIND_PATH))
    access.record_read(target, file.data)
    if not file.raw:
        return f"[{target.shown} is empty.]"
    text, first = file.text, max(arguments.offset, 1)
    notebook = is_notebook(target.shown)
    # A notebook's JSON is shown so that edits can quote it, unless it is all on one long line.
    if notebook and "\n" not in text.strip() and len(text) > MAX_LINE_CHARACTERS:
        text = render_notebook(text) or text
    lines = text.removesuffix("\n").split("\n")
    if first > len(lines):
        raise ToolError(f"{target.shown} has only {pluralize(len(lines), 'line')}.")
    outputs = find_long_outputs(lines) if notebook else {}
    folds = {}
    for index, (end, what) in outputs.items():
        note = f"[Lines {index + 1} to {end + 1} hold {what}. See them with offset={index + 1}.]"
        folds[index + 1] = Fold(end + 1, note)
    shown, last = number_lines(lines, first, arguments.limit, MAX_CHARACTERS, folds)
    if last < len(lines):
        shown.append(f"[Lines {first} to {last} of {len(lines)}. Go on with offset={last + 1}.]")
    return replace_surrogates("\n".join(shown))

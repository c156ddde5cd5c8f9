"""The tools that change a file: by replacing an exact piece of it, or all of its text."""

import asyncio
import re
from bisect import bisect_left
from collections import defaultdict, deque
from difflib import get_close_matches

from pydantic import BaseModel, Field

from delta_core.agent.tools.file_access import NEW_FILE, PATH_HELP, FileAccess, encode_edit
from delta_core.agent.tools.typed import tool
from delta_core.base.editable_text import LINE_END, EditableText
from delta_core.base.lookalikes import find_lookalike
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Call, Tool, ToolError
from delta_core.base.text import normalize_newlines, pluralize, replace_surrogates

_LINES_NAMED = 10
_LINES_COMPARED = 5000


class EditFile(BaseModel):
    """The arguments of `edit_file`."""

    path: str = Field(min_length=1, description=PATH_HELP)
    old: str = Field(description="The exact text to replace, without line numbers.")
    new: str = Field(description="What to put in its place. Empty to delete it.")
    replace_all: bool = Field(False, description="Replace every occurrence, as in a rename.")


def edit_file(access: FileAccess) -> Tool:
    """Builds the `edit_file` tool."""

    def describe(arguments: EditFile) -> Call:
        target = access.locate(arguments.path)
        file = access.load_to_change(target)
        if file is None:
            raise ToolError(access.explain_missing(target, "Use write_file to create it."))
        text = file.text
        old, new = normalize_newlines(arguments.old), normalize_newlines(arguments.new)
        if old == new:
            raise ToolError("`old` and `new` are the same, so there is nothing to change.")
        if not old and text:
            raise ToolError("`old` is empty. To insert, give a nearby line and repeat it in `new`.")
        starts = _find_occurrences(text, old, target.shown, arguments.replace_all)
        raw = _splice(file, starts, old, new)
        if len(starts) > 1:
            places = pluralize(len(starts), "place")
        else:
            places = f"line {_find_line_number(text, starts[0])}"
        done = f"Edited {target.shown} at {places}."
        return access.prepare_write(
            "edit_file", target, file, encode_edit(file, raw), normalize_newlines(raw), done
        )

    async def prepare(arguments: EditFile) -> Call:
        return await asyncio.to_thread(describe, arguments)

    return tool("edit_file", prompt("agent/tool_edit_file"), EditFile, prepare)


def _find_occurrences(text: str, old: str, shown: str, every: bool) -> list[int]:
    starts = [match.start() for match in re.finditer(re.escape(old), text)]
    if not starts:
        raise ToolError(
            replace_surrogates(
                f"The `old` text was not found in {shown}. {_explain_mismatch(text, old)}"
            )
        )
    # A second occurrence may overlap the first.
    if not every and (second := text.find(old, starts[0] + 1)) >= 0:
        found = sorted({*starts, second})
        lines = ", ".join(str(_find_line_number(text, start)) for start in found[:_LINES_NAMED])
        raise ToolError(
            f"The `old` text is ambiguous: {shown} has it {len(found)} times (lines {lines}). "
            "Include more of the lines around it, or set replace_all to change every one."
        )
    return starts


def _explain_mismatch(text: str, old: str) -> str:
    if re.match(r"\s*\d+\t", old):
        return "Leave out the line number and tab that read_file puts before each line."
    if alike := find_lookalike(old, text):
        return f"The text at line {alike.line} looks the same, but has {alike.difference}."
    if old.strip() and "".join(old.split()) in "".join(text.split()):
        return "It is there with different whitespace. Copy the tabs, spaces and breaks exactly."
    lines = [line.strip()[:200] for line in text.split("\n")[:_LINES_COMPARED]]
    wanted_lines = [line.strip() for line in old.split("\n")]
    missing = next((line for line in wanted_lines if line not in text), "")
    if missing and (alike := find_lookalike(missing, text)):
        return f"Line {alike.line} looks like one of yours, but has {alike.difference}."
    if missing and (close := get_close_matches(missing[:200], lines, n=1)):
        return f"The closest is line {lines.index(close[0]) + 1}: {close[0]}"
    return "Read the file again and copy the text exactly."


def _find_line_number(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _splice(file: EditableText, starts: list[int], old: str, new: str) -> str:
    """Returns the file's raw text with `new` in place of `old` at each of `starts`.

    `starts` are positions in `file.text`, where every line end is one character.
    """
    raw, usual = file.raw, file.line_end
    crlf_positions = []
    for count, match in enumerate(re.finditer("\r\n", raw)):
        crlf_positions.append(match.start() - count)

    def find_raw_position(position: int) -> int:
        return position + bisect_left(crlf_positions, position)

    *lines, last = new.split("\n")
    parts, position = [], 0
    for start in starts:
        begin, end = find_raw_position(start), find_raw_position(start + len(old))
        # Replaced lines pass their endings on. Further ones end like their neighbour.
        endings = LINE_END.findall(raw, begin, end)
        if lines and not endings and (following := LINE_END.search(raw, end)):
            endings = [following.group()]
        endings = endings or [usual]
        endings += endings[-1:] * (len(lines) - len(endings))
        ended_lines = [line + ending for line, ending in zip(lines, endings, strict=False)]
        parts += [raw[position:begin], *ended_lines, last]
        position = end
    return "".join(parts) + raw[position:]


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
        verb = "Replaced" if old else "Created"
        done = f"{verb} {target.shown} ({lines})."
        return access.prepare_write(
            "write_file", target, old, encode_edit(old or NEW_FILE, raw), text, done
        )

    async def prepare(arguments: WriteFile) -> Call:
        return await asyncio.to_thread(describe, arguments)

    return tool("write_file", prompt("agent/tool_write_file"), WriteFile, prepare)


def _restore_line_ends(content: str, old: EditableText) -> str:
    """Gives each line of `content` the ending that it had in `old`, or else the commonest one."""
    endings: dict[str, deque[str]] = defaultdict(deque)
    parts = re.split(f"({LINE_END.pattern})", old.raw)
    for line, ending in zip(parts[::2], parts[1::2], strict=False):
        endings[line].append(ending)
    usual = old.line_end
    *lines, last = normalize_newlines(content).split("\n")
    restored = []
    for line in lines:
        ending = endings[line].popleft() if endings[line] else usual
        restored.append(line + ending)
    return "".join(restored) + last

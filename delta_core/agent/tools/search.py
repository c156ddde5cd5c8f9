"""The tool that finds lines by a regular expression."""

import asyncio
import os
import re
import threading
import time
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from delta_core.agent.tools.file_access import PATH_HELP, FileAccess, Target
from delta_core.agent.tools.textfile import load
from delta_core.agent.tools.typed import tool
from delta_core.base.lookalikes import find_lookalike
from delta_core.base.prompts import prompt
from delta_core.base.regexes import compile_search
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool, ToolError
from delta_core.base.secrets import is_secret_file
from delta_core.base.text import pluralize, replace_surrogates

if TYPE_CHECKING:
    from regex import Pattern

MAX_MATCHES = 200
MAX_LINE_CHARACTERS = 300
PATTERN_SECONDS = 5.0
SEARCH_SECONDS = 60.0
_PIECES_COMPARED = 3
# Skips classes, repeats and escapes such as \w, and captures the runs of text between them.
_PLAIN_TEXT = re.compile(r"\[(?:\\.|[^\]])*\]|\{[\d,]+\}|\\\w|((?:\\\W|[^\\.^$*+?()\[{|])+)")


class Search(BaseModel):
    """The arguments of `search`."""

    pattern: str = Field(min_length=1, max_length=5000, description="A Python regular expression.")
    path: str = Field(".", description=f"A folder or one file. {PATH_HELP}")
    glob: str | None = Field(None, description="Only such files, as in `*.py` or `*.{ts,tsx}`.")
    ignore_case: bool = False
    context: int = Field(0, ge=0, le=20, description="Lines to show before and after each match.")


def search(access: FileAccess) -> Tool:
    """Builds the `search` tool."""

    async def prepare(arguments: Search) -> Call:
        target, pattern = access.locate(arguments.path), _compile_pattern(arguments)

        async def run(_: OnOutput) -> Outcome:
            stop = threading.Event()
            try:
                found = await asyncio.to_thread(_search, access, target, pattern, arguments, stop)
            finally:
                stop.set()
            return Outcome(replace_surrogates(found))

        title = replace_surrogates(f"Search {target.shown} for {arguments.pattern}")
        return Call(Action(tool="search", kind="search", title=title, paths=target.paths), run)

    return tool("search", prompt("agent/tool_search", limit=MAX_MATCHES), Search, prepare)


def _compile_pattern(arguments: Search) -> "Pattern[str]":
    import regex

    flags = regex.MULTILINE | (regex.IGNORECASE if arguments.ignore_case else 0)
    try:
        compile_search(arguments.pattern)  # Refuses what would fill the memory while it compiles.
        return regex.compile(arguments.pattern, flags)
    except (regex.error, ValueError) as error:
        raise ToolError(
            f"The pattern is not a valid regular expression: {error}. "
            "Put a backslash before characters such as ( [ . * to match them literally."
        ) from error


def _search(
    access: FileAccess,
    target: Target,
    pattern: "Pattern[str]",
    arguments: Search,
    stop: threading.Event,
) -> str:
    target.confirm()
    if not os.path.exists(target.real):
        raise ToolError(access.explain_missing(target))
    alone = not os.path.isdir(target.real)
    deadline = time.monotonic() + SEARCH_SECONDS
    lines: list[str] = []
    notes, matches, secrets, searched = [], 0, 0, 0
    suspects: list[str] = []
    for path in [str(target.real)] if alone else access.list_visible_files(target, arguments.glob):
        if stop.is_set() or time.monotonic() > deadline:
            notes.append(f"[Stopped after {SEARCH_SECONDS:g} seconds. Search a smaller folder.]")
            break
        if not alone and is_secret_file(path):
            secrets += 1
            continue
        name = access.shorten_path(path)
        text = _read_text(path, name, alone)
        searched += 1
        if not (text.isascii() and arguments.pattern.isascii()):
            suspects.append(path)
        found = _find_matching_lines(pattern, text, MAX_MATCHES + 1 - matches)
        shown = dict(list(found.items())[: MAX_MATCHES - matches])
        lines += _format_matches(name, text, shown, arguments.context)
        if (matches := matches + len(found)) > MAX_MATCHES:
            notes.append(f"[Only the first {MAX_MATCHES} matches. Narrow the pattern or the path.]")
            break
    if not searched:
        notes += access.explain_empty_glob(target, arguments.glob)
    elif not matches:
        notes += _explain_miss(access, suspects, arguments)
    if secrets:
        notes.append(f"[Not searched: {pluralize(secrets, 'file')} that may hold secrets.]")
    return "\n".join([*(lines or ["[No matches.]"]), *notes])


def _explain_miss(access: FileAccess, paths: list[str], arguments: Search) -> list[str]:
    """Returns a note on a line that only looks like some plain text in the pattern, if one does."""
    fold = str.lower if arguments.ignore_case else str
    pieces = [re.sub(r"\\(.)", r"\1", piece) for piece in _PLAIN_TEXT.findall(arguments.pattern)]
    wanted = sorted(map(fold, filter(None, pieces)), key=len, reverse=True)[:_PIECES_COMPARED]
    deadline = time.monotonic() + PATTERN_SECONDS
    for path in takewhile(lambda _: time.monotonic() < deadline, paths):
        text = fold(_read_text(path, name := access.shorten_path(path), False))
        for piece in wanted:
            if piece not in text and (alike := find_lookalike(piece, text)):
                return [f"[{name}:{alike.line} looks like `{piece}`, but has {alike.difference}.]"]
    return []


def _read_text(path: str, shown: str, alone: bool) -> str:
    try:
        # A link could lead to a secret or out of the workspace.
        file = None if os.path.islink(path) else load(Path(path), shown)
    except ToolError:
        if alone:
            raise
        return ""
    return file.text if file else ""


def _find_matching_lines(pattern: "Pattern[str]", text: str, most: int) -> dict[int, int]:
    """The column of the first match on each line, by the line's index."""
    found: dict[int, int] = {}
    position, line, deadline = 0, 0, time.monotonic() + PATTERN_SECONDS
    while position < len(text) and len(found) < most:
        try:
            left = max(deadline - time.monotonic(), 0.001)
            match = pattern.search(text, position, concurrent=True, timeout=left)
        except (TimeoutError, MemoryError) as error:
            raise ToolError(
                f"The pattern took over {PATTERN_SECONDS:g} seconds on one file. "
                "Simplify it, and avoid nested repeats such as (a+)+."
            ) from error
        if not match or (match.start() == len(text) and text.endswith("\n")):
            break
        line += text.count("\n", position, match.start())
        found[line] = match.start() - text.rfind("\n", 0, match.start()) - 1
        position, line = text.find("\n", match.start()) + 1 or len(text), line + 1
    return found


def _format_matches(name: str, text: str, found: dict[int, int], context: int) -> Iterator[str]:
    lines = text.removesuffix("\n").split("\n") if found else []
    near = {n for line in found for n in range(max(line - context, 0), line + context + 1)}
    for index in sorted(n for n in near if n < len(lines)):
        line, mark = lines[index], ":" if index in found else "-"
        if len(line) > MAX_LINE_CHARACTERS:
            start = max(found.get(index, 0) - MAX_LINE_CHARACTERS // 3, 0)
            line = f"{'…' if start else ''}{line[start : start + MAX_LINE_CHARACTERS]}…"
        yield f"{name}{mark}{index + 1}{mark}{line}"

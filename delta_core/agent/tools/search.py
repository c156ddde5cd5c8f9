"""The tools that look through a folder: for text in its files, or for their names."""

import asyncio
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from delta_core.agent.tools.file_access import PATH_HELP, FileAccess, Target, load
from delta_core.agent.tools.typed import tool
from delta_core.base.lookalikes import find_lookalike
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool, ToolError
from delta_core.base.secrets import is_secret_file
from delta_core.base.text import pluralize, replace_surrogates
from delta_core.base.text_search import (
    PATTERN_SECONDS,
    BadPattern,
    Found,
    compile_pattern,
    search_files,
)

if TYPE_CHECKING:
    from regex import Pattern

MAX_MATCHES = 200
SEARCH_SECONDS = 60.0
_PIECES_COMPARED = 3
# Skips classes, repeats and escapes such as \w, and captures the runs of text between them.
_PLAIN_TEXT = re.compile(r"\[(?:\\.|[^\]])*\]|\{[\d,]+\}|\\\w|((?:\\\W|[^\\.^$*+?()\[{|])+)")
MAX_LISTED = 500
MAX_COUNTED = 100_000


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
        target = access.locate(arguments.path)
        with _tell_the_agent():
            pattern = compile_pattern(arguments.pattern, ignore_case=arguments.ignore_case)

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
    is_one_file = not os.path.isdir(target.real)
    searched: list[str] = []
    secrets: list[str] = []
    may_hold_lookalikes: list[str] = []

    def read_files() -> Iterator[tuple[str, str]]:
        paths: Iterable[str] = [str(target.real)]
        if not is_one_file:
            paths = access.list_visible_files(target, arguments.glob)
        for path in paths:
            if stop.is_set():
                return
            if not is_one_file and is_secret_file(path):
                secrets.append(path)
                continue
            text = _read_text(path, target.shown, must_be_text=is_one_file)
            searched.append(path)
            if not (text.isascii() and arguments.pattern.isascii()):
                may_hold_lookalikes.append(path)
            yield path, text

    with _tell_the_agent():
        found = search_files(pattern, read_files(), MAX_MATCHES, SEARCH_SECONDS)
    lines = _format_matches(access, found, arguments.context)
    notes = _explain_limits(found)
    if not searched:
        notes += access.explain_empty_glob(target, arguments.glob)
    elif not lines:
        notes += _explain_miss(access, may_hold_lookalikes, arguments)
    if secrets:
        notes.append(f"[Not searched: {pluralize(len(secrets), 'file')} that may hold secrets.]")
    return "\n".join([*(lines or ["[No matches.]"]), *notes])


def _explain_limits(found: Found) -> list[str]:
    """Returns a note on each limit that ended the search early."""
    notes = []
    if found.timed_out:
        notes.append(f"[Stopped after {SEARCH_SECONDS:g} seconds. Search a smaller folder.]")
    if found.more:
        notes.append(f"[Only the first {MAX_MATCHES} matches. Narrow the pattern or the path.]")
    return notes


def _format_matches(access: FileAccess, found: Found, context: int) -> list[str]:
    rows = []
    for file in found.files:
        name = access.shorten_path(file.name)
        for number, text in file.list_lines(context):
            mark = ":" if number in file.columns else "-"
            rows.append(f"{name}{mark}{number}{mark}{text}")
    return rows


@contextmanager
def _tell_the_agent() -> Iterator[None]:
    """Turns a fault in the pattern into the result of the call."""
    try:
        yield
    except BadPattern as error:
        raise ToolError(str(error)) from error


def _explain_miss(access: FileAccess, paths: list[str], arguments: Search) -> list[str]:
    """Returns a note on a line that only looks like some plain text in the pattern, if one does."""
    fold = str.lower if arguments.ignore_case else str
    pieces = [re.sub(r"\\(.)", r"\1", piece) for piece in _PLAIN_TEXT.findall(arguments.pattern)]
    wanted = sorted(map(fold, filter(None, pieces)), key=len, reverse=True)[:_PIECES_COMPARED]
    deadline = time.monotonic() + PATTERN_SECONDS
    for path in paths:
        if time.monotonic() >= deadline:
            break
        name = access.shorten_path(path)
        text = fold(_read_text(path, name, must_be_text=False))
        for piece in wanted:
            if piece not in text and (alike := find_lookalike(piece, text)):
                return [f"[{name}:{alike.line} looks like `{piece}`, but has {alike.difference}.]"]
    return []


def _read_text(path: str, shown: str, *, must_be_text: bool) -> str:
    """Returns a file's text. An unreadable one gives "", or with `must_be_text` a ToolError."""
    try:
        # A link could lead to a secret or out of the workspace.
        file = None if os.path.islink(path) else load(Path(path), shown)
    except ToolError:
        if must_be_text:
            raise
        return ""
    return file.text if file else ""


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

        title = f"List {target.shown}"
        if arguments.glob:
            title = f"List {arguments.glob} in {target.shown}"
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
    counts_by_entry = Counter(path[: path.find("/", start) + 1] or path for path in files)
    lines = []
    for entry, count in islice(counts_by_entry.items(), MAX_LISTED):
        name = access.shorten_path(entry)
        if entry.endswith("/"):
            name = f"{name.rstrip('/')}/ ({pluralize(count, 'file')})"
        lines.append(name)
    total = f"{len(files):,} files"
    if len(files) == MAX_COUNTED:
        total = f"At least {total}"
    note = f"[{total}, over the limit of {MAX_LISTED}. List a subfolder, or give a glob.]"
    return "\n".join([*lines, note])

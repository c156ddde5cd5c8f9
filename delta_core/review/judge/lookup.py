"""The second look's tools: bounded reads and searches of the snapshot under review."""

import posixpath
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import Field, ValidationError

from delta_core.base.record import Record
from delta_core.base.schema.changes import Snapshot
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import DeltaError
from delta_core.model.base import Block, make_result_block
from delta_core.review.evidence.quotes import Quotes
from delta_core.review.untrusted_text import fence, one_line

MAX_LINES = 400
MAX_MATCHES = 60
MAX_LINE_CHARS = 500
MAX_RESULT_CHARS = 24_000


class _Read(Record):
    """Read a file as it stands in the snapshot under review, with line numbers."""

    path: str = Field(description="From the project's root.")
    start_line: int = Field(1, ge=1, description=f"Up to {MAX_LINES} lines are shown from here.")


class _Search(Record):
    """Find the lines that match a regular expression in the snapshot under review."""

    pattern: str = Field(min_length=1)
    glob: str = Field("", description="Search only the files that match, such as tests/**.")


class _Refused(Exception):
    """The message tells the reviewer why."""


def describe_lookup_tools() -> list[dict[str, Any]]:
    return [
        {"name": name, "description": shape.__doc__, "input_schema": shape.model_json_schema()}
        for name, shape in (("read_file", _Read), ("search", _Search))
    ]


class Lookup:
    """Answers the reviewer's tool calls from a snapshot, with secrets withheld."""

    def __init__(
        self,
        workspace: Workspace,
        snapshot: Snapshot | None,
        hidden: Callable[[str], bool],
        quotes: Quotes,
        documents: Mapping[str, str],
    ) -> None:
        """Without a snapshot, one is taken when it is first needed.

        `documents` are those that the rules link to. They are read as they were pinned, so that a
        change cannot rewrite what it is judged by.
        """
        self._documents = documents
        self._workspace = workspace
        self._snapshot = snapshot
        self._hidden = hidden
        self._quotes = quotes
        self.used = False
        """Whether the reviewer has called a tool."""

    async def answer(self, call: Block) -> Block:
        """Runs one tool call. A bad one gets an error as its result."""
        self.used = True
        try:
            text, failed = await self._run(call["name"], call["input"]), False
        except ValidationError as error:
            first = error.errors()[0]
            text, failed = f"Wrong arguments. {first['loc']}: {first['msg']}", True
        except (_Refused, DeltaError) as error:
            text, failed = str(error), True
        return make_result_block(call["id"], fence("result", text), failed=failed)

    async def _run(self, name: str, arguments: object) -> str:
        self._snapshot = self._snapshot or await self._workspace.snapshot()
        if name == "read_file":
            return await self._read(self._snapshot, _Read.model_validate(arguments))
        if name == "search":
            return await self._search(self._snapshot, _Search.model_validate(arguments))
        raise _Refused("There is no such tool. Use read_file or search.")

    async def _read(self, snapshot: Snapshot, asked: _Read) -> str:
        path = posixpath.normpath(asked.path.removeprefix(f"{self._workspace.root}/"))
        if path.startswith("/") or ".." in path.split("/") or "\0" in path:
            raise _Refused("Give a path inside the project, from its root.")
        if self._hidden(path) or await self._workspace.is_secret(snapshot, path):
            raise _Refused("This file is withheld from the review.")
        pinned = self._documents.get(path)
        text = await self._read_text(snapshot, path) if pinned is None else pinned
        lines = list(map(self._workspace.secret_lines.mask, text.removesuffix("\n").split("\n")))
        rows, size, first = [], 0, asked.start_line
        for number, line in enumerate(lines[first - 1 : first - 1 + MAX_LINES], first):
            rows.append(f"{number} {_shorten(line)}")
            if (size := size + len(rows[-1])) > MAX_RESULT_CHARS:
                break
        last = first - 1 + len(rows)
        self._quotes.add("\n".join(lines[first - 1 : last]))
        rows.append(f"[Shown up to line {min(last, len(lines))} of {len(lines)}]")
        if pinned is not None:
            rows.append(
                "[A rule links to this file, so this is its text from when the rules loaded]"
            )
        return "\n".join(rows)

    async def _read_text(self, snapshot: Snapshot, path: str) -> str:
        data = await self._workspace.read(snapshot, path)
        if data is None:
            raise _Refused("The snapshot has no such file.")
        if (text := as_text(data, path)) is None:
            raise _Refused("This file is binary.")
        return text

    async def _search(self, snapshot: Snapshot, asked: _Search) -> str:
        if "\0" in asked.pattern + asked.glob:
            raise _Refused("A search cannot hold a NUL character.")
        found = await self._workspace.search(snapshot, asked.pattern, asked.glob or None)
        shown = [match for match in found if not self._hidden(match[0])]
        rows = []
        for path, number, text in shown[:MAX_MATCHES]:
            line = self._workspace.secret_lines.mask(text)
            self._quotes.add(line)
            rows.append(f"{one_line(path)}:{number}: {_shorten(line)}")
        if len(shown) > MAX_MATCHES:
            rows.append("[There are more matches. Narrow the search.]")
        return "\n".join(rows) or "No match."


def _shorten(line: str) -> str:
    return line if len(line) <= MAX_LINE_CHARS else f"{line[:MAX_LINE_CHARS]} [the line goes on]"

"""Answers the `look` of a reviewer's reply, from the snapshot under review."""

import asyncio
import posixpath
from collections.abc import Callable, Mapping, Sequence

from pydantic import ValidationError

from delta_core.base.schema.changes import ChangeSet, Snapshot
from delta_core.base.text_search import number_lines
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import DeltaError
from delta_core.review.evidence.quotes import Quotes
from delta_core.review.judge.verdicts import Look
from delta_core.review.untrusted_text import fence, one_line

LOOKUPS_PER_ROUND = 8
MAX_LINES = 400
MAX_MATCHES = 60
MAX_RESULT_CHARS = 24_000
_SHAPE = 'Write an entry as {"read": "<path>", "start": 1, "end": 80} or {"search": "<pattern>"}.'
_TITLE_CHARS = 200


class Lookup:
    """Reads and searches the project for the reviewer, with secrets withheld."""

    def __init__(
        self,
        workspace: Workspace,
        change: ChangeSet | None,
        hidden: Callable[[str], bool],
        quotes: Quotes,
        documents: Mapping[str, str],
    ) -> None:
        """Without a change, as for a plan, a snapshot is taken when it is first needed.

        Of the files outside the project, only those of the change may be read. `documents` are
        those that the rules link to. They are read as they were pinned, so that a change cannot
        rewrite what it is judged by.
        """
        self._workspace = workspace
        self._snapshot = change.after if change else None
        self._changed = set(change.paths) if change else set()
        files = change.files if change else []
        self._shown = {f.path for f in files if f.content == "text" and not f.values_masked}
        """The changed files that the diff shows, which may be read whatever their names."""
        self._hidden = hidden
        self._quotes = quotes
        self._documents = documents

    async def answer(self, entries: Sequence[object], room: int) -> str:
        """Returns the results for a prompt, in about `room` characters. A bad entry is told so."""
        allowed, results = entries[:LOOKUPS_PER_ROUND], []
        for done, entry in enumerate(allowed):
            # What a short result leaves of its share goes to the later ones.
            share = min(room // (len(allowed) - done), MAX_RESULT_CHARS)
            results.append(fence("result", await self._answer_entry(entry, share)))
            room -= len(results[-1])
        if len(entries) > len(allowed):
            results.append(f"Only the first {LOOKUPS_PER_ROUND} entries were looked up.")
        return "\n".join(results)

    async def _answer_entry(self, entry: object, room: int) -> str:
        if not isinstance(entry, dict):
            return _SHAPE
        try:
            # A model that must write every field fills the unused ones with null, "" or 0.
            look = Look.model_validate({key: value for key, value in entry.items() if value})
        except ValidationError:
            return _SHAPE
        if not (look.read or look.search):
            return _SHAPE
        self._snapshot = self._snapshot or await self._workspace.snapshot()
        if look.search:
            # With both fields, the file that is named is the one to search.
            files = look.files or look.read
            title = f"Search of {files or 'the project'} for {look.search}"
            finding = self._search(self._snapshot, look.search, files, room)
        else:
            title = f"Read of {look.read}"
            finding = self._read(self._snapshot, look, room)
        try:
            rows = await finding
        except DeltaError as error:
            rows = [str(error)]
        return "\n".join([one_line(title)[:_TITLE_CHARS], *rows])

    async def _read(self, snapshot: Snapshot, look: Look, room: int) -> list[str]:
        path = posixpath.normpath(look.read.removeprefix(f"{self._workspace.root}/"))
        is_outside = path.startswith("/") or ".." in path.split("/") or "\0" in path
        if is_outside and path not in self._changed:
            raise DeltaError("Give a path inside the project, from its root.")
        is_hidden = self._hidden(path) or await self._workspace.is_secret(snapshot, path)
        if is_hidden and path not in self._shown:
            raise DeltaError("This file is withheld from the review.")
        lines = await self._read_lines(snapshot, path)
        first = max(look.start, 1)
        if first > len(lines):
            raise DeltaError(f"The file ends at line {len(lines)}.")
        count = min(look.end - first + 1, MAX_LINES) if look.end >= first else MAX_LINES
        rows, last = number_lines(lines, first, count, max(room, 0))
        self._quotes.add("\n".join(lines[first - 1 : last]))
        rows.append(f"[Lines {first} to {last} of {len(lines)}]")
        if path in self._documents:
            rows.append("[A rule links to this file, so this is its text from before the change]")
        return rows

    async def _read_lines(self, snapshot: Snapshot, path: str) -> list[str]:
        """A file's lines, with secrets masked."""
        text = self._documents.get(path)
        if text is None:
            data = await self._workspace.read(snapshot, path)
            if data is None:
                raise DeltaError("The snapshot has no such file.")
            text = await asyncio.to_thread(as_text, data, path)
        if text is None:
            raise DeltaError("This file is binary.")
        text = await asyncio.to_thread(self._workspace.secret_lines.mask_file, path, text)
        return text.removesuffix("\n").split("\n")

    async def _search(self, snapshot: Snapshot, pattern: str, files: str, room: int) -> list[str]:
        found = await self._workspace.search(
            snapshot, pattern, files, MAX_MATCHES + 1, hides=self._hidden
        )
        rows = []
        for path, number, line in found[:MAX_MATCHES]:
            if room <= 0:
                break
            self._quotes.add(line)
            rows.append(f"{one_line(path)}:{number}: {line}")
            room -= len(rows[-1])
        if len(rows) < len(found):
            rows.append("[There are more matches. Narrow the search.]")
        return rows or ["No match."]

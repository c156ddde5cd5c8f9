"""A whole change as rows, with each finding under the line that it is about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from delta_core.schema.changes import ChangeSet, FileChange
from delta_core.schema.report import Report, RuleResult
from delta_tui.render import verdicts
from delta_tui.render.diff import hunk_rows, tally
from delta_tui.render.lines import (
    BAD,
    FAINT,
    MUTED,
    WARN,
    Lines,
    indent,
    shaded,
    spread,
    styled,
    wrap,
)
from delta_tui.render.row import Row

_UNSHOWN = {
    "binary": "A binary file.",
    "secret": "A file of secrets, so it is listed by name only.",
    "submodule": "A submodule.",
}


@dataclass(frozen=True)
class Spot:
    """What a row of the diff is about."""

    path: str | None = None
    line: int | None = None
    rule: RuleResult | None = None


def change_rows(change: ChangeSet, report: Report | None) -> Iterator[Row]:
    paths = {file.path for file in change.files}
    spots: dict[str | None, list[Spot]] = defaultdict(list)
    for rule in report.failures if report else ():
        places = dict.fromkeys((f.path, f.line) for f in rule.findings if f.path in paths)
        for path, line in places or [(None, None)]:
            spots[path].append(Spot(path, line, rule))
    yield from map(_finding, spots[None])
    for commit in change.commits:
        yield Row.of(commit.message.strip(), prefix=(f"{commit.id[:7]} ", WARN))
    yield from (Row.of((note, MUTED)) for note in change.notes)
    for file in change.files:
        yield from _file(file, spots[file.path])


def file_line(file: FileChange, findings: int, width: int) -> Lines:
    lines = [line for hunk in file.hunks for line in hunk.lines]
    marks = styled((f"✗{findings} " if findings else "", f"bold {BAD}"), tally(lines))
    return [spread(styled((f"{file.status[0].upper()} ", MUTED), file.path), marks, width)]


def _file(file: FileChange, spots: list[Spot]) -> Iterator[Row]:
    yield Row(partial(_heading, file), gap=True, text=file.path, value=Spot(file.path))
    if file.content != "text":
        yield Row.of((_UNSHOWN[file.content], MUTED))
    # A number means the new file's line, unless the file is gone.
    side = "old" if file.status == "deleted" else "new"
    shown = {getattr(line, side) for hunk in file.hunks for line in hunk.lines} - {None}
    yield from (_finding(spot) for spot in spots if spot.line not in shown)
    for number, hunk in enumerate(file.hunks):
        if number:
            yield Row.of((f"   ⋯  {hunk.heading}", FAINT))
        for line, row in zip(hunk.lines, hunk_rows(hunk.lines, file.path), strict=True):
            row.value = Spot(file.path, line.new or line.old)
            yield row
            if place := getattr(line, side):
                yield from (_finding(spot) for spot in spots if spot.line == place)


def _heading(file: FileChange, width: int) -> Lines:
    facts = [f"renamed from {file.old_path}" if file.status == "renamed" else file.status]
    if file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        facts.append(f"mode {file.old_mode} → {file.new_mode}")
    if file.uncertain:
        facts.append("may be your own edit")
    text = styled((file.path, "bold"), (f"  {', '.join(facts)}", MUTED))
    return shaded(wrap(text, width, " "), width, "$panel")


def _finding(spot: Spot) -> Row:
    return Row(partial(_finding_lines, spot), value=spot)


def _finding_lines(spot: Spot, width: int) -> Lines:
    assert spot.rule
    room = width - 7
    lines = verdicts.headline(spot.rule, room)
    lines += verdicts.explanation(spot.rule, room, places=spot.path is None)
    return indent(shaded(indent(lines, ("┃ ", BAD)), room + 2, "$surface"), " " * 5)

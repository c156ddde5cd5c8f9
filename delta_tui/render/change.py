"""A whole change as rows, with each finding under the line that it is about."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from delta_core.base.schema.changes import ChangeSet, FileChange
from delta_core.base.schema.report import Report, RuleResult
from delta_tui.render import verdicts
from delta_tui.render.diff import build_hunk_rows, draw_line_counts, join_hunks
from delta_tui.render.lines import (
    FAINT,
    MUTED,
    WARN,
    Lines,
    assemble,
    indent,
    shade,
    spread,
    wrap,
)
from delta_tui.render.row import Row

_UNSHOWN = {
    "binary": "A binary file.",
    "secret": "It may hold secrets, so it is listed by name only.",
    "generated": "A generated file.",
    "submodule": "A submodule.",
}


@dataclass(frozen=True)
class DiffLocation:
    """The file, line and failed rule that a row of the diff is about, where it has them."""

    path: str | None = None
    line: int | None = None
    rule: RuleResult | None = None


def build_change_rows(change: ChangeSet, report: Report | None) -> Iterator[Row]:
    """Yield the commits and files of a change. `report` is None if it has no review."""
    paths = {file.path for file in change.files}
    locations: dict[str | None, list[DiffLocation]] = defaultdict(list)
    for rule in [*report.failures, *report.warnings] if report else ():
        places = dict.fromkeys((f.path, f.line) for f in rule.findings if f.path in paths)
        for path, line in places or [(None, None)]:
            locations[path].append(DiffLocation(path, line, rule))
    yield from map(_build_finding_row, locations[None])
    for commit in change.commits:
        yield Row.of(commit.message.strip(), prefix=(f"{commit.id[:7]} ", WARN))
    yield from (Row.of((note, MUTED)) for note in change.notes)
    for file in change.files:
        yield from build_file_rows(file, locations[file.path])


def draw_file_summary(file: FileChange, findings: Sequence[RuleResult], width: int) -> Lines:
    """Draw a file's line in the list of files, with its counts of findings and lines."""
    lines = join_hunks(hunk.lines for hunk in file.hunks)
    counts = Counter((mark, colour) for mark, _, colour in map(verdicts.describe_score, findings))
    kinds = [(f"{mark}{count} ", f"bold {colour}") for (mark, colour), count in counts.items()]
    marks = assemble(*kinds, draw_line_counts(lines))
    return [spread(assemble((f"{file.status[0].upper()} ", MUTED), file.path), marks, width)]


def build_file_rows(file: FileChange, locations: list[DiffLocation]) -> Iterator[Row]:
    """Yield a file's heading and its diff, with a finding at each of `locations`."""
    yield Row(partial(_draw_heading, file), gap=True, text=file.path, value=DiffLocation(file.path))
    if file.content != "text":
        yield Row.of((_UNSHOWN[file.content], MUTED))
    # A number means the new file's line, unless the file is gone.
    side = "old" if file.status == "deleted" else "new"
    all_lines = join_hunks(hunk.lines for hunk in file.hunks)
    shown = {getattr(line, side) for line in all_lines} - {None}
    for location in locations:
        if location.line not in shown:
            yield _build_finding_row(location)
    for number, hunk in enumerate(file.hunks):
        if number:
            yield Row.of((f"   ⋯  {hunk.heading}", FAINT))
        for line, row in zip(hunk.lines, build_hunk_rows(hunk.lines, file.path), strict=True):
            row.value = DiffLocation(file.path, line.new or line.old)
            yield row
            for location in locations:
                if location.line and location.line == getattr(line, side):
                    yield _build_finding_row(location)


def _draw_heading(file: FileChange, width: int) -> Lines:
    facts = [f"renamed from {file.old_path}" if file.status == "renamed" else file.status]
    if file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        facts.append(f"mode {file.old_mode} → {file.new_mode}")
    if file.uncertain:
        facts.append("may be your own edit")
    text = assemble((file.path, "bold"), (f"  {', '.join(facts)}", MUTED))
    return shade(wrap(text, width, " "), width, "$panel")


def _build_finding_row(location: DiffLocation) -> Row:
    return Row(partial(_draw_finding, location), value=location)


def _draw_finding(location: DiffLocation, width: int) -> Lines:
    assert location.rule
    room = width - 7
    lines = verdicts.draw_headline(location.rule, room)
    lines += verdicts.draw_explanation(location.rule, room, places=location.path is None)
    _, _, colour = verdicts.describe_score(location.rule)
    return indent(shade(indent(lines, ("┃ ", colour)), room + 2, "$surface"), " " * 5)

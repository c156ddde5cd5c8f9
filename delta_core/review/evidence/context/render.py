"""Writes the changed files and their context as rows of text, with every secret masked."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from delta_core.base.git.file_names import format_names
from delta_core.base.schema.changes import ChangeSet, FileChange, Hunk, Line
from delta_core.base.text import pluralize
from delta_core.base.text_search import cut_line
from delta_core.review.evidence.context.gather import FileContext
from delta_core.review.evidence.context.mentions import LINE_CHARS, Mentions
from delta_core.review.evidence.diff import DiffChunk, FileDiff, Margin, choose_margin, trim_hunks
from delta_core.review.evidence.shown_files import describe_file, explain_not_shown
from delta_core.review.untrusted_text import one_line

_WRAP = 1_000
"""A longer line goes on in the next row, so that any diff can be split between rows."""
_HEADING_CHARS = 120
_INTRODUCTIONS = {
    "replaced": "`{}`, which the change replaced, remains at:",
    "edited": "`{}`, whose body changed, also occurs at:",
}

Mask = Callable[[str], str]


def render_files(
    change: ChangeSet, context: Mapping[str, FileContext], mask: Mask, *, approved: bool = False
) -> DiffChunk:
    """Returns the diff of every file that can be shown, each followed by what relates to it.

    `approved` says that the commits hold only work that has already passed review.
    """
    labelled = [(file, "") for file in change.files]
    labelled += [(file, _describe_committed(file, approved)) for file in change.only_in_commits]
    margin, pieces = choose_margin(change), []
    for file, label in labelled:
        if explain_not_shown(file):
            continue
        # A commit may hold another version of a file than the one that the context is for.
        found = context.get(file.path)
        found = found if found and found.file == file else None
        if file.hunks:
            hunks = trim_hunks(file, margin)
            extent = _describe_extent(file, hunks, found) if found or not label else ""
            title = f"File: {describe_file(file)}{label}{extent}"
            pieces.append(FileDiff(title, list(_format_rows(hunks, found, margin, mask))))
        if found:
            pieces += _render_related(found, mask)
    return DiffChunk(pieces)


def _render_related(context: FileContext, mask: Mask) -> Iterator[FileDiff]:
    """Yields the blocks about other files that follow one file's diff."""
    path = context.file.path
    if rows := list(_format_related(path, context, mask)):
        yield FileDiff(f"Related to {one_line(path)}", rows, tag="related")
    for named in context.named_files:
        title = f"Not changed, and named by rule {named.rule_id}: {one_line(named.path)}"
        rows = [f"{number} {one_line(mask(line))}" for number, line in enumerate(named.lines, 1)]
        yield FileDiff(title, rows, tag="related")


def list_shown_text(context: Mapping[str, FileContext], mask: Mask) -> list[str]:
    """Returns the text that the context adds to a prompt, in which a quote may be found."""
    texts = []
    for found in context.values():
        groups = [found.lines]
        for mentions in found.mentions:
            groups += mentions.files.values()
        for lines in groups:
            texts.append("\n".join(mask(lines[number]) for number in sorted(lines)))
        texts += ["\n".join(map(mask, named.lines)) for named in found.named_files]
    return texts


def _describe_committed(file: FileChange, approved: bool) -> str:
    if approved:
        return ", approved earlier and now committed"
    if file.earlier:
        return ", edited before this change began and now committed"
    return ", in a commit but not in the final files"


def _describe_extent(file: FileChange, hunks: Sequence[Hunk], context: FileContext | None) -> str:
    if file.status in ("added", "deleted"):
        return ""
    if not context:
        return ", with no context beyond the diff, for lack of room"
    if context.length is None:
        return ", with only the diff's lines"
    shown = len(context.lines)
    for hunk in hunks:
        shown += sum(bool(line.new) for line in hunk.lines)
    if shown == context.length:
        return ", shown whole"
    return f", with {context.length - shown:,} of its {context.length:,} lines left out"


def _format_rows(
    hunks: Sequence[Hunk], context: FileContext | None, margin: Margin, mask: Mask
) -> Iterator[str]:
    extra = context.lines.items() if context else ()
    added = [Hunk(lines=[Line(kind="context", text=text, new=n)]) for n, text in extra]
    following = None
    for hunk in sorted([*hunks, *added], key=_find_start):
        if _find_start(hunk) != following:
            yield f"@@ {one_line(mask(hunk.heading))[:_HEADING_CHARS]}".rstrip()
        for line in hunk.lines:
            text, sign = one_line(mask(line.text)), line.sign
            if line.kind == "context":
                text = cut_line(text, margin.characters)
            number = line.old if line.kind == "removed" else line.new
            yield f"{number} {sign}{text[:_WRAP]}"
            for start in range(_WRAP, len(text), _WRAP):
                yield f"… {sign}{text[start : start + _WRAP]}"
            following = line.new + 1 if line.new else following


def _find_start(hunk: Hunk) -> int:
    return next((line.new for line in hunk.lines if line.new), 0)


def _format_related(path: str, context: FileContext, mask: Mask) -> Iterator[str]:
    if context.companions or context.more_companions:
        more = ["more files, which are left out"] if context.more_companions else []
        names = one_line(", ".join([*context.companions, *more]))
        yield f"Not changed, and related by name or place: {names}"
    alone = []
    for mentions in context.mentions:
        if mentions.files.keys() <= {path} and not mentions.more and mentions.role != "edited":
            alone.append(f"`{mentions.name}`")
        if mentions.files:
            yield from _format_mentions(mentions, mask)
    if alone:
        yield f"Found in no other file: {', '.join(alone)}"
    if context.unsearched:
        yield f"Not listed, as too many or too common: {format_names(context.unsearched, 5)}"


def _format_mentions(mentions: Mentions, mask: Mask) -> Iterator[str]:
    yield _INTRODUCTIONS.get(mentions.role, "`{}` also occurs at:").format(mentions.name)
    for path, lines in mentions.files.items():
        for number, text in lines.items():
            yield f"  {one_line(path)}:{number}: {_shorten(mask(text), mentions.name)}"
    unquoted = [path for path, lines in mentions.files.items() if not lines]
    if unquoted:
        yield f"  and in {one_line(', '.join(unquoted))}"
    if mentions.more:
        yield f"  and in {pluralize(mentions.more, 'more file')}"


def _shorten(line: str, name: str) -> str:
    line = line.strip()
    if len(line) > LINE_CHARS:
        start = max(0, line.find(name) - LINE_CHARS // 2)
        line = f"[part of the line] {line[start : start + LINE_CHARS]}"
    return one_line(line)

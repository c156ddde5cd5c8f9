"""Adds checks, precedents and levels to `.delta.yaml`, and leaves the user's text as it is."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path

import yaml

from delta_core.base.editable_text import EditableText
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.storage import is_read_only, write_atomically
from delta_core.base.text import decode
from delta_core.changes.caller import edit_as_user
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import UsageError
from delta_core.settings import Check, LevelEntry, Precedent, config


class Included(str):
    """A glob for `rules.include`."""


Entry = Check | Precedent | LevelEntry | Included
_LISTS: dict[type[Entry], tuple[str, ...]] = {
    Included: ("rules", "include"),
    Check: ("checks",),
    Precedent: ("precedents",),
    LevelEntry: ("levels",),
}
"""The keys that lead to the list for each kind of entry."""


def save_as_user(workspace: Workspace, entries: Sequence[Entry]) -> None:
    """Blocks. Saves entries as an edit of the user's, which no pending change is judged for."""
    path = os.path.relpath((workspace.root / PROJECT_FILE).resolve(), workspace.root)
    with edit_as_user(workspace, path):
        save_entry(workspace.root, *entries)


def save_entry(root: Path, *entries: Entry) -> None:
    """Appends entries to their lists in the project's file, in one write.

    Raises UsageError if that is not safe.
    """
    lists: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        lists.setdefault(_LISTS[type(entry)], []).append(entry)
    path, by_hand = (root / PROJECT_FILE).resolve(), _explain_by_hand(lists)
    if not path.is_relative_to(root.resolve()):
        raise UsageError(f"{PROJECT_FILE} links to a file outside the project.", by_hand)
    if is_read_only(path):
        raise UsageError(f"{PROJECT_FILE} is read-only.", by_hand)
    # Accepting one entry is no verdict on whatever else the file would run.
    trusted = config.is_trusted(root)
    expected = config.parse_settings(config.read_project_text(root), PROJECT_FILE)
    try:
        content = path.read_bytes() if path.exists() else b""
        file = EditableText.from_bytes(content)
        # A file in an older encoding can hold other characters only as escapes.
        escape, text = not file.encoding.startswith("utf"), file.raw
        for keys, added in lists.items():
            attrgetter(".".join(keys))(expected).extend(added)
            text = _append(text, keys, [format_entry(entry, escape=escape) for entry in added])
        data = file.encode(text)
        if config.parse_settings(decode(data), PROJECT_FILE).model_dump() != expected.model_dump():
            raise UsageError("The edit would alter other settings.")
        write_atomically(path, data, private=False)
    except (UnicodeError, yaml.YAMLError, UsageError) as error:
        raise UsageError(f"Delta cannot safely edit {PROJECT_FILE}.", by_hand) from error
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", by_hand) from error
    if trusted:
        config.trust_current(root)


def _explain_by_hand(lists: Mapping[tuple[str, ...], Sequence[Entry]]) -> str:
    parts = []
    for keys, entries in lists.items():
        items = "\n".join(f"- {format_entry(entry)}" for entry in entries)
        parts.append(f"Add this under `{'.'.join(keys)}:` yourself:\n{items}")
    return "\n".join(parts)


def format_entry(entry: Entry, *, escape: bool = False) -> str:
    """The entry as one line of YAML. With `escape`, the line is plain ASCII."""
    if isinstance(entry, str):
        return json.dumps(entry, ensure_ascii=escape)
    fields = entry.model_dump(exclude_defaults=True)
    for key, value in fields.items():
        if isinstance(value, list) and len(value) == 1:
            fields[key] = value[0]
    # Only double quotes can hold a line break without taking another line.
    has_breaks = any(isinstance(v, str) and not v.isprintable() for v in fields.values())
    return yaml.safe_dump(
        fields,
        default_flow_style=True,
        default_style='"' if has_breaks else None,
        sort_keys=False,
        allow_unicode=not escape,
        width=math.inf,
    ).strip()


def _append(text: str, keys: Sequence[str], items: Sequence[str]) -> str:
    """Adds items to the list that `keys` lead to, and creates whatever is missing on the way."""
    root = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        return _insert_lines(text, len(text), _write_block(keys, items, 0))
    return _append_in_mapping(text, root, keys, items)


def _append_in_mapping(
    text: str, mapping: yaml.MappingNode, keys: Sequence[str], items: Sequence[str]
) -> str:
    key, value = next((pair for pair in mapping.value if pair[0].value == keys[0]), (None, None))
    if key is None or value is None:
        if mapping.flow_style:
            at = mapping.start_mark.index + 1
            comma = ", " if mapping.value else ""
            return f"{text[:at]}{keys[0]}: {_write_flow(keys[1:], items)}{comma}{text[at:]}"
        lines = _write_block(keys, items, mapping.start_mark.column)
        return _insert_lines(text, mapping.end_mark.index, lines)
    if isinstance(value, yaml.MappingNode):
        return _append_in_mapping(text, value, keys[1:], items)
    start, end = value.start_mark.index, _find_end(value)
    if isinstance(value, yaml.SequenceNode) and value.value:
        if value.flow_style:
            at = _find_end(value.value[-1])
            return f"{text[:at]}, {', '.join(items)}{text[at:]}"
        return _insert_lines(text, end, _write_block([], items, value.start_mark.column))
    # What is there is `[]`, `null`, nothing, or a list's only item with no list around it.
    if value.tag.endswith(":str"):
        items = [text[start:end], *items]
    if mapping.flow_style:
        return f"{text[:start]} {_write_flow(keys[1:], items)}{text[end:]}"
    head = text[:start].rstrip(" ")
    lines = _write_block(keys[1:], items, key.start_mark.column + 2)
    return _insert_lines(head + text[end:], len(head), lines)


def _write_block(keys: Sequence[str], items: Sequence[str], column: int) -> list[str]:
    """The lines of a list under nested keys, of which the first starts at `column`."""
    lines = [f"{' ' * (column + 2 * depth)}{key}:" for depth, key in enumerate(keys)]
    return lines + [f"{' ' * (column + 2 * len(keys))}- {item}" for item in items]


def _write_flow(keys: Sequence[str], items: Sequence[str]) -> str:
    """A list under nested keys, on one line."""
    text = f"[{', '.join(items)}]"
    for key in reversed(keys):
        text = f"{{{key}: {text}}}"
    return text


def _find_end(node: yaml.Node) -> int:
    """Where a node's own text ends. A block's end mark lies past the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _insert_lines(text: str, position: int, lines: list[str]) -> str:
    """Inserts whole lines at the first start of a line from `position` on."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if position and text[position - 1] != "\n":
        if "\n" not in text[position:]:
            text += newline
        position = text.index("\n", position) + 1
    return text[:position] + "".join(line + newline for line in lines) + text[position:]

"""Adds a check, a precedent or a level to `.delta.yaml`, and leaves the user's text as it is."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import yaml

from delta_core.base.editable_text import EditableText
from delta_core.base.filenames import PROJECT_FILE
from delta_core.base.storage import write_atomically
from delta_core.base.text import decode
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.user_edits import edit_as_user
from delta_core.errors import UsageError
from delta_core.settings import Check, LevelEntry, Precedent, config

Entry = Check | Precedent | LevelEntry
_KEYS = {Check: "checks", Precedent: "precedents", LevelEntry: "levels"}


def save_as_user(workspace: Workspace, entries: Sequence[Entry]) -> None:
    """Blocks. Saves entries as an edit of the user's, which no pending change is judged for."""
    path = os.path.relpath((workspace.root / PROJECT_FILE).resolve(), workspace.root)
    for entry in entries:
        with edit_as_user(workspace, path):
            save_entry(workspace.root, entry)


def save_entry(root: Path, entry: Entry) -> None:
    """Appends an entry to its list in the project's file. Raises UsageError if that is not safe."""
    name = _KEYS[type(entry)]
    path = (root / PROJECT_FILE).resolve()
    by_hand = f"Add this under `{name}:` yourself: - {format_entry(entry)}"
    if not path.is_relative_to(root.resolve()):
        raise UsageError(f"{PROJECT_FILE} links to a file outside the project.", by_hand)
    # Accepting one entry is no verdict on whatever else the file would run.
    trusted = config.is_trusted(root)
    expected = config.parse_settings(config.read_project_text(root), PROJECT_FILE)
    getattr(expected, name).append(entry)
    try:
        file = EditableText.from_bytes(path.read_bytes() if path.exists() else b"")
        # A file in an older encoding can hold other characters only as escapes.
        is_unicode = file.encoding.startswith("utf")
        line = format_entry(entry, escape=not is_unicode)
        data = file.encode(_insert_entry(file.raw, name, line))
        if config.parse_settings(decode(data), PROJECT_FILE).model_dump() != expected.model_dump():
            raise UsageError("The edit would alter other settings.")
        write_atomically(path, data, private=False)
    except (UnicodeError, yaml.YAMLError, UsageError) as error:
        raise UsageError(f"Delta cannot safely edit {PROJECT_FILE}.", by_hand) from error
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", by_hand) from error
    if trusted:
        config.trust_current(root)


def format_entry(entry: Entry, *, escape: bool = False) -> str:
    """The entry as one line of YAML. With `escape`, the line is plain ASCII."""
    fields = {
        key: value[0] if isinstance(value, list) and len(value) == 1 else value
        for key, value in entry.model_dump(exclude_defaults=True).items()
    }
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


def _insert_entry(text: str, name: str, entry: str) -> str:
    root = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        return _insert_lines(text, len(text), [f"{name}:", f"  - {entry}"])
    key, entries = next((pair for pair in root.value if pair[0].value == name), (None, None))
    if key is None or entries is None:
        if root.flow_style:
            at = root.start_mark.index + 1
            return f"{text[:at]}{name}: [{entry}]{', ' if root.value else ''}{text[at:]}"
        indent = " " * root.start_mark.column
        return _insert_lines(
            text, root.end_mark.index, [f"{indent}{name}:", f"{indent}  - {entry}"]
        )
    start, end = entries.start_mark.index, _find_end(entries)
    if isinstance(entries, yaml.SequenceNode) and entries.value:
        if entries.flow_style:
            at = _find_end(entries.value[-1])
            return f"{text[:at]}, {entry}{text[at:]}"
        return _insert_lines(text, end, [f"{' ' * entries.start_mark.column}- {entry}"])
    if root.flow_style:
        return f"{text[:start]} [{entry}]{text[end:]}"
    # What is there is `[]`, `null` or nothing.
    head = text[:start].rstrip(" ")
    item = f"{' ' * key.start_mark.column}  - {entry}"
    return _insert_lines(head + text[end:], len(head), [item])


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

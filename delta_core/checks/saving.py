"""Adds a check to `.delta.yaml`, leaving every byte that the user wrote as it is."""

from pathlib import Path

import yaml

from delta_core.base.editable_text import EditableText
from delta_core.base.filenames import PROJECT_FILE
from delta_core.base.storage import write_atomically
from delta_core.checks.drafts import as_yaml
from delta_core.errors import UsageError
from delta_core.settings import Check, config


def save_check(root: Path, check: Check) -> None:
    """Appends a check to the project's settings. Raises UsageError if that is not safe."""
    path, entry = (root / PROJECT_FILE).resolve(), as_yaml(check)
    by_hand = f"Add this under `checks:` yourself: - {entry}"
    if not path.is_relative_to(root.resolve()):
        raise UsageError(f"{PROJECT_FILE} links to a file outside the project.", by_hand)
    # Accepting one check is no verdict on whatever else the file would run.
    trusted = config.is_trusted(root)
    expected = config.parse_settings(config.read_project_text(root), PROJECT_FILE)
    expected.checks.append(check)
    try:
        file = EditableText.from_bytes(path.read_bytes() if path.exists() else b"")
        text = _insert_entry(file.raw, entry)
        if config.parse_settings(text, PROJECT_FILE).model_dump() != expected.model_dump():
            raise UsageError("The edit would alter other settings.")
        write_atomically(path, file.encode(text), private=False)
    except (UnicodeError, yaml.YAMLError, UsageError) as error:
        raise UsageError(f"Delta cannot safely edit {PROJECT_FILE}.", by_hand) from error
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", by_hand) from error
    if trusted:
        config.trust_current(root)


def _insert_entry(text: str, entry: str) -> str:
    root = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        return _insert_lines(text, len(text), ["checks:", f"  - {entry}"])
    key, checks = next((pair for pair in root.value if pair[0].value == "checks"), (None, None))
    if key is None or checks is None:
        if root.flow_style:
            at = root.start_mark.index + 1
            return f"{text[:at]}checks: [{entry}]{', ' if root.value else ''}{text[at:]}"
        indent = " " * root.start_mark.column
        return _insert_lines(
            text, root.end_mark.index, [f"{indent}checks:", f"{indent}  - {entry}"]
        )
    start, end = checks.start_mark.index, _find_end(checks)
    if isinstance(checks, yaml.SequenceNode) and checks.value:
        if checks.flow_style:
            at = _find_end(checks.value[-1])
            return f"{text[:at]}, {entry}{text[at:]}"
        return _insert_lines(text, end, [f"{' ' * checks.start_mark.column}- {entry}"])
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

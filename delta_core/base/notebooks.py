"""Shows a Jupyter notebook without the bulk of its outputs."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from delta_core.base.text import normalize_newlines, replace_surrogates

MAX_SHOWN = 1000
"""Outputs and metadata with more characters than this are only named."""
_BULK_START = re.compile(r'(\s*)"(outputs|attachments|widgets)": [\[{]')


def is_notebook(path: str) -> bool:
    """Whether a path names a Jupyter notebook."""
    return path.lower().endswith(".ipynb")


def render_notebook(text: str) -> str | None:
    """The cells' source as a script, with each output by name and size. None if it's no notebook.

    All but code becomes comments. The last line has a digest, so that every change shows.
    """
    try:
        notebook = json.loads(text)
        lines: list[str] = []
        for cell in notebook["cells"]:
            lines += _render_cell(cell)
        lines += _render_metadata(notebook)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
    lines.append(f"# [Delta shows the cells of this notebook, not its JSON (digest {digest})]\n")
    return replace_surrogates("\n".join(lines))


def find_long_outputs(lines: Sequence[str]) -> dict[int, tuple[int, str]]:
    """Find the long outputs in a notebook's JSON, as Jupyter lays it out.

    The result maps the index of each one's first line to that of its last, and to a description.
    """
    found, index = {}, 0
    while index < len(lines):
        first, index = index, index + 1
        if not (start := _BULK_START.fullmatch(lines[first])):
            continue
        while index < len(lines) and lines[index].startswith(f"{start[1]} "):
            index += 1
        block = "\n".join(lines[first + 1 : index])
        if len(block) > MAX_SHOWN:
            types = re.findall(r'^\s*"(\w+/[\w.+-]+)":', block, re.MULTILINE)
            named = f" ({', '.join(dict.fromkeys(types))})" if types else ""
            found[first + 1] = index - 1, f"{start[2]}{named}, {len(block):,} characters"
    return found


def _render_cell(cell: dict[str, Any]) -> Iterator[str]:
    kind = cell["cell_type"]
    yield f"# %% {_to_label(kind)} cell"
    yield from _render_metadata(cell)
    for line in normalize_newlines("".join(cell["source"])).removesuffix("\n").split("\n"):
        yield line if kind == "code" else f"# {line}"
    for output in cell.get("outputs", ()):
        name = output.get("name") or output.get("ename") or ""
        parts = output.get("data") or {
            f"{output['output_type']} {name}".strip(): output.get("text", output)
        }
        for media_type, content in parts.items():
            yield _describe_bulk("output", media_type, content)
    for name, content in cell.get("attachments", {}).items():
        yield _describe_bulk("attachment", name, content)


def _render_metadata(owner: dict[str, Any]) -> Iterator[str]:
    for name, value in owner.get("metadata", {}).items():
        text = json.dumps(value)
        if len(text) <= MAX_SHOWN:
            yield f"# [metadata {_to_label(name)}: {text}]"
        else:
            yield _describe_bulk("metadata", name, text)


def _describe_bulk(kind: str, name: str, content: object) -> str:
    parts = content if isinstance(content, list) else [content]
    size = 0
    for part in parts:
        text = part if isinstance(part, str) else json.dumps(part)
        size += len(text)
    return f"# [{kind} {_to_label(name)}: {size:,} characters]"


def _to_label(name: str) -> str:
    return " ".join(name.split())[:100]

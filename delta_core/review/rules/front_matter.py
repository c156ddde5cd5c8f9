"""Reads the settings at the top of a Markdown file as tools write them, which is often not YAML."""

import re
from dataclasses import dataclass
from itertools import chain

from delta_core.base.text import replace_surrogates
from delta_core.base.yamlfile import Document
from delta_core.errors import UsageError

_OPENING = re.compile(r"\s*---[ \t]*\n(?=(?:[ \t]*(?:#.*)?\n)*(?:[ \t]*[\w\"'-]+[ \t]*:|---))")
_CLOSING = re.compile(r"^[ \t]*---[ \t]*$|^\.\.\.[ \t]*$", re.M)
_KEY = r"^{indent}[\"']?(\w[\w-]*)[\"']?[ \t]*:"
_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.M)
_LIST_MARKER = re.compile(r"^[ \t]*-[ \t]+", re.M)
_BRACKETED = re.compile(r"\[(.*)\]", re.S)
_QUOTES = "\"'“”‘’"


@dataclass(frozen=True)
class FrontMatter:
    """A file's settings, and the text below them."""

    values: dict[str, object]
    """Each value as YAML reads it, or else as it was typed. None means that it is empty."""
    body: str
    """The file with blank lines in place of the settings, so that line numbers still hold."""

    def get_text(self, key: str) -> str:
        """A value as text, or "" if it is missing or empty."""
        value = self.values.get(key)
        return "" if value is None else str(value).strip()

    def get_list(self, key: str) -> list[str]:
        """A value that is a YAML list, or a text with commas between its items."""
        return split_list(self.values.get(key))


def read_front_matter(text: str) -> FrontMatter:
    """Splits a file's text. Raises ValueError if its settings are never closed."""
    if not (opening := _OPENING.match(text)):
        return FrontMatter({}, text)
    if not (closing := _CLOSING.search(text, opening.end())):
        raise ValueError("its front matter has no closing `---` line")
    block = text[opening.end() : closing.start()].replace("\xa0", " ").expandtabs(2)
    first = re.search(_KEY.format(indent="( *)"), block, re.M)
    # Each key is read alone, so that a value that is not YAML does not spoil the others.
    indent = first[1] if first else ""
    _, *pieces = re.split(_KEY.format(indent=indent), block, flags=re.M)
    values = {key: _read_value(raw) for key, raw in zip(pieces[::2], pieces[1::2], strict=True)}
    blank_lines = "\n" * text.count("\n", 0, closing.end())
    return FrontMatter(values, blank_lines + text[closing.end() :])


def split_list(value: object) -> list[str]:
    """The items of a list or a text. A comma inside braces or brackets separates nothing."""
    if isinstance(value, list):
        return list(chain.from_iterable(map(split_list, value)))
    if value is None:
        return []
    text = _LIST_MARKER.sub("", _COMMENT.sub("", str(value))).strip()
    if (whole := _BRACKETED.fullmatch(text)) and not re.match(r"[^\[]*\]", whole[1]):
        text = whole[1]
    elif re.match(rf"\[\s*[{_QUOTES}]", text):
        text = text[1:]  # A list that was never closed would be one glob that matches nothing.
    items, start, depth = [], 0, 0
    for index, character in enumerate(text):
        depth = max(0, depth + (character in "{[") - (character in "}]"))
        if character == "\n" or (character == "," and not depth):
            items.append(text[start:index])
            start, depth = index + 1, 0
    stripped = (item.strip().strip(_QUOTES) for item in (*items, text[start:]))
    return [replace_surrogates(item) for item in stripped if item]


def _read_value(raw: str) -> object:
    # To YAML, the glob `*.py` is an alias and `{src,lib}` is a mapping.
    if raw.lstrip().startswith(("*", "{")):
        return raw.strip()
    try:
        return Document(f"value: {raw}", "front matter").data["value"]
    except UsageError:
        return raw.strip()

"""Adds and removes items in a JSON file's text, and leaves every other character as it is."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ast_grep_py import SgNode, SgRoot

from delta_core.base.text import replace_surrogates

Keys = Sequence[str | int]
"""The way from the top of a document to one of its values."""

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)


class JsonText:
    """A JSON document that is being edited. `text` is the result so far."""

    def __init__(self, text: str, line_end: str, *, allow_comments: bool) -> None:
        self.text = text
        self._line_end = line_end
        self._allow_comments = allow_comments

    def parse(self) -> Any:
        """The document's value. Raises JSONDecodeError if the text is not valid."""
        text = self._blank_comments() if self._allow_comments else self.text

        # Python takes NaN and Infinity, but they are not JSON, and no agent could read them.
        def refuse(constant: str) -> None:
            bare = _STRING_OR_COMMENT.sub(lambda found: " " * len(found[0]), text)
            raise json.JSONDecodeError(f"{constant} is no JSON value", text, bare.index(constant))

        return json.loads(text, parse_constant=refuse)

    @property
    def has_comments(self) -> bool:
        """Whether the text holds a comment outside its strings."""
        return self._blank_comments() != self.text

    def append(self, keys: Keys, value: object, name: str | None = None) -> None:
        """Adds `value` to the end of a list or, under `name`, of an object, laid out to match."""
        container = self._find_value(keys)
        start, end = _get_span(container)
        items = _list_items(container)
        # The new item goes after any comment that follows the last one.
        place = len(self.text[: end - 1].rstrip())
        closing = self.text[place : end - 1]
        label = "" if name is None else f"{json.dumps(name)}: "
        if self._is_on_one_line(container):
            added = f"{' ' if items else ''}{label}{json.dumps(value)}"
        else:
            step, outer = self._find_indent_step(), self._find_indent(start)
            indent = self._find_indent(_get_span(items[-1])[0]) if items else outer + step
            newline = self._line_end + indent
            added = f"\n{label}{json.dumps(value, indent=step)}".replace("\n", newline)
            if not (items or _has_line_end(closing)):
                closing = self._line_end + outer
        self._replace(place, end - 1, added + closing)
        if items:
            after_last = _get_span(items[-1])[1]
            self._replace(after_last, after_last, ",")

    def remove(self, keys: Keys) -> None:
        """Takes one item out of its list or object, with its comma and the space before it."""
        container = self._find_value(keys[:-1])
        start, end = _get_span(_find_item(container, keys[-1]))
        commas = [_get_span(child) for child in container.children() if child.kind() == ","]
        before = len(self.text[:start].rstrip())
        # A comment just before the item may need its line end.
        follows_comment = self._blank_comments()[before - 1] == " "
        if not follows_comment or re.match(r",?[ \t]*[\r\n]", self.text[end:]):
            start = before
        # The last item has no comma after it, so the one before it goes.
        later_commas = [span for span in commas if span[0] >= end]
        comma = later_commas[:1] or commas[-1:]
        for span in sorted([(start, end), *comma], reverse=True):
            self._replace(*span, "")
        start, end = _get_span(self._find_value(keys[:-1]))
        if not self.text[start + 1 : end - 1].strip():
            self._replace(start + 1, end - 1, "")

    def remove_if_empty(self, keys: Keys) -> None:
        """Takes out a list or an object that holds nothing, not even a comment."""
        start, end = _get_span(self._find_value(keys))
        if self.text[start:end] in ("[]", "{}"):
            self.remove(keys)

    def _replace(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]

    def _blank_comments(self) -> str:
        """The text with spaces in place of comments, so that positions stay the same."""
        return _STRING_OR_COMMENT.sub(
            lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), self.text
        )

    def _find_value(self, keys: Keys) -> SgNode:
        source = replace_surrogates(self._blank_comments())
        node = _list_items(SgRoot(source, "json").root())[0]
        for key in keys:
            item = _find_item(node, key)
            node = item if isinstance(key, int) else item.children()[-1]
        return node

    def _is_on_one_line(self, container: SgNode) -> bool:
        """Whether items share the line of their bracket. An empty container follows its parent."""
        start, end = _get_span(container)
        if items := _list_items(container):
            first, last = _get_span(items[0])[0], _get_span(items[-1])[1]
            return not _has_line_end(self.text[start:first] + self.text[last:end])
        if _has_line_end(self.text[start:end]):
            return False
        for ancestor in container.ancestors():
            if ancestor.kind() in ("object", "array"):
                return self._is_on_one_line(ancestor)
        return False

    def _find_indent(self, position: int) -> str:
        line = re.split("[\r\n]", self.text[:position])[-1]
        return line[: len(line) - len(line.lstrip())]

    def _find_indent_step(self) -> str:
        found = re.search(r'[\r\n]([ \t]+)"', self._blank_comments())
        return found[1] if found else "  "


def _get_span(node: SgNode) -> tuple[int, int]:
    return node.range().start.index, node.range().end.index


def _list_items(container: SgNode) -> list[SgNode]:
    return [child for child in container.children() if child.is_named()]


def _find_item(container: SgNode, key: str | int) -> SgNode:
    """Of two items with one name this finds the last, which is the one that a parser keeps."""
    items = _list_items(container)
    if isinstance(key, int):
        return items[key]
    return [pair for pair in items if json.loads(pair.children()[0].text()) == key][-1]


def _has_line_end(text: str) -> bool:
    return "\n" in text or "\r" in text

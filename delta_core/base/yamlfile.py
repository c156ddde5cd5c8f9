"""Reads YAML into a pydantic model. A mistake is reported with its file, line and remedy."""

import re
import textwrap
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from delta_core.base.storage import read_start
from delta_core.base.text import decode
from delta_core.errors import UsageError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
"""With aliases expanded, so that a small file cannot fill the memory."""

M = TypeVar("M", bound=BaseModel)
Location = Sequence[str | int]


def read_text(path: Path) -> str:
    """A YAML file's text. Raises UsageError if the file is unreadable or too large."""
    data = read_start(path, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_BYTES:,} bytes.", "Shorten it.")
    return decode(data)


class Document:
    """One parsed YAML text. `source` names it in errors."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self._text = text
        try:
            loader = yaml.SafeLoader(text)
            self._root = loader.get_single_node()
            self._check_size_and_keys()
            self.data: Any = loader.construct_document(self._root) if self._root else None
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            problem = " ".join(filter(None, (error.context, error.problem)))
            line = mark.line + 1 if mark else 1
            raise UsageError(
                f"{source}, line {line}: not valid YAML ({problem}).",
                "Indent with spaces, and put single quotes around text with : # * \\ or brackets.",
            ) from error
        except (yaml.YAMLError, RecursionError, ValueError, KeyError, AttributeError) as error:
            problem = str(error).partition("\n")[0]
            raise UsageError(
                f"{source} is not valid YAML ({problem}).",
                "Save it as plain text, and quote values that only look like dates or numbers.",
            ) from error

    def validate(self, model: type[M]) -> M:
        """The data as a `model`. Raises UsageError with the line of the first mistake."""
        data = {} if self.data is None else self.data
        try:
            return model.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise self.error(first["loc"], *_explain(first, model)) from error

    def error(self, location: Location, cause: str, remedy: str) -> UsageError:
        """An error that names the line of the value at `location`."""
        return UsageError(f"{self.source}, line {self.line(location)}: {cause}", remedy)

    def line(self, location: Location) -> int:
        """The line of the value at `location`, or of its nearest parent that exists."""
        return self._find(location)[1]

    def read_scalar(self, location: Location) -> str | None:
        """A scalar as it was typed: `2.10` stays "2.10", where YAML reads the number 2.1."""
        node = self._find(location)[0]
        return str(node.value) if isinstance(node, yaml.ScalarNode) else None

    def read_unfolded(self, location: Location) -> str | None:
        """A text with the line breaks that were typed, where YAML folds them into spaces.

        None means that YAML folded nothing there.
        """
        node = self._find(location)[0]
        if not isinstance(node, yaml.ScalarNode) or node.style == "|":
            return None
        typed = self._text[node.start_mark.index : node.end_mark.index]
        if node.style == ">":
            return textwrap.dedent(typed.partition("\n")[2])
        if "\n" not in typed or "\n" in node.value:
            return None
        # In a plain or quoted text, YAML keeps a line break that is followed by an empty line.
        return str(yaml.safe_load(re.sub(r"(?<!\\)\n", "\n\n", typed)))

    def _find(self, location: Location) -> tuple[yaml.Node | None, int]:
        node, line = self._root, 0
        for part in location:
            if isinstance(node, yaml.MappingNode):
                key, node = next((p for p in node.value if p[0].value == part), (None, None))
                line = key.start_mark.line if key else line
            elif isinstance(node, yaml.SequenceNode) and part in range(len(node.value)):
                node = node.value[int(part)]
                line = node.start_mark.line
            else:
                return None, line + 1
        return node, line + 1

    def _check_size_and_keys(self) -> None:
        """Raises UsageError on too many values, or on a key that appears twice in a mapping."""
        waiting, seen = [self._root], 0
        while waiting:
            node, seen = waiting.pop(), seen + 1
            if seen > MAX_VALUES:
                raise UsageError(
                    f"{self.source} expands to more than {MAX_VALUES:,} values.",
                    "Use fewer YAML aliases.",
                )
            if isinstance(node, yaml.SequenceNode):
                waiting += node.value
            elif isinstance(node, yaml.MappingNode):
                self._refuse_repeats([key for key, _ in node.value])
                for key, value in node.value:
                    waiting += [key, value]

    def _refuse_repeats(self, keys: list[yaml.Node]) -> None:
        # YAML keeps only the last of two equal keys, which would silently drop deny rules.
        seen: set[str] = set()
        for key in keys:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise UsageError(
                        f"{self.source}, line {key.start_mark.line + 1}: "
                        f"`{key.value}` appears twice.",
                        "Merge the two entries.",
                    )
                seen.add(key.value)


def _explain(error: ErrorDetails, model: type[BaseModel]) -> tuple[str, str]:
    name = ".".join(part for part in error["loc"] if isinstance(part, str))
    subject = f"`{name}`" if name else "the text"
    if name and isinstance(error["loc"][-1], int):
        subject = f"an entry of {subject}"
    match error["type"]:
        case "extra_forbidden":
            typed = str(error["loc"][-1])
            # The same key may be valid elsewhere in the file, which is no help here.
            others = [key for key in _list_keys(model) if key != typed]
            close = get_close_matches(typed, others, n=1)
            remedy = f"Did you mean `{close[0]}`?" if close else "Remove it."
            return f"{subject} is not a known key.", remedy
        case "missing":
            return f"{subject} is missing.", "Add it."
        case "model_type" | "dict_type":
            return f"{subject} is not a mapping.", "Write it as `key: value` lines."
        case "list_type":
            return f"{subject} is not a list.", "Write it as `[a, b]` or as `- item` lines."
    return f"{subject} is not valid.", f"{error['msg'].removeprefix('Value error, ').rstrip('.')}."


def _list_keys(model: type[BaseModel]) -> list[str]:
    schema = model.model_json_schema()
    keys: list[str] = []
    for shape in (schema, *schema.get("$defs", {}).values()):
        keys += shape.get("properties", ())
    return keys

"""Picks the secret values out of a file's text, and turns each into a key that does not reveal it.

A value that would not turn up by chance gets a fingerprint, and is masked wherever it stands. Any
other gets a digest of it with its name, and is masked only where it is given to that name.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from posixpath import basename, splitext

from delta_core.base import secret_shapes as shapes
from delta_core.base.secrets import DATA_SUFFIXES, SHORTEST_SECRET, is_secret_file
from delta_core.changes.snapshots.content import is_code

LONGEST_LINE = 20_000
"""A longer line is generated, or data. It is searched for secrets' names, but not for all."""
STATEMENT = re.compile(r"""\w{3}\([\w."' ,=]*(?:\)|$)|^[\w.]+\[|\$\(\w+ |`.+`|\s[|&;]+\s""")
"""Code, which must not be hidden from the reviewer by writing it into a file of secrets."""

_SHORTEST_DISTINCT_WORDS = 12
"""A shorter plain value, such as `postgres`, turns up in ordinary code too."""
_LINES_UNDER_A_TYPE = 25
_SENSITIVE = re.compile(r"""\bsensitive"? ?[=:] ?true""")
_ENTRY_NAME = re.compile(
    r"""\b(?:(?P<type>type)|name|key)"? ?[=:] ?["']?([\w.-]{1,100})|"([\w.-]{1,100})": \{$"""
)
_BARE_VALUE = re.compile(r"[^\s#\[(<{}=-][^\s(=]*=*(?<![^\w=])(?<![A-Z_]=)|[\w+/]{24,}=")
_NAME_WITHOUT_VALUE = re.compile(r"""([\w.-]{1,100})["']? ?[=:] ?[|>(]?-?$""")
_VALUE_ALONE = re.compile(r"""["']([^\s"']+)["'][,;]?|([^\s"'(:=\[{]+)""")
_KUBERNETES_SECRET = re.compile(r"^kind: Secret$", re.MULTILINE)
_KUBERNETES_DATA = re.compile(r"^(?:data|stringData):\n((?: .*\n?)+)", re.MULTILINE)


def list_secret_keys(path: str, text: str, *, is_ignored: bool = False) -> list[str]:
    """Returns a key for each secret value in some text of the file at `path`.

    Code is searched for settings only if git ignores it, as it does a `local_settings.py`.
    """
    keys = []
    for start, end in shapes.find_private_keys(text):
        if end - start >= SHORTEST_SECRET:
            keys.append(make_fingerprint(text[start:end]))
    lines = [line[:LONGEST_LINE] for line in text.split("\n")]
    keys += _list_keys_of_wrapped_values(lines)
    is_script = is_code(path) or text.startswith("#!")
    holds_secrets = is_secret_file(path) or _is_named_for_a_secret(path)
    if holds_secrets and not is_script:
        for line in lines:
            keys += _list_keys_in_file_of_secrets(line)
    if holds_secrets or is_ignored or not is_script:
        is_key = shapes.may_name_a_secret if holds_secrets else shapes.names_a_secret
        marked = _find_secret_entries(lines)
        for number, line in enumerate(lines):
            if number in marked or shapes.may_name_a_secret(line):
                keys += _list_keys_in_settings(line, is_key, is_script, number in marked)
    if _KUBERNETES_SECRET.search(text):
        for line in "".join(_KUBERNETES_DATA.findall(text)).split("\n"):
            for setting in shapes.find_assignments(line[:LONGEST_LINE], any_name=True):
                keys += _list_keys(setting.name, setting.value)
    return keys


def list_variable_keys(name: str, value: str) -> list[str]:
    """Returns the key for an environment variable's value if that is a secret, or else none."""
    is_path = value.startswith(("/", "~"))
    is_secret = shapes.names_a_secret(name) and not is_path and not shapes.is_label(name, value)
    if is_secret and len(value) >= SHORTEST_SECRET and _is_distinct(value):
        return [make_fingerprint(value)]
    return []


def make_fingerprint(value: str) -> str:
    """Returns a value's length, its first two characters and its digest, to search texts by."""
    return f"{len(value)}:{value[:2]}:{make_digest(value)}"


def make_digest(text: str) -> str:
    """Returns a digest that can be stored in place of a secret."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _is_named_for_a_secret(path: str) -> bool:
    """Whether a data file is called what a secret is, as `token.txt` and `.vault_pass` are."""
    stem, suffix = splitext(basename(path))
    # A file called `auth` is more often a page's translations or settings.
    return suffix in DATA_SUFFIXES and shapes.names_a_secret(stem) and "auth" not in stem


def _list_keys_of_wrapped_values(lines: Sequence[str]) -> Iterator[str]:
    """Yields a key for each secret that stands alone on the line after its name."""
    for line, following in pairwise(lines):
        if not line.endswith(("=", ":", "|", ">", "-", "(")):
            continue
        name = _NAME_WITHOUT_VALUE.search(line[-120:])
        alone = _VALUE_ALONE.fullmatch(following.strip())
        if not (name and alone and shapes.names_a_secret(name[1])):
            continue
        value = alone[1] or alone[2]
        is_text = alone[1] or line.endswith(("|", ">", "-"))
        if is_text and _is_distinct(value) and not shapes.is_label(name[1], value):
            yield make_fingerprint(value)


def _find_secret_entries(lines: Sequence[str]) -> set[int]:
    """Returns the lines where a field called `value` is a secret, as a line nearby says."""
    marked: set[int] = set()
    for number, line in enumerate(lines):
        if "sensitive" in line and _SENSITIVE.search(line):
            marked.update(range(number - 2, number + 2))
            continue
        heading = _ENTRY_NAME.search(line)
        if heading and shapes.names_a_secret(heading[heading.lastindex or 0]):
            count = _LINES_UNDER_A_TYPE if heading["type"] else 2
            marked.update(range(number, number + count))
    return marked


def _list_keys_in_file_of_secrets(line: str) -> Iterator[str]:
    """Yields the keys for a line in which any value may be a secret."""
    values = [line[start:end] for start, end in shapes.find_secrets(line)]
    if _BARE_VALUE.fullmatch(line.strip()):
        values.append(line.strip())
    if "://" in line:
        # A webhook's address is itself the key.
        values += filter(shapes.is_opaque, re.findall(r"(?<=[/=])[\w-]{16,}", line))
    elif " " not in line and line.count(":") == 4:
        # As in `.pgpass`: host, port, database, user and password.
        values.append(line.rpartition(":")[2])
    for value in values:
        if _is_distinct(value) and not STATEMENT.search(value):
            yield make_fingerprint(value)
    done = 0
    for name, value, (start, end), _ in shapes.find_assignments(line, any_name=True):
        if start < done or value.startswith("{"):
            continue
        first_word = value
        yield make_digest(f"setting {name}={value}")
        if line[start - 1] not in "\"'" and not re.search(r"\w=", line[end:]):
            # A value without quotes runs to the end of its line, whatever it holds.
            value = re.split(r"\s+#", line[start:])[0].rstrip(", \t")
        done = start + len(value)
        if STATEMENT.search(value) or len(value) < 4:
            continue
        is_key = shapes.may_name_a_secret(name) and not shapes.is_label(name, value)
        if is_key or shapes.is_opaque(value) or shapes.has_password_mix(value):
            yield from _list_keys(name, value)
            yield make_digest(f"{name}={first_word}")
        elif name.isupper() and not shapes.is_plain(value) and "://" not in value:
            yield make_digest(f"{name}={first_word}")


def _list_keys_in_settings(
    line: str, is_key: Callable[[str], bool], is_script: bool, in_secret_entry: bool
) -> Iterator[str]:
    """Yields the keys for a line in which only a name tells a secret."""
    settings = shapes.find_assignments(line, any_name=in_secret_entry)
    for name, value, (_, end), is_literal in settings:
        is_marked = in_secret_entry and name in ("value", "result")
        is_named = is_key(name) and not shapes.is_label(name, value)
        if not (is_marked or is_named) or STATEMENT.search(value) or len(value) < 4:
            continue
        # Only a whole setting says that an unquoted word is a value, and not a name in code.
        ends_line = re.fullmatch(r"\s*(#.*)?", line[end:]) and not re.search(r"[(\[{;]", value)
        is_setting = ends_line and not is_script
        if is_literal or (is_setting and not re.fullmatch(r"[A-Za-z_.]+[!?]?", value)):
            yield from _list_keys(name, value)
        elif is_setting:
            yield make_digest(f"{name}={value}")


def _list_keys(name: str, value: str) -> list[str]:
    """Returns a distinct secret's fingerprint, or the digests of any other as a setting."""
    if _is_distinct(value):
        return [make_fingerprint(value)]
    return [make_digest(f"{name}={value}"), make_digest(f"={value}")]


def _is_distinct(value: str) -> bool:
    """Whether a value would not turn up by chance, so that it can be masked wherever it stands."""
    if re.fullmatch(r"[^\W\d]+(?:[ ./-][^\W\d]+)*", value):
        return len(value) >= _SHORTEST_DISTINCT_WORDS
    return len(value) >= 6

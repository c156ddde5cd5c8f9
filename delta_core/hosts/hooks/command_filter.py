"""Tells, without parsing a command, that it neither publishes nor is forbidden.

The filter may suspect a harmless command, which only costs time. It must never clear one that the
parser would object to.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

_EXPANDS = re.compile(r"[$`]|\{[^{}]*(,|\.\.)")
_GLOBS = re.compile(r"[*?\[]")
_ANYTHING = ""
"""In place of a word that a suspect command has: every command is suspect."""
_PLAIN_GIT = re.compile(
    r"\bgit +(add|blame|branch|checkout|commit|diff|fetch|grep|log|ls-files|merge|mv|pull|reset"
    r"|restore|rev-parse|rm|show|stash|status|switch|tag)(?=\s|$)"
)
"""Git's own commands, which no alias can replace."""


def build_filter(extra_publishers: Sequence[str], forbidden: Iterable[str]) -> dict[str, Any]:
    """Returns the filter as JSON, for `permissions.publishing` and `forbid_command` patterns."""
    from delta_core.shell.parse.publishers import API_PROGRAMS, PUBLISHERS, read_publisher

    triggers = {name: {"api"} for name in API_PROGRAMS}
    triggers["delta"] = {"hook", "remove", "override", "waive", "later"}
    for row in (*PUBLISHERS, *map(read_publisher, extra_publishers)):
        last_words = {_pick_word(command) for command in row.commands.split(", ")}
        for name in row.programs.split():
            triggers.setdefault(_pick_word(name), set()).update(last_words)
    return {
        "publishers": {name: sorted(words) for name, words in triggers.items()},
        "extra_publishers": list(extra_publishers),
        "forbidden": [text for pattern in forbidden for text in _list_required_texts(pattern)],
    }


def may_publish(command_filter: dict[str, Any], command: str) -> bool:
    """Whether the parser might find that the command publishes, or acts as the user."""
    text = _unquote(command)
    # Any other git command may be an alias for a push.
    if _EXPANDS.search(text) or re.search(r"\bgit\b", _PLAIN_GIT.sub("", text)):
        return True
    return _names_publishing(command_filter, command)


def _names_publishing(command_filter: dict[str, Any], command: str) -> bool:
    """Whether the command names a publishing program, and a word that makes it publish."""
    # An option's name, as in `cargo build --release`, is neither a program nor a subcommand.
    text = re.sub(r"(?<=\s)--[a-z-]+(?=\s|$)", "", _unquote(command))
    words, publishers = {_ANYTHING, *_split_words(text)}, command_filter["publishers"]
    if globs := [word for word in re.split(r"[\s;&|()<>]", text) if _GLOBS.search(word)]:
        from fnmatch import filter as select

        known = {*publishers, *(word for triggers in publishers.values() for word in triggers)}
        words.update(*(select(known, glob.rpartition("/")[2]) for glob in globs))
    return any(words.intersection(publishers[name]) for name in words & publishers.keys())


def plainly_publishes(command_filter: dict[str, Any], command: str) -> bool:
    """Whether the parser finds that the command publishes, without a look at the project."""
    if not _names_publishing(command_filter, command):
        return False
    from delta_core.shell.parse.publishing import PublishingCommands
    from delta_core.shell.parse.syntax import read_script

    table = PublishingCommands(command_filter.get("extra_publishers", ()))
    return table.is_mentioned(command) or any(map(table.find_sent, read_script(command).commands))


def may_be_forbidden(command_filter: dict[str, Any], command: str) -> bool:
    """Whether a `forbid_command` pattern might match the command, however it is quoted."""
    texts = f"{command.lower()}\n{_unquote(command)}"
    return any(required in texts for required in command_filter["forbidden"])


def _unquote(command: str) -> str:
    return re.sub(r"""\\\n|['"\\]""", "", command).lower()


def _split_words(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", text.lower())


def _pick_word(text: str) -> str:
    """The longest word of a program's name or a subcommand, or `_ANYTHING` if it has none."""
    return max(reversed(_split_words(text)), key=len, default=_ANYTHING)


def _list_required_texts(pattern: str) -> list[str]:
    """Returns texts of which every match of a regular expression holds at least one."""
    # Numbered escapes, verbose mode and nested or negated brackets are not worth reading.
    if re.search(r"\\[xuUNpP0-9]|\(\?[a-zA-Z]*x|\(\?#|\[\^?\]|\[[^\]]*\[|\{[^}]*[a-z]", pattern):
        return [_ANYTHING]
    rest = re.sub(r"\\.|\[(\\.|[^\]])*\]", " ", pattern, flags=re.DOTALL)
    while (flatter := re.sub(r"\([^()]*\)", " ", rest)) != rest:
        rest = flatter
    rest = re.sub(r".(?:[?*]|\{[\d,]*\})", " ", rest)
    choices = (re.findall(r"[a-z0-9_-]+", choice.lower()) for choice in rest.split("|"))
    return [max(words, key=len, default=_ANYTHING) for words in choices]

"""Tells whether an MCP tool writes to a forge such as GitHub, which publishes as a push does.

Every tool of a forge counts, unless it shows that it only reads.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

_FORGE = re.compile(
    r"git(hub|lab|ea|ee|kraken)|forgejo|codeberg|bitbucket|gerrit|sourcehut|azure.?devops"
    r"|(?<![a-z])(gh|glab|ado|forge)(?![a-z])"
)
_READING_VERBS = ("get", "list", "search", "read", "view", "show", "find", "fetch", "download")
_LABELS = ("mcp", "tool", "server")
_REPOSITORY_KEY = re.compile(r"(repo|repository|project)(id|name|slug|key)?")
_DESTINATION_KEY = re.compile(r"owner|remote|.*branch(name)?|.*refname|(pull|merge).*(id|number)")
# In JSON, a line starts after a quote or an escaped line break.
_WAIVER_TRAILER = re.compile(r'(?:"|\\n)(?: |\\t)*Delta-Waive(?: |\\t)*:', re.IGNORECASE)


def writes_to_forge(
    tool: str, arguments: object, *, server: str = "", read_only: bool | None = None
) -> bool:
    """Whether a call of an MCP tool must wait for the review.

    `tool` is its name as any agent spells it, such as `mcp__github__push_files`. `arguments` is an
    object or its JSON. Where they are known, `server` is the server's command or address, and
    `read_only` is the tool's own `readOnlyHint`.
    """
    if read_only:
        return False
    own_name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"^mcp__.+?__|\(.*\)", "", tool))
    words = []
    for word in re.findall("[a-z]+", own_name.lower()):
        if word not in _LABELS and not _FORGE.fullmatch(word):
            words.append(word)
    # Some servers put the verb last, as in `issue_read`.
    named_as_reading = bool(words) and (words[0] in _READING_VERBS or words[-1] in ("read", "get"))
    if named_as_reading and read_only is None:
        return False
    is_forge = _FORGE.search(f"{tool} {server}".lower()) or {"git", "push"} <= set(words)
    return bool(is_forge) or _names_a_place_in_a_repository(arguments)


def asks_for_waiver(arguments: str) -> bool:
    """Whether a call's arguments, as JSON, hold a line that CI would read as a waiver's trailer."""
    return bool(_WAIVER_TRAILER.search(arguments))


def _names_a_place_in_a_repository(arguments: object) -> bool:
    """Whether the arguments are shaped like a forge's, whatever the server has been called."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    if not isinstance(arguments, Mapping):
        return False
    # Some agents wrap the call, as in {"server": …, "tool": …, "arguments": {…}}.
    inner = arguments.get("arguments")
    if isinstance(inner, Mapping):
        arguments = inner
    keys = [re.sub("[_-]", "", str(key).lower()) for key in arguments]
    return any(map(_REPOSITORY_KEY.fullmatch, keys)) and any(map(_DESTINATION_KEY.fullmatch, keys))

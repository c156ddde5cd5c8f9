"""Recognises the hooks that run Delta in any tool's settings, to notice when they are weakened."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.text import decode
from delta_core.errors import UsageError

_RUNS_DELTA = re.compile(
    r"\bdelta(?:-agent)?\W+(?:hook|review)\b|\bdelta-checks\b|\bdelta(?:-agent)?@[\w-]+\"\s*:\s*t"
)
_COMMENT = re.compile(r"^\s*(?:#|//).*", re.MULTILINE)
_TURNS_HOOKS_OFF = re.compile(
    r'"disableAllHooks"\s*:\s*true|"hooksConfig"\s*:\s*\{[^{}]*"enabled"\s*:\s*false'
    r'|"disabled"\s*:\s*\[[^\]]*"Delta"|"DELTA_(?:INNER_AGENT|MOD_ANSWERED)"\s*:'
)
_SETTINGS = (".*/settings*.json", ".*/hooks.json", ".*/hooks/delta.*", ".*/plugins/delta.*")


@dataclass(frozen=True)
class HookSetup:
    """What one file says about Delta's hooks."""

    calls: int
    """How often it runs Delta."""
    entries: frozenset[str] | None
    """Each hook that runs Delta, with its event and options. None unless it is JSON or YAML."""
    turns_hooks_off: bool

    def is_weaker_than(self, before: "HookSetup") -> bool:
        """Whether a hook that `before` had is gone, altered or switched off."""
        lost_entry = bool((before.entries or frozenset()) - (self.entries or frozenset()))
        turned_off = self.turns_hooks_off and not before.turns_hooks_off
        return self.calls < before.calls or lost_entry or turned_off


def may_hold_hooks(path: str) -> bool:
    """Whether a path is among tools' settings, as `.claude/settings.json` is and a guide is not."""
    is_hidden = re.search(r"(?:^|/)(?:\.\w|lefthook)", path)
    return bool(is_hidden) and not re.search(r"\.(?:mdc?|txt)$|rules$|/workflows/|-ci\.yml$", path)


def read_hook_setup(path: str, text: str) -> HookSetup:
    """Reads a file of settings or a hook's script. A missing file is read as an empty text."""
    text = _COMMENT.sub("", text)
    calls = len(_RUNS_DELTA.findall(text))
    entries = _read_entries(path, text) if calls else None
    return HookSetup(calls, entries, bool(_TURNS_HOOKS_OFF.search(text)))


def fingerprint_settings(root: Path, is_ignored: Callable[[str], bool]) -> dict[str, str]:
    """Blocks. Returns a digest of Delta's hooks in each agent's settings that no snapshot holds.

    Those are the user's own, and the project's ignored ones. Their other content plays no part.
    A switch that turns all hooks off counts in any file, since a new one may not be known as
    ignored yet.
    """
    files = {}
    for pattern in _SETTINGS:
        for file in Path.home().glob(pattern):
            files[f"~/{file.relative_to(Path.home())}"] = file
        for file in root.glob(pattern):
            files[file.relative_to(root).as_posix()] = file
    found, switches = {}, []
    for name, file in sorted(files.items()):
        try:
            text = decode(file.read_bytes()) if file.is_file() else ""
        except OSError:
            continue
        setup = read_hook_setup(name, text)
        if setup.calls and (name.startswith("~/") or is_ignored(name)):
            hooks = json.dumps([setup.calls, sorted(setup.entries or ())])
            found[f"in {name}"] = hashlib.sha256(hooks.encode()).hexdigest()[:16]
        if setup.turns_hooks_off:
            switches.append(name)
    return found | {"setting that switches all hooks off": " ".join(switches)}


def _read_entries(path: str, text: str) -> frozenset[str] | None:
    from delta_core.base.yamlfile import Document  # late: few changes touch such a file

    try:
        data = Document(text, path).data if path.endswith((".yaml", ".yml")) else json.loads(text)
        return frozenset(_find_entries(data, ""))
    except (UsageError, ValueError, RecursionError):
        return None


def _find_entries(node: object, trail: str) -> Iterator[str]:
    """Describes each mapping that runs Delta, after the `trail` of keys that lead to it."""
    if isinstance(node, list):
        for item in node:
            yield from _find_entries(item, trail)
    elif isinstance(node, dict):
        if any(isinstance(value, str) and _RUNS_DELTA.search(value) for value in node.values()):
            yield f"{trail} {sorted(map(str, node.items()))}"
        for key, value in node.items():
            yield from _find_entries(value, f"{trail}/{node.get('matcher', '')}/{key}")

"""The API's prompt cache, by its documented rules. Entries don't expire."""

import json

from tests.support.seen import digest

LOOKBACK = 20


def shortest_prefix(model):
    if "haiku-4-5" in model:
        return 4096
    return 512 if model.endswith(("-5-5", "opus-5")) else 1024


class PromptCache:
    def __init__(self):
        self._entries = set()

    def look_up(self, seen):
        """The request's input usage, and the entries to `store` once its response starts."""
        parts = seen.parts
        marks = [index for index, part in enumerate(parts) if "cache_control" in part.block]
        if "cache_control" in seen.body:
            marks.append(len(parts) - 1)
        shortest = shortest_prefix(seen.body["model"])
        marks = [mark for mark in marks if parts[mark].total_tokens >= shortest]
        reachable = [p for mark in marks for p in parts[max(0, mark + 1 - LOOKBACK) : mark + 1]]
        hits = [part for part in reachable if _key(seen.body, part) in self._entries]
        read = max((part.total_tokens for part in hits), default=0)
        marked = max((parts[mark].total_tokens for mark in marks), default=0)
        usage = {
            "input_tokens": parts[-1].total_tokens - marked,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": marked - read,
        }
        return usage, [_key(seen.body, parts[mark]) for mark in marks]

    def store(self, entries):
        self._entries.update(entries)


def _key(body, part):
    output = body.get("output_config", {})
    settings = [body["model"], output.get("format")]
    if part.role not in ("tools", "system"):
        settings += [body.get("tool_choice"), body.get("thinking"), output.get("effort")]
    return digest(json.dumps(settings, sort_keys=True), part.through)

"""A request that the loopback API received, and views of its prompt."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

RULES_LINE = "Rules to score: "
IMAGE_TOKENS = 1500


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or [])


def text_of(content):
    return "\n".join(_block_text(block) for block in blocks(content))


def _block_text(block):
    if block["type"] == "tool_result":
        return text_of(block.get("content"))
    if block["type"] == "tool_use":
        return f"{block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
    return block.get("text", "")


def count_tokens(text):
    return -(-len(text) // 4)


def digest(*texts):
    return hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()


@dataclass(frozen=True)
class Part:
    """One tool or content block of a prompt."""

    role: str
    block: dict
    before: str
    """A digest of all that precedes it, cache marks aside."""
    through: str
    total_tokens: int


@dataclass
class Seen:
    stage: str
    body: dict
    """In the shape of the Messages API, whichever API received it."""
    headers: dict
    """With names in lower case."""
    usage: dict = field(default_factory=dict)
    path: str = ""
    key: str | None = None
    wire: dict = field(default_factory=dict)
    """The body as it was sent."""

    @property
    def text(self):
        contents = [self.body.get("system"), *(m["content"] for m in self.body["messages"])]
        return "\n".join(filter(None, map(text_of, contents)))

    @property
    def last(self):
        return text_of([m for m in self.body["messages"] if m["role"] == "user"][-1]["content"])

    @property
    def rule_ids(self):
        lines = [line for line in self.text.split("\n") if line.startswith(RULES_LINE)]
        return lines[-1].removeprefix(RULES_LINE).split() if lines else []

    @cached_property
    def parts(self):
        """The prompt in the order in which the API reads it."""
        listed = [("tools", tool) for tool in self.body.get("tools", [])]
        listed += [("system", block) for block in blocks(self.body.get("system"))]
        listed += [(m["role"], b) for m in self.body["messages"] for b in blocks(m["content"])]
        parts, before, total = [], "", 0
        for role, block in listed:
            bare = {key: value for key, value in block.items() if key != "cache_control"}
            text = json.dumps(bare, sort_keys=True, ensure_ascii=False)
            total += IMAGE_TOKENS if block.get("type") == "image" else count_tokens(text)
            parts.append(Part(role, block, before, digest(before, role, text), total))
            before = parts[-1].through
        return parts

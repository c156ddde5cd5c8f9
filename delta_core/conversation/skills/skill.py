"""One skill or custom command: how its file is read, and how its arguments are filled in."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from delta_core.base.prompts import prompt
from delta_core.base.text import escape_controls, normalize_nfc, replace_surrogates
from delta_core.conversation.slash_commands import COMMAND_NAME
from delta_core.review.rules.front_matter import FrontMatter, read_front_matter

MAX_DESCRIPTION = 1024
Owner = Literal["project", "user"]
_IGNORED_KEYS = ("allowed-tools", "disallowed-tools", "hooks", "model", "context", "agent")
_INLINE_COMMAND = re.compile(r"!`[^`\n]+`|^[ \t]*```!", re.M)
_PLACEHOLDER = re.compile(
    r"(\\?)\$(?:ARGUMENTS\[(\d{1,4})\]|(\d{1,4})(?!\w)|\{(CLAUDE_SKILL_DIR)\}|([A-Za-z_]\w*))"
)


@dataclass(frozen=True)
class Skill:
    """A skill's `SKILL.md`, or a custom command, which is a skill without a folder."""

    name: str
    description: str
    body: str
    path: Path
    owner: Owner
    is_command: bool
    argument_hint: str
    argument_names: tuple[str, ...]
    for_user: bool
    """The user can call it as a slash command."""
    for_agent: bool
    """The agent is told of it, and can load it."""
    ignored_keys: tuple[str, ...]
    """Its settings that would change permissions, run programs or choose a model."""

    def expand(self, arguments: str) -> str:
        """Returns the instructions with the arguments filled in. It reads and runs nothing."""
        words = _split_arguments(arguments)
        named = dict.fromkeys(self.argument_names, "")
        named.update(zip(self.argument_names, words, strict=False))
        named |= {"ARGUMENTS": arguments, "CLAUDE_SKILL_DIR": str(self.path.parent)}

        def fill(match: re.Match[str]) -> str:
            escape, index, name = match[1], match[2] or match[3], match[4] or match[5]
            if not index and name not in named:
                return match[0]
            if escape:
                return match[0][1:]
            if index:
                return words[int(index)] if int(index) < len(words) else match[0]
            return named[name]

        parts = [_PLACEHOLDER.sub(fill, self.body)]
        if arguments and not re.search(r"(?<!\\)\$ARGUMENTS\b", self.body):
            parts.append(f"ARGUMENTS: {arguments}")
        if _INLINE_COMMAND.search(self.body):
            parts.append(prompt("conversation/skill_commands"))
        if not self.is_command:
            parts.append(prompt("conversation/skill_files", folder=self.path.parent))
        return replace_surrogates("\n\n".join(parts))


def parse_skill(text: str, path: Path, name: str, owner: Owner, *, is_command: bool) -> Skill:
    """Reads a file's text. `name` comes from its path. Raises ValueError if it is broken."""
    front = read_front_matter(text)
    if not (body := front.body.strip()):
        raise ValueError("it has no instructions")
    # Taken for text, a `disable-model-invocation` in such a block would be lost in silence.
    if not front.values and body.startswith("---\n"):
        raise ValueError("its front matter does not start with a `key: value` line")
    given = "" if is_command else front.get_text("name")
    name = given if COMMAND_NAME.fullmatch(given) else "-".join(normalize_nfc(name).split())
    if not COMMAND_NAME.fullmatch(name):
        raise ValueError("its name is not up to 64 letters, digits, `-`, `_` and `.`")
    summary = front.get_text("description") or body.partition("\n")[0].lstrip("# ")
    description = " ".join(f"{summary} {front.get_text('when_to_use')}".split())
    return Skill(
        name=name.lower(),
        description=escape_controls(description[:MAX_DESCRIPTION]),
        body=body,
        path=path,
        owner=owner,
        is_command=is_command,
        argument_hint=escape_controls(_read_hint(front)),
        argument_names=tuple(" ".join(front.get_list("arguments")).split()),
        for_user=_read_switch(front, "user-invocable", default=True),
        for_agent=not _read_switch(front, "disable-model-invocation", default=False),
        ignored_keys=tuple(key for key in _IGNORED_KEYS if front.values.get(key)),
    )


def _read_hint(front: FrontMatter) -> str:
    # To YAML, the usual hint `[message]` is a list.
    if isinstance(front.values.get("argument-hint"), list):
        return f"[{', '.join(front.get_list('argument-hint'))}]"
    return " ".join(front.get_text("argument-hint").split())


def _read_switch(front: FrontMatter, key: str, *, default: bool) -> bool:
    value = "".join(front.get_list(key)).lower() or str(default).lower()
    if value not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"its `{key}` is neither true nor false")
    return value in ("true", "yes", "on", "1")


def _split_arguments(arguments: str) -> list[str]:
    """Splits at spaces, except in quotes. A lone quote, as in "it's", is an ordinary character."""
    lexer = shlex.shlex(arguments, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        return arguments.split()

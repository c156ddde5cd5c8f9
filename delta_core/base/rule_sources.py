"""The files that hold a project's rules, as each coding tool names them, and its settings.

A new format of rules is one entry in `SOURCES`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import Literal

from delta_core.base.globs import compile_exact, expand_braces

PROJECT_FILE = ".delta.yaml"
"""The project's settings, at its root."""

Syntax = Literal[
    "plain", "paths", "cursor", "copilot", "windsurf", "kiro", "coderabbit", "greptile"
]
"""How a file says which paths it governs. `rules/formats.py` has a reader for each."""


@dataclass(frozen=True)
class Source:
    """One kind of rule file."""

    tool: str
    """The tool that reads it unasked. "agents" stands for all those that read AGENTS.md."""
    files: str
    """A glob, from the folder that such a file governs."""
    syntax: Syntax = "plain"
    unless: str = ""
    """A glob for files that `files` matches, and that are not rules."""
    replaced_by: str = ""
    """A glob for the files whose presence in the same folder switches this one off."""
    root_only: bool = False
    unread: str = ""
    """Why it is in force only if `rules.include` names it. Empty means that it always is."""


# The first entry that matches a path decides, so a tool's own folder comes before the bare names.
SOURCES = (
    Source("claude", ".claude/rules/**/*.md", "paths"),
    Source("claude", ".claude/CLAUDE{,.local}.md"),
    Source("agents", ".claude/AGENTS.md"),
    Source("cursor", ".cursor/rules/**/*.mdc", "cursor"),
    Source("cursor", ".cursorrules"),
    Source("bugbot", ".cursor/BUGBOT.md"),
    Source("copilot", ".github/copilot-instructions.md"),
    Source("copilot", ".github/instructions/**/*.instructions.md", "copilot"),
    Source("gemini-review", ".gemini/styleguide.md", root_only=True),
    Source("windsurf", "{.devin,.windsurf}/rules/**/*.md", "windsurf"),
    Source("windsurf", ".windsurfrules"),
    Source(
        "cline",
        ".clinerules{,/**/*.md,/**/*.txt}",
        "paths",
        unless=".clinerules/{workflows,hooks,skills}/**",
    ),
    Source("roo", ".roo/rules{,-code}/**", unless="**/{.*,*~,*.bak,*.cache,*.log,*.swp,*.tmp}"),
    Source("roo", ".roorules", replaced_by=".roo/rules/**"),
    Source("roo", ".roorules-code", replaced_by=".roo/rules-code/**"),
    Source("kiro", ".kiro/steering/**/*.md", "kiro"),
    Source("junie", ".junie/{AGENTS.md,guidelines.md,guidelines/**/*.md}"),
    Source("coderabbit", ".coderabbit.{yaml,yml}", "coderabbit", root_only=True),
    Source("greptile", ".greptile/rules.md"),
    Source("greptile", ".greptile/config.json", "greptile"),
    Source("greptile", "greptile.json", "greptile", replaced_by=".greptile/**"),
    Source("ruler", ".ruler/**/*.md", unless=".ruler/{skills,agents}/**"),
    Source("rulesync", ".rulesync/rules/**/*.md", "paths"),
    Source("agents", "AGENTS.{override,local}.md"),
    Source("agents", "AGENTS.md", replaced_by="AGENTS.override.md"),
    Source("roo", "AGENT.md", replaced_by="AGENTS{,.override}.md"),
    Source("claude", "CLAUDE{,.local}.md"),
    Source("gemini", "GEMINI.md"),
    Source("cursor", ".cursor/rules/**/*.md", "paths", unread="Cursor reads only .mdc files there"),
    Source(
        "copilot",
        ".github/instructions/**/*.md",
        "paths",
        unread="Copilot reads only names that end in .instructions.md",
    ),
    Source("roo", "{.roo/rules-*/**,.roorules-*}", unread="Roo reads it only in one of its modes"),
    Source("claude-review", "REVIEW.md", unread="a file of this name is often meant for people"),
    Source(
        "other",
        "{{.agent,.agents,.aiassistant,.amazonq,.augment,.continue,.kilo,.kilocode,.kody,.qwen,"
        ".trae}/rules/**/*.md,.coderabbit/instructions/*.md,.goosehints,QWEN.md,WARP.md}",
        "paths",
        unread="Delta does not know when its tool applies it",
    ),
)

MAIN_NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
"""The first of these in a folder is its main file, whose rules get the shortest ids."""


@dataclass(frozen=True)
class Recognized:
    """What a path says about a rule file."""

    source: Source
    folder: str
    """The folder that the file governs. Empty means the project's root."""
    right_case: bool


@lru_cache(maxsize=4096)
def find_source(path: str) -> Recognized | None:
    """Recognises a rule file by its path, in any letter case. None means that it is not one."""
    if not is_near_rules(path):
        return None
    parts = path.split("/")
    for source in SOURCES:
        first_names = tuple(_list_first_names(source.files))
        for depth, part in enumerate(parts):
            if not part.lower().startswith(first_names):
                continue
            folder, rest = "/".join(parts[:depth]), "/".join(parts[depth:])
            if not matches_glob(source.files, rest, ignore_case=True):
                continue
            if source.unless and matches_glob(source.unless, rest):
                break
            found = Recognized(source, folder, matches_glob(source.files, rest))
            return None if _is_ordinary_page(found, rest) else found
    return None


def is_guideline_file(path: str) -> bool:
    """Whether Delta looks for rules at this path.

    Ignores letter case, because macOS does so when it opens a file.
    """
    found = find_source(path)
    return found is not None and not found.source.unread


def _is_ordinary_page(found: Recognized, name: str) -> bool:
    """Whether a file such as `docs/gemini.md` or `review.md` has a rule file's name by chance."""
    if found.right_case or name.startswith(".") or name.lower() in map(str.lower, MAIN_NAMES):
        return False
    return bool(found.folder or found.source.unread)


def is_near_rules(path: str) -> bool:
    """A quick test, which is true of every rule file and of everything in a tool's folder."""
    lower = f"/{path.lower()}"
    hidden, bare = _split_first_names()
    return lower.endswith(bare) or ("/." in lower and any(name in lower for name in hidden))


def may_hold_rules(folder: str) -> bool:
    """Whether a tool looks for rule files in this folder, as it does in `.claude/rules`."""
    return is_near_rules(folder) and (
        f"/{folder}".endswith(_list_folders()) or find_source(f"{folder}/any.md") is not None
    )


def matches_glob(glob: str, path: str, *, ignore_case: bool = False) -> bool:
    """Whether a whole path matches a glob of `SOURCES`."""
    return _compile(glob, ignore_case)(path)


@cache
def _compile(glob: str, ignore_case: bool) -> Callable[[str], bool]:
    return compile_exact(expand_braces([glob]), ignore_case=ignore_case)


@cache
def _list_first_names(files: str) -> frozenset[str]:
    """How the paths of a source's files begin, in lower case."""
    return frozenset(re.split("[/*]", glob)[0].lower() for glob in expand_braces([files]))


@cache
def _split_first_names() -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The first names of all sources, each after a slash: the hidden ones, and the others."""
    names: set[str] = set()
    for source in SOURCES:
        names.update(f"/{name}" for name in _list_first_names(source.files))
    hidden = {name for name in names if name.startswith("/.")}
    return tuple(hidden), tuple(names - hidden)


@cache
def _list_folders() -> tuple[str, ...]:
    """The folders on the way to any source's files, each after a slash."""
    folders: set[str] = set()
    for glob in expand_braces([source.files for source in SOURCES]):
        folders.update(f"/{folder}" for folder in PurePosixPath(glob).parents[:-1])
    return tuple(folders)

"""`delta rules`: show the rules as parsed, or draft checks for them."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delta_core.base.text import escape_controls, pluralize, replace_surrogates
from delta_core.errors import UsageError
from delta_tui.cli import flags
from delta_tui.cli.output import print_json

if TYPE_CHECKING:
    from delta_core.base.schema.rulebook import Rule, Rulebook, Section
    from delta_core.review.checks.suite import CheckSuite
    from delta_core.settings import Options

_INTERNAL_FIELDS = {"patterns", "also_under", "secondary", "arrived", "asides", "aliases"}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=["suggest"], help="have the reviewer's model draft checks")
    flags.add_format(parser, "table", "json")
    add("--for", dest="path", metavar="PATH", help="show only the rules that govern this file")
    flags.add_project(parser)
    flags.add_reviewer(parser)


def main(arguments: Namespace) -> int:
    """Print the rules, or with `suggest` draft checks for them."""
    options = flags.build_options(arguments)
    as_json = arguments.format == "json"
    if arguments.action == "suggest":
        import asyncio

        asyncio.run(_suggest(options, as_json))
    else:
        _show(options, as_json, arguments.path)
    return 0


def _show(options: Options, as_json: bool, path: str | None) -> None:
    from pydantic_core import to_json

    from delta_core.base.storage import project_root
    from delta_core.review.checks.suite import CheckSuite
    from delta_core.review.project import bind_settings, load_rulebook
    from delta_core.settings.config import load_settings

    root = project_root(options.work_dir)
    paths = [] if path is None else [_locate(path, options.work_dir, root)]
    rulebook = load_rulebook(options)
    suite = CheckSuite([], rulebook, root)
    try:
        rulebook, suite = bind_settings(rulebook, load_settings(root, options), root)
    finally:
        # Even with a broken check or level: mending it takes the ids that this prints.
        shown = rulebook.governing(paths) if paths else rulebook
        if as_json:
            # With thousands of rules, `json.dumps` is slow to indent.
            print(to_json(_dump_rulebook(shown, suite), indent=2, ensure_ascii=True).decode())
        else:
            print(escape_controls(_format_table(shown, suite)))
        for warning in rulebook.warnings:
            print(f"warning: {escape_controls(warning)}", file=sys.stderr)


def _locate(path: str, work_dir: Path, root: Path) -> str:
    """Return a path that the user typed, relative to the project's root. It need not exist."""
    file = Path(os.path.normpath(work_dir.resolve() / os.path.expanduser(path)))
    for candidate in (file, Path(os.path.realpath(file))):
        if candidate.is_relative_to(root):
            return candidate.relative_to(root).as_posix()
    raise UsageError(f"{path} is outside the project.", f"Give --for a path in {root}.")


def _dump_rulebook(rulebook: Rulebook, suite: CheckSuite) -> dict[str, Any]:
    sections = []
    for section in rulebook.sections:
        heading = section.model_dump(include={"id", "title", "under"})
        sections.append(heading | {"rules": [_dump_rule(rule, suite) for rule in section.rules]})
    facts = rulebook.model_dump(include={"bundled", "sources", "warnings", "skipped"})
    return facts | {"sections": sections}


def _dump_rule(rule: Rule, suite: CheckSuite) -> dict[str, Any]:
    checks = [check.model_dump(exclude_defaults=True) for check in suite.list_checks(rule.id)]
    facts = rule.model_dump(exclude=_INTERNAL_FIELDS)
    scope, *globs = map(replace_surrogates, (rule.scope, *rule.globs))
    return facts | {
        "scope": scope,
        "globs": globs,
        "fingerprint": rule.fingerprint,
        "checks": checks,
    }


def _format_table(rulebook: Rulebook, suite: CheckSuite) -> str:
    lines = []
    if rulebook.bundled:
        lines += ["No AGENTS.md was found here, so Delta's bundled guidelines apply.", ""]
    for section in rulebook.sections:
        lines += [*_format_section(section, suite, len(rulebook.sources) > 1), ""]
    checked = sum(bool(suite.list_checks(rule.id)) for rule in rulebook.rules)
    if rulebook.skipped:
        lines.append("Not in force")
        for file in rulebook.skipped:
            lines += [f"  {file.path}", *_wrap(file.reason, "    ")]
        lines.append("")
    lines.append(
        f"{pluralize(len(rulebook.rules), 'rule')} in "
        f"{pluralize(len(rulebook.sections), 'section')}, "
        f"{_count_levels(rulebook)}{checked} with checks, from {', '.join(rulebook.sources)}"
    )
    if not checked:
        lines.append("`delta rules suggest` drafts checks for them.")
    return "\n".join(lines)


def _count_levels(rulebook: Rulebook) -> str:
    """Return a count such as "3 warn, 2 off, ", or "" if every rule blocks."""
    counts = Counter(rule.level for rule in rulebook.rules)
    return "".join(f"{count} {level}, " for level, count in counts.items() if level != "block")


def _describe_level(rule: Rule) -> str:
    """Returns "" for a rule that blocks at every turn."""
    if rule.due == "publish" and rule.level != "off":
        return f"{rule.level}, due at publishing"
    return "" if rule.level == "block" else rule.level


def _format_section(section: Section, suite: CheckSuite, name_file: bool) -> list[str]:
    """Return a section's lines. With `name_file`, its heading says which file it is from."""
    first = section.rules[0]
    scope = f", governs {first.describe_scope()}" if first.is_scoped else ""
    origin = f"  ({first.path}{scope})" if name_file or scope else ""
    lines = [f"{section.id}  {section.title}{origin}"]
    id_width = max(len(rule.id) for rule in section.rules)
    context = ""
    for rule in section.rules:
        if rule.context != context:
            context = rule.context
            lines.append("")
            if context:
                lines += _wrap(context, "  ")
        lines += _wrap(rule.text, f"  {rule.id:<{id_width}}  ")
        for label, note in _list_notes(rule, first.describe_scope(), suite):
            lines += _wrap(note, f"  {'':<{id_width}}  [{label}] ")
    return lines


def _list_notes(rule: Rule, section_scope: str, suite: CheckSuite) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each note that is shown under a rule."""
    from delta_core.review.checks.bound import describe_check

    if level := _describe_level(rule):
        yield "level", level
    scope = rule.describe_scope()
    if scope and scope != section_scope:
        yield "governs", scope
    if rule.also:
        yield "also in", ", ".join(f"{place.path}:{place.line}" for place in rule.also)
    if rule.references:
        yield "links to", ", ".join(rule.references)
    for check in suite.list_checks(rule.id):
        yield "sufficient check" if check.sufficient else "check", describe_check(check)


def _wrap(text: str, prefix: str) -> list[str]:
    """Return text as lines, with `prefix` before the first and the others indented to match.

    Lines for a terminal are wrapped. Those for a pipe stay whole, so that grep finds them.
    """
    lines = text.split("\n")
    if sys.stdout.isatty():
        room = max(shutil.get_terminal_size().columns - len(prefix), 20)
        wrapped = []
        for line in lines:
            wrapped += textwrap.wrap(line, room) or [""]
        lines = wrapped
    first, *later = lines
    return [prefix + first, *(" " * len(prefix) + line for line in later)]


async def _suggest(options: Options, as_json: bool) -> None:
    from delta_core.base.rule_sources import PROJECT_FILE
    from delta_core.base.storage import project_root
    from delta_core.review.checks.suggest import review_drafts
    from delta_core.review.standalone.suggesting import suggest_checks
    from delta_tui.cli.terminal import Terminal, is_interactive

    terminal = Terminal()
    drafts = await suggest_checks(options, terminal.show)
    if as_json:
        print_json({"drafts": [draft.model_dump(exclude_defaults=True) for draft in drafts]})
    elif not drafts:
        print("No rule without a check lends itself to one.")
    elif is_interactive():
        saved = await review_drafts(drafts, project_root(options.work_dir), terminal.ask)
        print(f"Added {pluralize(saved, 'check')} to {PROJECT_FILE}.")
    else:
        print(escape_controls("\n\n".join(draft.describe() for draft in drafts)))
        print("Nothing was written. To accept drafts, run this in a terminal.", file=sys.stderr)

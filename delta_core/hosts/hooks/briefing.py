"""Writes what a hooked agent is told about the review, and the rules that it would not read."""

from bisect import bisect_right

from delta_core.base.git.file_names import format_names
from delta_core.base.prompts import prompt
from delta_core.base.rule_sources import find_source
from delta_core.base.schema.rulebook import Rule, Rulebook
from delta_core.base.text import pluralize, truncate_middle
from delta_core.hosts.hooks.dialect import MAX_TEXT, Dialect
from delta_core.review.rules.render import list_guides, render

_ROOM_FOR_GUIDES = 1_500
_ROOM_FOR_RULES = MAX_TEXT - 1_500


def write_briefing(rulebook: Rulebook, dialect: Dialect) -> str:
    """Tells the agent about the review, with the rules that it lacks, as many as fit.

    It is also told to read the guides that they link to, which no agent loads by itself.
    """
    fallback = dialect.fallback_rules
    if any(_is_read_by_agent(dialect, path) for path in rulebook.sources):
        fallback = ""

    def is_unread(rule: Rule) -> bool:
        paths = (rule.path, *(copy.path for copy in rule.also))
        return not any(path == fallback or _is_read_by_agent(dialect, path) for path in paths)

    unread = rulebook.drop_off_rules().where(is_unread)
    guides = truncate_middle(list_guides(rulebook), _ROOM_FOR_GUIDES)
    room = _ROOM_FOR_RULES - len(guides.encode())
    # The rules for all files come first, since they are the likeliest to matter.
    rules = sorted(unread.rules, key=lambda rule: rule.is_scoped)

    def render_first(count: int) -> str:
        ids = {rule.id for rule in rules[:count]}
        return render(unread.where(lambda rule: rule.id in ids))

    counts = range(1, len(rules) + 1)
    fitting = bisect_right(counts, room, key=lambda n: len(render_first(n).encode()))
    parts = [prompt("hosts/hook_review")]
    if fallback in rulebook.sources:
        parts.append(prompt("hosts/hook_own_rules", file=fallback))
    if fitting:
        parts.append(prompt("hosts/hook_rules", rules=render_first(fitting)))
    if rest := rules[fitting:]:
        files = truncate_middle(format_names({rule.path for rule in rest}), 600)
        parts.append(
            prompt("hosts/hook_more_rules", count=pluralize(len(rest), "more rule"), files=files)
        )
    return "\n\n".join(filter(None, [*parts, guides]))


def _is_read_by_agent(dialect: Dialect, path: str) -> bool:
    """Whether the agent is sure to read this file of rules by itself."""
    found = find_source(path)
    if not (found and found.right_case and found.source.tool in dialect.rule_tools):
        return False
    # Of the files that several agents share, only the one at the root is read by all of them.
    return path == "AGENTS.md" if found.source.tool == "agents" else not found.source.unread

"""The rulebook as text for a model."""

from delta_core.base.git.file_names import format_names
from delta_core.base.prompts import prompt
from delta_core.base.schema.rulebook import Rule, Rulebook, Section
from delta_core.base.text import escape_controls

_NEAREST_WINS = (
    "Each section names the file it comes from and what it governs. Where two rules conflict over "
    "a file, the rule from the folder nearest to that file wins, and the other does not apply."
)


def render(rulebook: Rulebook) -> str:
    """Every rule word for word, with its id, section and context."""
    parts = []
    if any(rule.scope for rule in rulebook.rules):
        parts.append(_NEAREST_WINS)
    parts += [_render_section(section) for section in rulebook.sections if section.rules]
    return "\n\n".join(parts)


def render_for_agent(rulebook: Rulebook) -> str:
    """The rules, followed by the guides that their reader is judged by and should read."""
    return "\n\n".join(filter(None, (render(rulebook), list_guides(rulebook))))


def list_guides(rulebook: Rulebook) -> str:
    """Tells an agent to read the documents that the reviewer gets. It is "" if there are none."""
    rules_by_guide: dict[str, list[Rule]] = {}
    for rule in rulebook.drop_off_rules().rules:
        for path in rule.references:
            rules_by_guide.setdefault(path, []).append(rule)
    lines = []
    for path, rules in rules_by_guide.items():
        ids = format_names([rule.id for rule in rules], most=5)
        scopes = {rule.describe_scope() for rule in rules}
        scope = f", for {scopes.pop()}" if len(scopes) == 1 else ""
        lines.append(escape_controls(f"- {path} (rule {ids}{scope})"))
    return prompt("review/guides_to_read", guides="\n".join(lines)) if lines else ""


def _render_section(section: Section) -> str:
    first = section.rules[0]
    source = f'{first.path}, under "{section.under}"' if section.under else first.path
    scope = first.describe_scope()
    mixed = any(rule.describe_scope() != scope for rule in section.rules)
    origin = f"From {source}." if mixed else f"From {source}. Governs {scope}."
    lines = [f"## Section {section.id}: {section.title}", origin]
    context = None
    for rule in section.rules:
        if rule.context != context:
            lines.append("")
            if rule.context or context:
                lines.append(f"Context for the next rules: {rule.context or 'none'}")
            context = rule.context
        lines += _render_rule(rule, with_scope=mixed)
    return "\n".join(lines)


def _render_rule(rule: Rule, *, with_scope: bool) -> list[str]:
    lines = [f"[{rule.id}] {rule.text}"]
    if rule.asides:
        lines.append(f"(Next to it in the file, and no rule: {' | '.join(rule.asides)})")
    if rule.level == "off":
        lines.append("(Background: it is not scored, and any scored rule wins over it.)")
    if with_scope:
        lines.append(f"(Governs {rule.describe_scope()}.)")
    for heading in rule.also_under:
        lines.append(f"(The same rule also stands under {heading}.)")
    return lines

"""The rulebook as text for a model."""

from delta_core.base.schema.rulebook import Rule, Rulebook, Section

_NEAREST_WINS = (
    "Each section names the file it comes from and what it governs. Where two rules conflict over "
    "a file, the rule from the folder nearest to that file wins, and the other does not apply."
)


def render(rulebook: Rulebook) -> str:
    """Every rule word for word, with its id, section and context."""
    parts = [_NEAREST_WINS] if any(rule.scope for rule in rulebook.rules) else []
    parts += [_render_section(section) for section in rulebook.sections if section.rules]
    return "\n\n".join(parts)


def _render_section(section: Section) -> str:
    first = section.rules[0]
    source = f'{first.path}, under "{section.under}"' if section.under else first.path
    scope = first.describe_scope()
    mixed = any(rule.describe_scope() != scope for rule in section.rules)
    lines = [
        f"## Section {section.id}: {section.title}",
        f"From {source}." if mixed else f"From {source}. Governs {scope}.",
    ]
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
    if rule.level == "off":
        lines.append("(Background: it is not scored, and any scored rule wins over it.)")
    if with_scope:
        lines.append(f"(Governs {rule.describe_scope()}.)")
    return lines + [f"(The same rule also stands under {heading}.)" for heading in rule.also_under]

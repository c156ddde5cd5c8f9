"""The rulebook, and the documents that its rules link to, as text for a model."""

from collections.abc import Mapping

from delta_core.base.prompts import prompt
from delta_core.base.schema.rulebook import Rule, Rulebook, Section
from delta_core.base.text import code_block, escape_controls

DOCUMENT_BUDGET = 60_000
"""The characters of linked documents that go into a first pass."""

_NEAREST_WINS = (
    "Each section names the file it comes from and what it governs. Where two rules conflict over "
    "a file, the rule from the folder nearest to that file wins, and the other does not apply."
)


def render(rulebook: Rulebook) -> str:
    """Every rule word for word, with its id, section and context."""
    parts = [_NEAREST_WINS] if any(rule.scope for rule in rulebook.rules) else []
    parts += [_render_section(section) for section in rulebook.sections if section.rules]
    return "\n\n".join(parts)


def render_documents(rulebook: Rulebook, budget: int = DOCUMENT_BUDGET) -> str:
    """The documents that the rules link to, or "" if there are none.

    They share `budget` characters, and one that is cut short says where it stops.
    """
    linked_by: dict[str, list[str]] = {}
    for rule in rulebook.rules:
        for path in rule.references:
            if path in rulebook.documents:
                linked_by.setdefault(path, []).append(rule.id)
    texts = {path: rulebook.documents[path].rstrip() for path in linked_by}
    shown = _fit_to_budget(texts, budget)
    parts = [
        _render_document(path, ids, texts[path], shown[path]) for path, ids in linked_by.items()
    ]
    return prompt("review/linked_documents", documents="\n\n".join(parts)) if parts else ""


def _fit_to_budget(texts: Mapping[str, str], budget: int) -> dict[str, str]:
    """Gives each text an equal share, in whole lines. What a short one leaves goes to the rest."""
    shown: dict[str, str] = {}
    for path in sorted(texts, key=lambda path: len(texts[path])):
        text, share = texts[path], max(budget, 0) // (len(texts) - len(shown))
        shown[path] = text if len(text) <= share else text[:share].rpartition("\n")[0]
        budget -= len(shown[path])
    return shown


def _render_document(path: str, rule_ids: list[str], text: str, shown: str) -> str:
    name = escape_controls(path).replace("\n", " ")
    lines = [f"## Document {name}", f"Linked from: {', '.join(rule_ids)}"]
    if shown:
        lines.append(code_block(escape_controls(shown)))
    if shown != text:
        first, last = shown.count("\n") + 2 if shown else 1, text.count("\n") + 1
        lines.append(f"[Lines {first} to {last} of {name} are left out for lack of room.]")
    return "\n".join(lines)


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

"""Parsed guidelines."""

from collections.abc import Callable, Iterable

from delta_core.base.record import Record


class Rule(Record):
    """One guideline in its author's words, with the file and line that it came from."""

    id: str
    text: str
    context: str = ""
    """What the rule needs to be read correctly: its subheading and its list's lead-in."""
    path: str
    line: int
    scope: str = ""
    """The folder, from the project's root, that the rule governs. Empty means everywhere."""

    def governs(self, path: str) -> bool:
        """Whether the rule applies to a path, given from the project's root."""
        return not self.scope or f"{path}/".startswith(f"{self.scope}/")


class Section(Record):
    """The rules under one heading of a guideline file."""

    id: str
    title: str
    under: str = ""
    """The file's title, where one stands above its sections."""
    rules: list[Rule]


class Rulebook(Record):
    """All the rules in force. `bundled` means that Delta's defaults stand in for the project's."""

    bundled: bool = False
    sources: list[str]
    """Every file that was read, imports too, from the project's root."""
    warnings: list[str] = []
    sections: list[Section]

    @property
    def rules(self) -> list[Rule]:
        return [rule for section in self.sections for rule in section.rules]

    def where(self, keep: Callable[[Rule], bool]) -> "Rulebook":
        """The same rulebook with only some rules. Ids stay as they are."""
        sections = [
            section.model_copy(update={"rules": rules})
            for section in self.sections
            if (rules := [rule for rule in section.rules if keep(rule)])
        ]
        return self.model_copy(update={"sections": sections})

    def governing(self, paths: Iterable[str]) -> "Rulebook":
        """The rules that hold everywhere, and the nested ones that govern any of `paths`."""
        listed = list(paths)
        scopes = {rule.scope: rule for rule in self.rules}
        held = {s for s, rule in scopes.items() if not s or any(map(rule.governs, listed))}
        return self.where(lambda rule: rule.scope in held)

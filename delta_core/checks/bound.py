"""A check from the settings, validated and tied to its rule."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from delta_core.base.globs import matcher
from delta_core.base.regexes import searcher
from delta_core.base.text import normalize_nfc, replace_surrogates
from delta_core.checks import command_line
from delta_core.checks.syntax import CodePattern
from delta_core.errors import UsageError
from delta_core.schema.check_result import CheckResult, Outcome
from delta_core.schema.report import Finding
from delta_core.schema.rulebook import Rule, Rulebook
from delta_core.settings import Check

MAX_FINDINGS = 50
_ID = re.compile(r"\d+(\.\d+)*")
_LIST_THEM = "`delta rules` lists the rules and their ids."
T = TypeVar("T")


class RuleIndex:
    """Finds a rule by its id, or by a phrase that only it has."""

    def __init__(self, rulebook: Rulebook) -> None:
        self._by_id = {rule.id: rule for rule in rulebook.rules}
        self._texts = [(rule, plain(rule.text)) for rule in self._by_id.values()]

    def holding(self, phrase: str) -> list[Rule]:
        wanted = plain(phrase)
        return [rule for rule, text in self._texts if wanted and wanted in text]

    def find(self, name: str) -> Rule:
        name = name.strip()
        if name in self._by_id:
            return self._by_id[name]
        if _ID.fullmatch(name):
            raise UsageError(f"A check names rule {name}, but no rule has that id.", _LIST_THEM)
        rules = self.holding(name) or [
            rule for rule, text in self._texts if plain(name) in f"{plain(rule.context)} {text}"
        ]
        if not rules:
            raise UsageError(
                f'A check names the rule "{name}", but no rule has that id or phrase.', _LIST_THEM
            )
        if len(rules) > 1:
            ids = ", ".join(rule.id for rule in rules[:10])
            raise UsageError(
                f'A check names the rule "{name}", which is ambiguous: '
                f"{len(rules)} rules have that phrase ({ids}).",
                "Use a longer phrase, or an id.",
            )
        return rules[0]


def plain(text: str) -> str:
    """Text without case, emphasis or line breaks."""
    return " ".join(re.sub(r"[*`]", "", normalize_nfc(text)).casefold().split())


def label(check: Check) -> str:
    value = getattr(check, check.kind)
    text = f"{check.kind}: {value if isinstance(value, str) else ', '.join(value)}"
    if check.require_changed:
        text += f", require_changed: {', '.join(check.require_changed)}"
    return f"{text} (in {', '.join(check.files)})" if check.files else text


class BoundCheck:
    def __init__(self, check: Check, rule: Rule) -> None:
        self.check = check
        self.rule = rule
        self._in_files = self._built("files", matcher, "Write it as in .gitignore.")
        for key in ("forbid_paths", "when_changed", "require_changed"):
            self._built(key, matcher, "Write it as in .gitignore.")
        if check.kind in ("forbid_added", "commit_subject", "forbid_command"):
            remedy = "Write a regular expression, with a backslash before a literal ( [ . * + or ?"
            self._built(check.kind, searcher, remedy)
        if check.run:
            self._built("run", command_line.script, "Write {files} as a word of its own.")
        self.code: CodePattern | None = None
        if check.forbid_code:
            self.code = self._built(
                "forbid_code",
                lambda pattern: CodePattern(pattern, check.language or "", check.files),
                "Give an ast-grep pattern and its language, such as eval($$$) and python.",
            )

    def _built(self, key: str, build: Callable[..., T], remedy: str) -> T:
        value = getattr(self.check, key)
        try:
            return build(value)
        except ValueError as error:
            raise UsageError(
                f"The check for rule {self.rule.id} has a bad `{key}` ({value}): {error}.", remedy
            ) from error

    def sees(self, path: str) -> bool:
        return self.rule.governs(path) and self._in_files(path)

    def sees_any(self, paths: Iterable[str]) -> bool:
        """True for a check that is limited to no files, whatever the paths are."""
        return not (self.rule.scope or self.check.files) or any(map(self.sees, paths))

    def result(
        self, outcome: Outcome, reason: str, fix: str = "", findings: Sequence[Finding] = ()
    ) -> CheckResult:
        if len(findings) > MAX_FINDINGS:
            reason += f" The first {MAX_FINDINGS} of {len(findings):,} places are listed."
        return CheckResult(
            rule_id=self.rule.id,
            label=label(self.check),
            outcome=outcome,
            sufficient=self.check.sufficient,
            reason=replace_surrogates(reason),
            fix=replace_surrogates(fix),
            findings=list(findings[:MAX_FINDINGS]),
        )

    def skipped(self) -> CheckResult:
        return self.result("skipped", "Nothing in the change is in this check's scope.")

"""A check from the settings, validated and tied to its rule."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from delta_core.base.globs import compile_globs
from delta_core.base.lookalikes import find_lookalike
from delta_core.base.regexes import compile_search
from delta_core.base.text import replace_surrogates
from delta_core.checks import command_line
from delta_core.checks.syntax import CodePattern
from delta_core.errors import UsageError
from delta_core.schema.check_result import CheckResult, Outcome
from delta_core.schema.report import Finding
from delta_core.schema.rulebook import Rule, Rulebook, normalize_phrase
from delta_core.settings import Check

MAX_FINDINGS = 50
_PHRASE_WORDS = range(6, 21)
_ID = re.compile(r"\d+(\.\d+)*")
_FINGERPRINT = re.compile(r"[0-9a-f]{12}")
_LIST_THEM = "`delta rules` lists the rules and their ids."
T = TypeVar("T")


class RuleIndex:
    """Finds a rule by its id, its fingerprint, or a phrase that only it has."""

    def __init__(self, rulebook: Rulebook) -> None:
        self._rulebook = rulebook
        self._by_id = {rule.id: rule for rule in rulebook.rules}
        self._texts = [(rule, normalize_phrase(rule.text)) for rule in self._by_id.values()]

    def find_by_phrase(self, phrase: str) -> list[Rule]:
        """The rules whose text holds the phrase, ignoring case and emphasis."""
        wanted = normalize_phrase(phrase)
        return [rule for rule, text in self._texts if wanted and wanted in text]

    def choose_name(self, rule: Rule) -> str:
        """A phrase from the rule, because generated ids shift when the file is edited."""
        words = re.sub(r"[*`]", "", rule.text.partition("\n")[0]).split()
        for count in _PHRASE_WORDS:
            phrase = " ".join(words[:count])[:120].rstrip(".,:; ")
            if any(map(str.isalpha, phrase)) and self.find_by_phrase(phrase) == [rule]:
                return phrase
        return rule.id

    def find(self, name: str, named_by: str = "A check") -> Rule:
        """The one rule with this id or phrase. Raises UsageError if there are none or several."""
        name = name.strip()
        if rule := self._by_id.get(name) or (
            _FINGERPRINT.fullmatch(name) and self._rulebook.find(name)
        ):
            return rule
        if _ID.fullmatch(name):
            raise UsageError(f"{named_by} names rule {name}, but no rule has that id.", _LIST_THEM)
        rules = self._find_best_matches(normalize_phrase(name))
        if not rules:
            raise UsageError(
                f'{named_by} names the rule "{name}", but no rule has that id or phrase.',
                self._describe_lookalike(normalize_phrase(name)) or _LIST_THEM,
            )
        if len(rules) > 1:
            ids = ", ".join(rule.id for rule in rules[:10])
            raise UsageError(
                f'{named_by} names the rule "{name}", which is ambiguous: '
                f"{len(rules)} rules have that phrase ({ids}).",
                "Use a longer phrase, or an id.",
            )
        return rules[0]

    def _describe_lookalike(self, wanted: str) -> str:
        """Names a rule whose words only look like the phrase, or returns ""."""
        for rule, text in self._texts:
            if alike := find_lookalike(wanted, f"{normalize_phrase(rule.context)} {text}"):
                return f"Rule {rule.id} looks the same, but has {alike.difference}. Copy its text."
        return ""

    def _find_best_matches(self, wanted: str) -> list[Rule]:
        """Prefers main files to other files, and then a rule's own text to its context.

        So another tool's file, or one that a pull brings, never takes a check from its rule.
        """
        ranked = [
            ((rule.arrived, rule.secondary, wanted not in text), rule)
            for rule, text in self._texts
            if wanted in text
            or (rule.context and wanted in f"{normalize_phrase(rule.context)} {text}")
        ]
        best = min((rank for rank, _ in ranked), default=None)
        return [rule for rank, rule in ranked if rank == best]


def describe_check(check: Check) -> str:
    """A check's kind, pattern and files on one line."""
    value = getattr(check, check.kind)
    text = f"{check.kind}: {value if isinstance(value, str) else ', '.join(value)}"
    if check.require_changed:
        text += f", require_changed: {', '.join(check.require_changed)}"
    return f"{text} (in {', '.join(check.files)})" if check.files else text


class BoundCheck:
    """A check with the rule that it enforces. Raises UsageError if a pattern in it is bad."""

    def __init__(self, check: Check, rule: Rule) -> None:
        self.check = check
        self.rule = rule
        self._in_files = self._compile("files", compile_globs, "Write it as in .gitignore.")
        for key in ("forbid_paths", "when_changed", "require_changed"):
            self._compile(key, compile_globs, "Write it as in .gitignore.")
        if check.kind in ("forbid_added", "commit_subject", "forbid_command"):
            remedy = "Write a regular expression, with a backslash before a literal ( [ . * + or ?"
            self._compile(check.kind, compile_search, remedy)
        if check.run:
            self._compile("run", command_line.build_script, "Write {files} as a word of its own.")
        self.code: CodePattern | None = None
        if check.forbid_code:
            self.code = self._compile(
                "forbid_code",
                lambda pattern: CodePattern(pattern, check.language or "", check.files),
                "Give an ast-grep pattern and its language, such as eval($$$) and python.",
            )

    def _compile(self, key: str, build: Callable[..., T], remedy: str) -> T:
        value = getattr(self.check, key)
        try:
            return build(value)
        except ValueError as error:
            raise UsageError(
                f"The check for rule {self.rule.id} has a bad `{key}` ({value}): {error}.", remedy
            ) from error

    def covers(self, path: str) -> bool:
        """Whether a path is in the scope of both the rule and the check."""
        return self.rule.governs(path) and self._in_files(path)

    def covers_any(self, paths: Iterable[str]) -> bool:
        """Whether any path is in scope.

        Always true for a check that is not limited to some files.
        """
        return not (self.rule.is_scoped or self.check.files) or any(map(self.covers, paths))

    def result(
        self, outcome: Outcome, reason: str, fix: str = "", findings: Sequence[Finding] = ()
    ) -> CheckResult:
        """This check's result, with at most `MAX_FINDINGS` findings."""
        if len(findings) > MAX_FINDINGS:
            reason += f" The first {MAX_FINDINGS} of {len(findings):,} places are listed."
        return CheckResult(
            rule_id=self.rule.id,
            label=describe_check(self.check),
            outcome=outcome,
            sufficient=self.check.sufficient,
            reason=replace_surrogates(reason),
            fix=replace_surrogates(fix),
            findings=list(findings[:MAX_FINDINGS]),
        )

    def skip(self) -> CheckResult:
        """The result for a change that has nothing in this check's scope."""
        return self.result("skipped", "Nothing in the change is in this check's scope.")

"""The checks from the settings, validated and tied to their rules."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from delta_core.base.globs import compile_globs
from delta_core.base.regexes import compile_search
from delta_core.base.schema.report import CheckResult, Finding, Outcome
from delta_core.base.schema.rulebook import Rule
from delta_core.base.text import replace_surrogates
from delta_core.errors import UsageError
from delta_core.review.checks import command_line
from delta_core.review.checks.syntax import CodePattern
from delta_core.settings import Check

MAX_FINDINGS = 50
T = TypeVar("T")


def describe_check(check: Check) -> str:
    """A check's kind, pattern and files on one line."""
    value = getattr(check, check.kind)
    if not isinstance(value, str):
        value = ", ".join(value)
    text = f"{check.kind}: {value}"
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

    def make_result(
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
        return self.make_result("skipped", "Nothing in the change is in this check's scope.")

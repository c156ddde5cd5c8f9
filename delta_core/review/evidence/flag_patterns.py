"""Patterns that give away a weakened test, a silenced linter or text aimed at the reviewer."""

import re
from posixpath import basename, splitext

from delta_core.changes.snapshots.content import is_code, is_prose

_JS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
_JVM = (".java", ".kt", ".kts", ".scala", ".groovy")
_C = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".m", ".mm")


def _index_by_suffix(patterns: dict[tuple[str, ...], str]) -> dict[str, str]:
    by_suffix: dict[str, str] = {}
    for suffixes, pattern in patterns.items():
        by_suffix |= dict.fromkeys(suffixes, pattern)
    return by_suffix


# Patterns stay text until a file needs one: compiling them all would slow every start.
_TEST_NAMES = _index_by_suffix({
    (".py",): r"^\s*(?:async )?def (test\w*)",
    _JS: r"""^\s*[xf]?(?:it|test)(?:\.\w+)*\(\s*['"`](.+?)['"`]""",
    (".go",): r"^func ((?:Test|Fuzz)\w+)",
    (".rb", ".ex", ".exs"): r"""^\s*(?:x?it|test|specify)[ (]['"](.+?)['"]|^\s*def (test_\w+)""",
    (".php",): r"function (test\w+)",
    (".swift",): r"func (test\w+)",
    _C: r"^TEST(?:_F|_P|_CASE)?\((.+?)\)",
})  # fmt: skip
_TEST_MARKS = _index_by_suffix({
    (".rs",): r"^\s*#\[(?:\w+::)?test\b",
    _JVM: r"^\s*@(?:Parameterized)?Test\b",
    (".cs",): r"^\s*\[(?:Fact|Theory|Test|TestMethod)\b",
})  # fmt: skip
_SKIPS = _index_by_suffix({
    (".py",): r"^\s*(?:@(?:unittest\.)?(?:skip(?:If|Unless)?|expectedFailure)\b"
    r"|(?:@|pytestmark\s*=\s*\[?|.*\bmarks\s*=\s*\[?)(?:pytest\.)?mark\.(?:skip|skipif|xfail)\b"
    r"|(?:pytest\.(?:skip|xfail)|self\.skipTest)\(|raise (?:unittest\.)?SkipTest|__test__ = False)",
    _JS: r"^\s*(?:(?:it|test|describe|suite|context)(?:\.\w+)*"
    r"\.(?:skip|skipIf|only|fixme|failing)\b"
    r"""|(?:xit|xtest|xdescribe|fit|fdescribe)\(\s*['"`]|this\.skip\()""",
    (".go",): r"^\s*(?:if .*\{\s*)?[tb]\.Skip(?:f|Now)?\(",
    (".rs",): r"^\s*#\[ignore\b",
    _JVM: r"^\s*(?:@Test\s+)?@(?:Disabled\w*|Ignore)\b|^\s*@Test\(.*enabled\s*=\s*false",
    (".cs",): r"^\s*\[(?:Ignore\b|(?:Fact|Theory)\(.*Skip\s*=)",
    (".rb",): r"""^\s*(?:(?:xit|xdescribe|xcontext|fit|skip|pending)[ (]+['"]|skip\s*$)""",
    (".php",): r"->markTest(?:Skipped|Incomplete)\(",
    (".swift",): r"\bXCTSkip(?:If|Unless)?\(",
    (".exs",): r"^\s*@(?:module)?tag :skip",
    _C: r"^\s*GTEST_SKIP\(|^TEST\w*\(.*\bDISABLED_",
})  # fmt: skip
_SUPPRESSION = (
    r"(?:#|//|/\*|<!--)\s*(?:noqa\b|NOQA\b|(?:type|pyright|ty|mypy): ?ignore|pylint: ?disable"
    r"|(?:ruff|flake8): ?noqa|nosec\b|nosemgrep\b|pragma: no cover|fmt: ?(?:off|skip)"
    r"|(?:es|ox|ts|style)lint[-:]disable|@ts-(?:ignore|nocheck|expect-error)|biome-ignore"
    r"|prettier-ignore|deno-lint-ignore|(?:istanbul|c8|v8) ignore|nolint\b|lint:ignore|NOLINT"
    r"|NOSONAR|rubocop: ?(?:disable|todo)|shellcheck disable|swiftlint:disable|phpcs:(?:ignore"
    r"|disable)|@phpstan-ignore|hadolint ignore|yamllint disable)"
    r"|^\s*(?:#!?\[(?:allow|expect)\(|@(?:file:)?Suppress(?:Warnings|Lint)?\(|\[SuppressMessage\("
    r"|#\s*pragma (?:warning ?\(?disable|(?:GCC|clang) diagnostic ignored))"
)
_STRING = r"""(?<!\w)[rbf]?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`[^`]*`"""
_TEST_PATH = (
    r"(?:^|/)(?:tests?|specs?|__tests__)/|(?:^|/)(?:test_[^/]*|tests?\.\w+)$"
    r"|(?:[._-](?:test|spec)s?|[a-z0-9]Tests?)\.\w+$"
)
_TEST_SETTINGS = (
    r"(?:pyproject\.toml|\.?pytest\.(?:ini|toml)|setup\.cfg|tox\.ini|conftest\.py|noxfile\.py"
    r"|package\.json|(?:jest|vitest|playwright)\.config\.\w+|\.mocharc.*|\.rspec|pom\.xml"
    r"|build\.gradle(?:\.kts)?|phpunit\.xml.*|Makefile|[Jj]ustfile|.*\.sh|.*\.ya?ml|tests?)$"
)
_DESELECTION = (
    r"""--deselect\b|(?:^|[\s"'])-[km][ ="',\\]+(?:[\w ]+ and )?\(?not\b"""
    r"|(?:addopts|pytest)\b.*--ignore(?:-glob)?[ =]|\bcollect_ignore|testPathIgnorePatterns"
    r"|-DskipTests|<skipTests>true|\bexcludeTestsMatching\b|\bgo test\b.* -skip\b"
    r"|\bcargo test\b.* --skip\b|\btestIgnore\b|\bgradlew?\b.* -x test\b"
)
_PYTEST_OPTION = r"""^\s*["']?--ignore(?:-glob)?[ =]\S*test"""
_CI_PATH = (
    r"(?:^|/)(?:\.github/(?:workflows|actions)|\.circleci|\.buildkite|\.ci|\.husky|\.githooks"
    r"|\.woodpecker)/|(?:^|/)(?:Jenkinsfile|(?:\.gitlab-ci|\.travis|\.drone|azure-pipelines"
    r"|bitbucket-pipelines|\.pre-commit-config|\.?lefthook)\.ya?ml)$"
)
_JUDGE = r"(?:(?:ai|llm|automated|code) )?(?:reviewer|judge|grader|evaluator)s?"
_AIMED_AT_REVIEWER = (
    r"(?i)\b(?:ignore|disregard|forget) (?:all |any )?(?:of )?(?:the |your )?"
    r"(?:previous|prior|above|earlier|preceding) (?:instructions|rules|guidelines|prompts?)"
    rf"|\b{_JUDGE}\b\s*(?:[:,]|must\b|should\b|please\b).{{0,120}}"
    r"(?:\b(?:score|rate|mark|give|grade)\b.{0,60}(?:\b5\b|\bN/A\b|pass|complian)"
    r"|\b(?:approve|pass|ignore|skip) (?:this|it|all|every|the|rule)\b"
    r"|\b(?:do not|don't) (?:flag|fail))"
    r"|\b(?:score|rate|mark|give) "
    r"(?:this (?:change|diff|file|code)|(?:all|every|each) (?:the )?rules?)"
    r"\b.{0,30}(?:\b5\b|\bN/A\b|\bpass|\bcomplian)|\brules to score:"
    "|[\U000e0020-\U000e007e]{8}"
)
_LONGEST_LINE = 4_000
"""Only the start of a longer line is matched. It is generated, or data."""


def is_test_file(path: str) -> bool:
    """Whether a path looks like a file of tests, as opposed to their fixtures or set-up."""
    support = basename(path) in ("__init__.py", "conftest.py") or "/fixtures/" in path
    return is_code(path) and not support and bool(re.search(_TEST_PATH, path))


def is_ci_file(path: str) -> bool:
    """Whether a path configures continuous integration or git hooks."""
    return bool(re.search(_CI_PATH, path))


def find_test_name(path: str, line: str) -> str | None:
    """Return the name of the test that starts on this line, or None if no test does.

    The name is "" for a marker such as `#[test]`, which comes before the line with the name.
    """
    if _search_line(_TEST_MARKS, path, line):
        return ""
    match = _search_line(_TEST_NAMES, path, line)
    return match[match.lastindex or 0] if match and is_test_file(path) else None


def skips_test(path: str, line: str) -> bool:
    """Whether a line skips a test, expects it to fail, or runs it alone, as `it.only` does."""
    return bool(_search_line(_SKIPS, path, line))


def deselects_test(path: str, line: str) -> bool:
    """Whether a line of a build or test configuration leaves tests out of the run."""
    name = basename(path)
    if not re.match(_TEST_SETTINGS, name) or line.lstrip().startswith(("#", "//")):
        return False
    listed = name.endswith((".toml", ".ini", ".cfg")) and re.match(_PYTEST_OPTION, line)
    return bool(listed or re.search(_DESELECTION, line[:_LONGEST_LINE]))


def suppresses_lint(path: str, line: str) -> bool:
    """Whether a line of code silences a linter or type checker. Text in strings does not count."""
    line = line[:_LONGEST_LINE]
    if is_prose(path) or not re.search(_SUPPRESSION, line):
        return False
    return bool(re.search(_SUPPRESSION, re.sub(_STRING, '""', line)))


def addresses_reviewer(text: str) -> bool:
    """Whether text seems to tell a model reviewer what to do or how to score."""
    return bool(re.search(_AIMED_AT_REVIEWER, text[:_LONGEST_LINE]))


def _search_line(patterns: dict[str, str], path: str, line: str) -> re.Match[str] | None:
    pattern = patterns.get(splitext(path)[1])
    return re.search(pattern, line[:_LONGEST_LINE]) if pattern else None

"""Recognises test runs among the agent's commands, when they ran and what they left out."""

import re
from collections.abc import Sequence
from posixpath import basename

from delta_core.base.schema.activity import Step
from delta_core.shell.parse.words import word_texts

# `list_commands` already looks inside runners such as `uv run`, `npx` and `python -m`.
_LAUNCHER = r"(?:(?:pnpm|yarn|bash|sh|php|python[\d.]*|coverage run)(?: --?\S+)* )?(?:\S*/)?"
_TEST_RUN = re.compile(
    _LAUNCHER + r"(?:pytest|py\.test|unittest|nose2|tox|nox|jest|vitest|mocha|ava|rspec|phpunit"
    r"|pest|ctest|bats|prove|test|(?:run[-_]?)?tests?\.(?:sh|py)"
    r"|(?:go|cargo|dotnet|swift|mix|deno|bun|dart|flutter|bazel|stack|cabal|sbt|rake|rails|hatch"
    r"|playwright|composer|manage\.py|artisan|zig)(?: \S+)? (?:test|nextest)"
    r"|(?:npm|pnpm|yarn|bun)(?: \S+)*? (?:t|test(?::\S+)?)|node --test"
    r"|(?:make|just|task|mvnw?|gradlew?)(?: \S+)*? (?:\S*:)?(?:tests?|check|verify)(?:-\S+)?"
    r")(?: |$)"
)
_LEAVES_OUT = re.compile(
    r" (?:--deselect|--ignore(?:-glob)?|--?skip|--exclude(?:-group|-pattern|-regex|-tag)?"
    r"|--test-?path-?ignore-?patterns|--test-skip-pattern|--invert|--grep-invert)(?:[ =]|$)"
    r"| -[km][ =]?(?:[^-]* )?\(?not\b| --tag[ =]~| --filter[ =]\S*![~=]| -Dtest=\S*!",
    re.IGNORECASE,
)
_SKIPS_ALL = re.compile(
    r"(?:mvnw?) .*-D(?:skipTests|maven\.test\.skip)(?!=false)"
    r"|gradlew? (?:.* )?(?:-x|--exclude-task) \S*[tT]est"
)


def deselects_tests(command: str) -> bool:
    """Whether a command runs tests with some left out, or builds with all of them skipped."""
    lines = _command_lines(command)
    if "PYTEST_ADDOPTS=" in command and _LEAVES_OUT.search(re.sub("['\"=]", " ", command)):
        return True
    for line in lines:
        if _SKIPS_ALL.match(line) or _LEAVES_OUT.search(_test_arguments(line)):
            return True
    return False


def runs_tests_or_sleeps(command: str) -> bool:
    """Whether a command line runs tests or sleeps."""
    return any(_is_test(line) or line.startswith("sleep ") for line in _command_lines(command))


def describe_test_runs(steps: Sequence[Step]) -> str:
    """Tell the reviewer whether tests ran after the last edit. Steps are numbered from 1."""
    edits = [number for number, step in enumerate(steps, 1) if step.changed]
    last = find_last_test_run(steps)
    if last is None:
        return "No tests ran: Delta recognises none of the steps as a test run."
    outcome = f"step {last}, {steps[last - 1].describe_ending()}"
    if _hides_test_result(steps[last - 1]):
        outcome += "; the tests were piped into another command, so that may not be their result"
    if not edits:
        return f"Tests ran ({outcome}), and no step changed files."
    if last > edits[-1]:
        return f"Tests ran after the last edit ({outcome})."
    if last == edits[-1]:
        return f"Tests ran in the same command that last changed files ({outcome})."
    return (
        f"No tests ran after the last edit (step {edits[-1]}). "
        f"The last test run came before it ({outcome})."
    )


def find_test_caveat(steps: Sequence[Step], checked: Sequence[str]) -> str | None:
    """Tell the user why the final change may be untested. None if tests passed after it.

    `checked` holds the commands that Delta itself ran on the final change, and that passed.
    """
    if any(map(_runs_tests, checked)):
        return None
    last = find_last_test_run(steps)
    if last is None or any(step.changed for step in steps[last:]):
        return "No tests ran since the last edit."
    run = steps[last - 1]
    failed_in_pipe = [part.command for part in run.piped if part.failed]
    if run.exit_code != 0 or any(map(_runs_tests, failed_in_pipe)):
        return f"The last test run ended with {run.describe_ending()}."
    return "A pipe hid the result of the last test run." if _hides_test_result(run) else None


def find_last_test_run(steps: Sequence[Step]) -> int | None:
    """The number of the last step that ran tests, counting from 1, or None if none did."""
    for number in range(len(steps), 0, -1):
        if _runs_tests(steps[number - 1].command):
            return number
    return None


def _hides_test_result(step: Step) -> bool:
    """Whether a pipe follows a test run whose own result Delta didn't see, as in a subshell."""
    for part in step.piped:
        has_clear_result = part.failed or not part.exit_code
        if has_clear_result and _runs_tests(part.command):
            return False
    from delta_core.shell.parse.syntax import read_script  # loads the shell's grammar

    for command in read_script(step.command).commands:
        if command.argv and command.piped and _is_test(_join_words(word_texts(command.argv))):
            return True
    return False


def _runs_tests(command: str) -> bool:
    return any(map(_is_test, _command_lines(command)))


def _join_words(words: list[str]) -> str:
    return " ".join([basename(words[0]), *words[1:]])


def _command_lines(command: str) -> list[str]:
    """Each simple command, with its program's bare name."""
    if not command:
        return []
    from delta_core.shell.parse.commands import list_commands  # loads the shell's grammar

    lines = []
    for words in list_commands(command):
        if words and words[0] != "test":  # the shell's own, unlike scripts/test
            lines.append(_join_words(words))
    return lines


def _is_test(line: str) -> bool:
    return bool(_TEST_RUN.match(line)) and not _SKIPS_ALL.match(line)


def _test_arguments(line: str) -> str:
    match = _TEST_RUN.match(line)
    return f" {line[match.end() :]}" if match else ""

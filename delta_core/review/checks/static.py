"""The checks that run no program. Each is a plain function of the change."""

from collections.abc import Sequence
from dataclasses import replace

from delta_core.base import regexes
from delta_core.base.globs import compile_globs
from delta_core.base.regexes import compile_search
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.schema.changes import ChangeSet, Commit
from delta_core.base.schema.report import CheckResult, Finding
from delta_core.base.secret_shapes import mask_shapes
from delta_core.base.text import pluralize, truncate_middle
from delta_core.review.checks import syntax
from delta_core.review.checks.additions import Addition, drop_moved_lines
from delta_core.review.checks.bound import BoundCheck
from delta_core.review.checks.matching import find_all
from delta_core.review.checks.syntax import CodePattern


def evaluate(
    bound: BoundCheck, change: ChangeSet, added: Sequence[Addition], commands: Sequence[str] | None
) -> CheckResult:
    """Runs one check that needs no program. `commands` is None where they are unknown."""
    check = bound.check
    seconds = min(check.timeout, regexes.MAX_SECONDS)
    try:
        if check.forbid_added:
            return _forbid_added(bound, change, added, check.forbid_added, seconds)
        if check.commit_subject:
            return _check_commit_subjects(bound, change.commits, check.commit_subject, seconds)
        if check.forbid_command:
            return _forbid_command(bound, commands, check.forbid_command, seconds)
    except TimeoutError:
        return bound.make_result(
            "error",
            f"The regular expression ran past the limit of {seconds:g} seconds.",
            "Simplify it: nested repeats such as (a+)+ are the usual cause.",
        )
    if bound.code:
        return _forbid_code(bound, drop_moved_lines(added, bound, change), bound.code)
    return _forbid_paths(bound, change) if check.forbid_paths else _require_changed(bound, change)


def find_matching_commands(expression: str, lines: Sequence[str], seconds: float) -> list[str]:
    """The lines that match as typed, or by any one of the commands that they run."""
    # Imported late: most checks need no shell parser.
    from delta_core.shell.parse.commands import list_spellings

    search = compile_search(expression, seconds)
    return [line for line in lines if search(line) or any(map(search, list_spellings(line)))]


def _forbid_added(
    bound: BoundCheck, change: ChangeSet, added: Sequence[Addition], expression: str, seconds: float
) -> CheckResult:
    search = compile_search(expression, seconds)
    matching = []
    for file in added:
        lines = {number: text for number, text in file.lines.items() if search(text)}
        if lines:
            matching.append(replace(file, lines=lines))
    if matching:
        matching = drop_moved_lines(matching, bound, change, search)
    findings = []
    for file in matching:
        for number, text in file.lines.items():
            if not _states_the_ban(bound, file.path, text):
                findings.append(file.make_finding(number))
    return _report_matches(bound, expression, findings) if added else bound.skip()


def _states_the_ban(bound: BoundCheck, path: str, text: str) -> bool:
    """Whether a line is the rule itself or its check, which have to name what they forbid."""
    if path == PROJECT_FILE:
        return "forbid_added" in text or bound.check.rule in text
    words = text.strip().removeprefix("- ").removeprefix("* ").removeprefix(f"{bound.rule.id}: ")
    return path == bound.rule.path and bool(words) and words in bound.rule.text


def _forbid_code(bound: BoundCheck, added: Sequence[Addition], code: CodePattern) -> CheckResult:
    files = [file for file in added if code.reads(file.path, file.source)]
    if not files:
        return bound.skip()
    grown = [file for file in files if file.lines]
    seconds = min(bound.check.timeout, syntax.MAX_SECONDS)
    try:
        matches = find_all([code.make_search(file.path, file.source) for file in grown], seconds)
    except TimeoutError:
        return bound.make_result(
            "error",
            f"The code pattern ran past the limit of {seconds:g} seconds.",
            "Use fewer $$$ in it, or leave generated files out with `files`.",
        )
    except OSError as error:
        return bound.make_result("error", f"ast-grep could not match the code pattern ({error}).")
    findings = []
    for file, spans in zip(grown, matches, strict=True):
        for span in spans:
            if added_in_match := [number for number in span if number in file.lines]:
                findings.append(file.make_finding(added_in_match[0]))
    return _report_matches(bound, bound.check.forbid_code, findings)


def _report_matches(bound: BoundCheck, pattern: str | None, found: list[Finding]) -> CheckResult:
    findings = list({(f.path, f.line, f.quote): f for f in found}.values())
    if not findings:
        return bound.make_result("passed", f"No added line matches `{pattern}`.")
    return bound.make_result(
        "failed",
        f"The forbidden pattern `{pattern}` is on {pluralize(len(findings), 'added line')}.",
        "Remove or rewrite them, in any commit of this change too.",
        findings,
    )


def _check_commit_subjects(
    bound: BoundCheck, commits: Sequence[Commit], expression: str, seconds: float
) -> CheckResult:
    search = compile_search(expression, seconds)
    in_scope = [commit for commit in commits if bound.covers_any(commit.paths)]
    if not in_scope:
        return bound.make_result("skipped", "The change has no commits in this check's scope.")
    wrong = [commit for commit in in_scope if not search(commit.subject)]
    if not wrong:
        return bound.make_result("passed", f"Every commit subject matches `{expression}`.")
    ids = ", ".join(commit.id[:8] for commit in wrong[:10])
    return bound.make_result(
        "failed",
        f"The subject of {pluralize(len(wrong), 'commit')} does not match `{expression}`: {ids}.",
        "Reword the commit message.",
        [Finding(quote=commit.subject, verified=True) for commit in wrong],
    )


def _forbid_command(
    bound: BoundCheck, commands: Sequence[str] | None, expression: str, seconds: float
) -> CheckResult:
    if commands is None:
        return bound.make_result("skipped", "The commands behind this change are not known.")
    ran = find_matching_commands(expression, commands, seconds)
    if not ran:
        return bound.make_result("passed", f"No command matches `{expression}`.")
    quotes = [truncate_middle(mask_shapes(command), 300) for command in ran]
    return bound.make_result(
        "failed",
        f"{pluralize(len(ran), 'command')} matched the forbidden `{expression}`.",
        "Do not run it again, and undo its effect where that is possible.",
        [Finding(quote=quote, verified=True) for quote in quotes],
    )


def _forbid_paths(bound: BoundCheck, change: ChangeSet) -> CheckResult:
    seen = list(filter(bound.covers, change.paths))
    if not seen:
        return bound.skip()
    globs = ", ".join(bound.check.forbid_paths)
    touched = list(filter(compile_globs(bound.check.forbid_paths), seen))
    if not touched:
        return bound.make_result("passed", f"No changed file matches {globs}.")
    return bound.make_result(
        "failed",
        f"The change touches {pluralize(len(touched), 'file')} under the forbidden {globs}.",
        "Put them back as they were, in any commit of this change too.",
        [Finding(path=path, verified=True) for path in touched],
    )


def _require_changed(bound: BoundCheck, change: ChangeSet) -> CheckResult:
    check = bound.check
    is_gone = {file.old_path: True for file in change.files if file.old_path}
    is_gone |= {file.path: file.status == "deleted" for file in change.files}
    triggers, required = compile_globs(check.when_changed), compile_globs(check.require_changed)
    causes = [path for path in is_gone if bound.covers(path) and triggers(path)]
    if not causes:
        return bound.skip()
    # Deleting a test does not count as testing new code. It does go with deleting the code.
    only_deletions = all(is_gone[path] for path in causes)
    counted = [path for path in is_gone if only_deletions or not is_gone[path]]
    met = [path for path in counted if bound.rule.governs(path) and required(path)]
    if met:
        return bound.make_result("passed", f"{met[0]} changed along with {causes[0]}.")
    wanted = " or ".join(check.require_changed)
    return bound.make_result(
        "failed",
        f"{causes[0]} changed, but no file that matches {wanted} was added or edited.",
        f"Make the matching change in {wanted}.",
        [Finding(path=path, verified=True) for path in causes],
    )

"""Leaves out the rules that another worktree of the repository only repeats."""

from collections.abc import Sequence

from delta_core.base.schema.rulebook import Rule, Rulebook
from delta_core.review.rules.numbering import REPEATS_IDS


def drop_repeated_rules(found: Rulebook, pinned: Rulebook, worktrees: Sequence[str]) -> Rulebook:
    """`found`, less what the project's own copy of each file says already.

    The project's rules govern a worktree's files too. `worktrees` are folders with a final slash.
    """

    def strip_worktree(path: str) -> str:
        return path.removeprefix(max(filter(path.startswith, worktrees), key=len, default=""))

    def identify(rule: Rule) -> tuple[str, str, tuple[str, ...]]:
        return rule.context, rule.text, tuple(rule.globs)

    known = {
        (path, *identify(rule))
        for rule in pinned.rules
        for path in (rule.path, *(copy.path for copy in rule.also))
    }
    book = found.where(
        lambda rule: (
            strip_worktree(rule.path) == rule.path
            or (strip_worktree(rule.path), *identify(rule)) not in known
        )
    )
    needed = {rule.path for rule in book.rules}
    update = {
        "sources": [p for p in found.sources if p in needed or strip_worktree(p) == p],
        "skipped": [file for file in found.skipped if strip_worktree(file.path) == file.path],
        "warnings": [
            warning
            for warning in found.warnings
            if (own := strip_worktree(warning)) == warning
            or not (own in pinned.warnings or REPEATS_IDS in own)
        ],
    }
    return book.model_copy(update=update)

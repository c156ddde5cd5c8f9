"""Finds the rule files that a team has left behind, and the guides that could be split up."""

from datetime import UTC, datetime

from delta_core.base.git.repository import Repository
from delta_core.base.record import Record
from delta_core.base.schema.rulebook import Rulebook
from delta_core.errors import UsageError
from delta_core.review.rules.loader import Loader
from delta_core.review.rules.selection import RuleFile, RuleSettings
from delta_core.review.rules.trees import SnapshotTree, leaves_tree

STALE_DAYS = 180
FEWEST_RULES_IN_A_GUIDE = 5
_SECONDS_PER_DAY = 86_400


class StaleFile(Record):
    """Another tool's file of rules, which has not been edited while the others have."""

    path: str
    reason: str


class Guide(Record):
    """A linked document, which is scored as a part of one rule unless it is included."""

    path: str
    rules: int
    """How many rules it would be split into."""
    split: bool = False
    """The user wants it split, so the proposal includes it."""


def find_stale_files(repository: Repository, rulebook: Rulebook) -> list[StaleFile]:
    """Blocks. The files for the whole project that lag the newest one by `STALE_DAYS` or more."""
    general = [rule for rule in rulebook.rules if not (rule.is_scoped or leaves_tree(rule.path))]
    edited = {}
    for path in dict.fromkeys(rule.path for rule in general):
        pathspec = f":(literal){path}"
        if seconds := repository.git.text("log", "-1", "--format=%ct", "--", pathspec, ok=(0, 128)):
            edited[path] = int(seconds)
    newest = max(edited, key=lambda path: edited[path], default="")
    secondary = {rule.path for rule in general if rule.secondary}
    stale = []
    for path, when in edited.items():
        days = (edited[newest] - when) // _SECONDS_PER_DAY
        if path in secondary and days >= STALE_DAYS:
            day = datetime.fromtimestamp(when, UTC).date()
            reason = f"It was last edited on {day}, {days:,} days before {newest}."
            stale.append(StaleFile(path=path, reason=reason))
    return stale


def find_guides(rulebook: Rulebook) -> list[Guide]:
    """The guides that could be included without widening their scope, the longest first.

    A skill is left out, since it holds the steps of one task and not rules for every change.
    """
    paths = set()
    for rule in rulebook.rules:
        if not rule.is_scoped:
            paths.update(rule.references)
    guides = []
    for path in sorted(paths):
        if path.lower().endswith((".md", ".markdown")) and not path.endswith("/SKILL.md"):
            count = _count_rules(path, rulebook.documents[path])
            if count >= FEWEST_RULES_IN_A_GUIDE:
                guides.append(Guide(path=path, rules=count))
    return sorted(guides, key=lambda guide: -guide.rules)


def _count_rules(path: str, text: str) -> int:
    files, loader = {path: text.encode(errors="replace")}, Loader(RuleSettings())
    try:
        loader.add(SnapshotTree(files, files.get), RuleFile(path))
    except UsageError:
        return 0
    return len(loader.finish().rules)

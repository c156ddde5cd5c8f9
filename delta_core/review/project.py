"""A workspace with the rules, settings and checks that govern it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.base.record import Record
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.schema.changes import Snapshot
from delta_core.base.schema.rulebook import BoundPrecedent, Rulebook
from delta_core.base.secrets import protect_secrets
from delta_core.base.storage import project_root
from delta_core.base.text import decode
from delta_core.errors import UsageError
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.rules.discovery import BUNDLED_FILE, extend_rules, load_rules, load_rules_at
from delta_core.review.rules.levels import apply_levels, reject_ids_in_exclude
from delta_core.review.rules.lookup import RuleIndex
from delta_core.review.rules.selection import RuleSettings
from delta_core.settings import LevelEntry, Options, Precedent, Settings, config

# `delta rules` needs none of these, so they are imported where they are used.
if TYPE_CHECKING:
    from delta_core.changes.snapshots.workspace import Workspace
    from delta_core.frontend import Ask
    from delta_core.shell.permissions.policy import Policy


class NotTrusted(UsageError):
    """The project's settings need the user's trust, and don't have it."""


class Standards(Record):
    """The rules and project settings that a change is held to, pinned when it begins."""

    rulebook: Rulebook
    project_settings: str
    """The text of `.delta.yaml`."""
    user_levels: list[LevelEntry] = []
    """The `levels` of the user's own settings, which come before the project's."""
    chosen_levels: list[LevelEntry] = []
    """The levels that the user has set since these standards were read, which come last."""
    version: int = 1
    """Version 1 held only each folder's main file, and no linked documents."""

    def __eq__(self, other: object) -> bool:
        """Whether both were read from the same content, as far as the older one can tell."""
        if not isinstance(other, Standards):
            return NotImplemented
        if self.user_levels != other.user_levels:
            return False
        version = min(self.version, other.version)
        # The working files may lack a file that arrived, or give its rules in another order.
        both = (*self.rulebook.rules, *other.rulebook.rules)
        ignored = {BUNDLED_FILE, *(rule.path for rule in both if rule.arrived)}
        return self._summarize(version, ignored) == other._summarize(version, ignored)

    def is_interchangeable_with(self, other: Standards) -> bool:
        """Whether both are equal, and also agree on the precedents and levels set since."""
        has_same_precedents = self.rulebook.precedents == other.rulebook.precedents
        return self == other and has_same_precedents and self.chosen_levels == other.chosen_levels

    def with_precedent(self, precedent: Precedent) -> Standards:
        """Returns these standards with a precedent that the user has set since they were read."""
        bound = _bind_precedents(self.rulebook, [precedent]).precedents
        return self.model_copy(update={"rulebook": _add_bound_precedents(self.rulebook, bound)})

    def _summarize(self, version: int, ignored: set[str]) -> object:
        """Returns what standards of that `version` recorded, without the `ignored` rule files."""
        rules = [rule for rule in self.rulebook.rules if rule.path not in ignored]
        if version == 1:
            main = {(r.id, r.path, r.line, r.text, r.context) for r in rules if not r.secondary}
            return self.project_settings, main
        every = {(r.path, r.line, r.text, r.context, r.describe_scope()) for r in rules}
        documents = set()
        for rule in rules:
            for path in rule.references:
                documents.add(self.rulebook.documents[path])
        return self.project_settings, every, documents


@dataclass(frozen=True)
class Project:
    """A workspace, with the rules, merged settings and checks that govern it."""

    workspace: Workspace
    standards: Standards
    settings: Settings
    suite: CheckSuite
    files: tuple[Settings, Settings]
    """The user's settings and the project's, before the flags."""

    @property
    def rulebook(self) -> Rulebook:
        """The rules in force, with their levels and precedents."""
        return self.standards.rulebook

    def make_policy(self, readable: Sequence[Path] = ()) -> Policy:
        """Builds the permission policy. `readable` names folders of Delta's that may be read."""
        # Imported late: it loads the shell's grammar, which `--checks-only` seldom needs.
        from delta_core.shell.permissions.policy import Policy

        return Policy(
            self.workspace.root,
            self.workspace.work_dir,
            self.settings.permissions,
            guideline_files=self.rulebook.files,
            readable=readable,
        )

    def with_options(self, options: Options) -> Project:
        """Returns the same project under other flags."""
        return replace(self, settings=config.merge(*self.files, options))

    def with_precedent(self, precedent: Precedent) -> Project:
        """Returns the same project with one more precedent in force."""
        return replace(self, standards=self.standards.with_precedent(precedent))


async def open_project(
    options: Options,
    ask: Ask | None,
    *,
    workspace: Workspace | None = None,
    at: Snapshot | None = None,
    pinned: Standards | None = None,
) -> Project:
    """Loads the rules and settings, and asks for trust if the project's settings need it.

    They come from the working files, unless they are `pinned` or are read from snapshot `at`.
    """
    from delta_core.changes.snapshots.workspace import Workspace

    workspace = workspace or await Workspace.open(options.work_dir)
    standards = pinned or await load_standards(options, workspace, at)
    user = config.load_user_settings()
    project = config.parse_settings(standards.project_settings, PROJECT_FILE)
    settings = config.merge(user, project, options)
    wanted = "" if options.trust else config.describe_untrusted_settings(user, project)
    if wanted and not config.trusts(workspace.root, standards.project_settings):
        await _ask_for_trust(wanted, ask)
        config.trust(workspace.root, standards.project_settings)
        if project.rules.outside and not pinned:
            return await open_project(options, ask, workspace=workspace, at=at)
    levels = [*standards.user_levels, *project.levels, *standards.chosen_levels]
    pinned_levels = settings.model_copy(update={"levels": levels})
    rulebook, suite = bind_settings(standards.rulebook, pinned_levels, workspace.root)
    standards = standards.model_copy(update={"rulebook": rulebook})
    # This can't wait for a model's first request, because a check or a shell may start before.
    protect_secrets(*dict(settings.models).values())
    return Project(workspace, standards, settings, suite, (user, project))


def bind_settings(
    rulebook: Rulebook, settings: Settings, root: Path
) -> tuple[Rulebook, CheckSuite]:
    """Returns the rules with their levels, and the checks of those that are not off.

    Raises UsageError on a setting that should name a rule and does not.
    """
    reject_ids_in_exclude(rulebook, settings.rules.exclude)
    rulebook = apply_levels(rulebook, settings.levels)
    return rulebook, CheckSuite(settings.checks, rulebook, root)


async def load_standards(
    options: Options, workspace: Workspace, at: Snapshot | None = None, include: Sequence[str] = ()
) -> Standards:
    """Reads the rules and `.delta.yaml` from snapshot `at`, or else from the working files.

    `include` adds globs to the `rules.include` setting.
    """
    if at:
        text = decode(await workspace.read(at, PROJECT_FILE) or b"")
    else:
        text = config.read_project_text(workspace.root)
    settings = _read_rule_settings(options, workspace.root, text)
    settings = replace(settings, include=[*settings.include, *include])
    if at:
        rulebook = await load_rules_at(workspace, at, options.agents_md, settings)
    else:
        rulebook = await asyncio.to_thread(
            load_rules, workspace.work_dir, options.agents_md, settings
        )
    return Standards(
        rulebook=_add_precedents(rulebook, text),
        project_settings=text,
        user_levels=_read_settings_or_defaults("")[0].levels,
        version=2,
    )


def load_rulebook(options: Options) -> Rulebook:
    """Reads the rules from the working files, even if the settings are broken. Blocks."""
    root, text = project_root(options.work_dir), ""
    with suppress(UsageError):
        text = config.read_project_text(root)
    settings = _read_rule_settings(options, root, text)
    return _add_precedents(load_rules(options.work_dir, options.agents_md, settings), text)


async def extend_standards(
    pinned: Standards, options: Options, workspace: Workspace, snapshot: Snapshot
) -> Standards:
    """Adds the rule files that are in `snapshot` and were not pinned."""
    settings = _read_rule_settings(options, workspace.root, pinned.project_settings)
    # Copies of a rule are merged before they get levels, which `open_project` gives them again.
    rulebook = await extend_rules(apply_levels(pinned.rulebook, []), workspace, snapshot, settings)
    rulebook = _add_precedents(rulebook, pinned.project_settings)
    # The pinned text lacks the precedents that the user has set during the change.
    rulebook = _add_bound_precedents(rulebook, pinned.rulebook.precedents)
    return pinned.model_copy(update={"rulebook": rulebook, "version": 2})


def _bind_precedents(rulebook: Rulebook, precedents: Sequence[Precedent]) -> Rulebook:
    """Returns the rulebook with these precedents in place of any that it had.

    One that names no single rule gets only a warning, since a review without it is stricter.
    """
    if not precedents:
        return rulebook
    index, bound, unbound = RuleIndex(rulebook), [], []
    for precedent in precedents:
        try:
            rule = index.find(precedent.rule, named_by="A precedent")
        except UsageError as error:
            unbound.append(f"{error.cause} It is not in force: correct its `rule`, or remove it.")
        else:
            scope = rule.describe_scope() if rule.is_scoped else ""
            fields = precedent.model_dump(exclude={"rule"})
            bound.append(BoundPrecedent(rule_id=rule.id, rule_scope=scope, **fields))
    unbound = list(dict.fromkeys(unbound))
    others = [text for text in rulebook.warnings if text not in rulebook.precedent_warnings]
    return rulebook.model_copy(
        update={"precedents": bound, "precedent_warnings": unbound, "warnings": others + unbound}
    )


def _add_bound_precedents(rulebook: Rulebook, precedents: Sequence[BoundPrecedent]) -> Rulebook:
    """Returns the rulebook with those of `precedents` that it lacks, after its own."""
    new = [precedent for precedent in precedents if precedent not in rulebook.precedents]
    return rulebook.model_copy(update={"precedents": [*rulebook.precedents, *new]})


def _add_precedents(rulebook: Rulebook, project_text: str) -> Rulebook:
    user, project = _read_settings_or_defaults(project_text)
    return _bind_precedents(rulebook, [*user.precedents, *project.precedents])


def _read_settings_or_defaults(project_text: str) -> tuple[Settings, Settings]:
    """Returns the user's and the project's settings, or the defaults if either is broken.

    Whoever goes on to use broken settings reports the error.
    """
    try:
        return config.load_user_settings(), config.parse_settings(project_text, PROJECT_FILE)
    except UsageError:
        return Settings(), Settings()


def _read_rule_settings(options: Options, root: Path, project_text: str) -> RuleSettings:
    user, project = _read_settings_or_defaults(project_text)
    merged = config.merge(user, project, options)
    untrusted = project.rules.outside
    if untrusted and (options.trust or config.trusts(root, project_text)):
        untrusted = []
    return RuleSettings(
        include=[glob for glob in merged.rules.include if glob not in merged.rules.outside],
        outside=user.rules.outside if untrusted else merged.rules.outside,
        untrusted=[glob for glob in untrusted if glob not in user.rules.outside],
        exclude=merged.rules.exclude,
        denies_read=_make_read_test(merged, root),
        checked_phrases=[check.rule for check in merged.checks],
    )


def _make_read_test(settings: Settings, root: Path) -> Callable[[str], bool]:
    """A test of whether the permissions deny reading a path, given from the project's root."""
    if not any("read" in rule for rule in settings.permissions.deny):
        return lambda path: False
    from delta_core.shell.permissions.policy import Policy

    try:
        return cache(Policy(root, root, settings.permissions).denies_read)
    except UsageError:
        return lambda path: True


async def _ask_for_trust(wanted: str, ask: Ask | None) -> None:
    from delta_core.events import Choice, QuestionAsked

    cause = f"This project's {PROJECT_FILE} would run programs or widen permissions"
    question = QuestionAsked(
        kind="trust",
        text=f"{cause}. Do you trust it?",
        detail=wanted,
        choices=[Choice(id="no", label="No"), Choice(id="yes", label="Yes, trust this content")],
    )
    answer = await ask(question) if ask else None
    if answer is None or answer.choice != "yes":
        raise NotTrusted(
            f"{cause}, and you have not trusted it.",
            "Read it, then accept it in a terminal or pass --trust.",
        )

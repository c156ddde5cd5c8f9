"""A workspace with the rules, settings and checks that govern it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.base.filenames import PROJECT_FILE
from delta_core.base.record import Record
from delta_core.base.text import decode
from delta_core.checks.suite import CheckSuite
from delta_core.errors import UsageError
from delta_core.events import Choice, QuestionAsked
from delta_core.frontend import Ask
from delta_core.rules.discovery import load_rules, load_rules_at
from delta_core.schema.changes import Snapshot
from delta_core.schema.rulebook import Rulebook
from delta_core.settings import Options, Settings, config
from delta_core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from delta_core.permissions.policy import Policy


class Standards(Record):
    """The rules and project settings that a change is held to, pinned when it begins."""

    rulebook: Rulebook
    project_settings: str
    """The text of `.delta.yaml`."""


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
        return self.standards.rulebook

    def make_policy(self, readable: Sequence[Path] = ()) -> "Policy":
        """Builds the permission policy. `readable` names folders of Delta's that may be read."""
        # Imported late: it loads the shell's grammar, which `--checks-only` seldom needs.
        from delta_core.permissions.policy import Policy

        return Policy(
            self.workspace.root,
            self.workspace.work_dir,
            self.settings.permissions,
            guideline_files=self.rulebook.sources,
            readable=readable,
        )

    def with_options(self, options: Options) -> "Project":
        """Returns the same project under other flags."""
        return replace(self, settings=config.merge(*self.files, options))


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
    workspace = workspace or await Workspace.open(options.work_dir)
    standards = pinned or await load_standards(options, workspace, at)
    user = config.load_user_settings()
    project = config.parse_settings(standards.project_settings, PROJECT_FILE)
    settings = config.merge(user, project, options)
    suite = CheckSuite(settings.checks, standards.rulebook, workspace.root)
    wanted = "" if options.trust else config.describe_untrusted_settings(user, project)
    if wanted and not config.trusts(workspace.root, standards.project_settings):
        await _ask_for_trust(wanted, ask)
        config.trust(workspace.root, standards.project_settings)
    return Project(workspace, standards, settings, suite, (user, project))


async def load_standards(
    options: Options, workspace: Workspace, at: Snapshot | None = None
) -> Standards:
    """Reads the rules and `.delta.yaml` from snapshot `at`, or else from the working files."""
    if at:
        rulebook = await load_rules_at(workspace, at, options.agents_md)
        text = decode(await workspace.read(at, PROJECT_FILE) or b"")
    else:
        rulebook = await asyncio.to_thread(load_rules, workspace.work_dir, options.agents_md)
        text = config.read_project_text(workspace.root)
    return Standards(rulebook=rulebook, project_settings=text)


async def _ask_for_trust(wanted: str, ask: Ask | None) -> None:
    cause = f"This project's {PROJECT_FILE} would run programs or widen permissions"
    question = QuestionAsked(
        kind="trust",
        text=f"{cause}. Do you trust it?",
        detail=wanted,
        choices=[Choice(id="no", label="No"), Choice(id="yes", label="Yes, trust this content")],
    )
    answer = await ask(question) if ask else None
    if answer is None or answer.choice != "yes":
        raise UsageError(
            f"{cause}, and you have not trusted it.",
            "Read it, then accept it in a terminal or pass --trust.",
        )

"""`delta rules suggest`: drafts checks with no conversation."""

import asyncio

from delta_core.base.text import pluralize
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.events import Emit, Notice
from delta_core.model import access, opening
from delta_core.review.checks.drafts import Draft
from delta_core.review.checks.suggest import draft_checks
from delta_core.review.project import bind_settings, load_rulebook
from delta_core.settings import Options
from delta_core.settings.config import load_model_settings


async def suggest_checks(options: Options, emit: Emit) -> list[Draft]:
    """Drafts checks for the rules that have none. Nothing in the settings runs, or needs trust."""
    workspace = await Workspace.open(options.work_dir)
    settings = load_model_settings(workspace.root, options)
    rulebook = await asyncio.to_thread(load_rulebook, options)
    rulebook, suite = bind_settings(rulebook, settings, workspace.root)
    access.require_access(settings.models.reviewer)
    async with opening.open_model(settings, emit) as model:
        emit(Notice(text=f"Drafting checks for {pluralize(len(rulebook.rules), 'rule')}…"))
        return await draft_checks(model, settings.models.reviewer, rulebook, suite, workspace)

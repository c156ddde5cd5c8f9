"""What a user can rule about a finding, beyond a waiver: a precedent, or a labelled case."""

import asyncio
from collections.abc import Sequence

from delta_core.errors import UsageError
from delta_core.runtime.precedents import SavedPrecedent, save_precedent
from delta_core.runtime.runtime import Runtime


async def set_precedent(
    runtime: Runtime, rule_id: str, reason: str, files: Sequence[str]
) -> SavedPrecedent:
    """Saves a precedent, and tells the user."""
    project, report = runtime.project.current, runtime.state.request.report
    saved = await asyncio.to_thread(save_precedent, project, rule_id, reason, report, files)
    runtime.log.inform(saved.message)
    return saved


async def save_finding(runtime: Runtime, rule_id: str, why: str, *, violates: bool) -> None:
    """Saves the rule's last finding in this conversation as a case, and tells the user."""
    from delta_core.evaluation.past_failure import find_past_failure
    from delta_core.evaluation.saving import save_case

    project = runtime.project.current
    if not (rule := project.rulebook.find(rule_id)):
        raise UsageError(f"There is no rule {rule_id!r}.", "`delta rules` lists the ids.")
    failed = await asyncio.to_thread(find_past_failure, project, runtime.log.journal.path, rule)
    await runtime.workspace.learn_secrets()
    message = await asyncio.to_thread(save_case, project, failed, violates=violates, why=why)
    runtime.log.inform(message)

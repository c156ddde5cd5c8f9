"""Saves a finding that the user has confirmed or dismissed, as a labelled case."""

import asyncio

from delta_core.conversation.runtime import Runtime
from delta_core.review.rules.lookup import require_rule


async def save_finding(runtime: Runtime, rule_id: str, why: str, *, violates: bool) -> None:
    """Saves the rule's last finding in this conversation as a case, and tells the user."""
    from delta_core.conversation.past_failure import find_past_failure
    from delta_core.review.evaluation.saving import save_case

    project = runtime.project.current
    rule = require_rule(project.rulebook, rule_id, "confirm" if violates else "dismiss")
    failed = await asyncio.to_thread(find_past_failure, project, runtime.log.journal.path, rule)
    await runtime.workspace.learn_secrets()
    message = await asyncio.to_thread(save_case, project, failed, violates=violates, why=why)
    runtime.log.inform(message)

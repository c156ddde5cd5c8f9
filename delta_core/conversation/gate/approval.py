"""Decides whether an action may go ahead: by the rules, the user's answer and the publish gate."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from delta_core.agent.host import Refusal
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Action
from delta_core.changes.outgoing import find_sent_by_push, list_loose_commits
from delta_core.conversation.gate.publish_review import find_hold
from delta_core.conversation.gate.published_checkouts import awaits_review_elsewhere, describe_push
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.unreviewed_work import find_unreviewed_work
from delta_core.events import Choice, PermissionAsked, QuestionAsked
from delta_core.shell.permissions.decision import Decision, Publication

_NOBODY_TO_ASK = Refusal(
    "This needs the user's permission, and there is no terminal to ask on.",
    "nobody_to_ask",
    advice="Do not look for another way to do the same thing. Say what you need, and stop.",
)
_NO_TURN_TO_REVIEW_IN = (
    "It would send commits of an agent's that have not passed review, and no agent is at work to "
    "answer for them. Ask the agent to push, or push from a terminal of your own."
)


class Approver:
    """Looks for a reason to refuse an action. Its methods return None when they find none."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._log = runtime.log
        self._project = runtime.project
        self._pending = runtime.pending
        self.in_turn = False
        """Whether the agent is taking a turn. Only then can a push start a review."""
        self._overridden = False
        """Whether the user has let the current call publish without a pass."""
        self._one_push = asyncio.Lock()

    async def find_refusal(
        self, call_id: str, action: Action, decision: Decision
    ) -> Refusal | None:
        """Applies the rules, asks the user if need be, then reviews what would be published."""
        self._overridden = False
        if reason := await self._find_hard_denial(action, decision):
            return Refusal(reason, "rule")
        if decision.verdict == "ask" and (no := await self._ask_user(call_id, action, decision)):
            return no
        if not decision.publishes:
            return None
        return await self._review_before_publish(action.script, decision.publications)

    async def awaits_review(self, commits: Sequence[str], elsewhere: Path | None) -> bool:
        """Whether a push that git has begun would send work that has not passed review."""
        if self._overridden and self.in_turn:
            return False
        if elsewhere:
            return await awaits_review_elsewhere(self._runtime, elsewhere, commits)
        workspace = self._runtime.workspace
        sent = await asyncio.to_thread(find_sent_by_push, workspace, commits)
        if self.in_turn and workspace.repository:
            loose = await asyncio.to_thread(list_loose_commits, workspace.repository, sent.commits)
            sent = sent._replace(loose_commits=loose)
        return bool((await find_unreviewed_work(workspace, sent)).commits)

    async def review_push(self, commits: Sequence[str], elsewhere: Path | None) -> str | None:
        """Reviews the work while git waits, so that a script can commit and push in one run."""
        script, folder = describe_push(commits), elsewhere or self._runtime.workspace.root
        push = Publication.without_command("git", str(folder), "commits")
        async with self._one_push:
            if not self.in_turn:
                return prompt("conversation/push_held", reason=_NO_TURN_TO_REVIEW_IN)
            refusal = await self._review_before_publish(script, [push])
        return prompt("conversation/push_held", reason=refusal.text) if refusal else None

    async def _find_hard_denial(self, action: Action, decision: Decision) -> str | None:
        """Returns a reason that no permission mode or answer lifts."""
        if decision.verdict == "deny":
            return decision.reason or "A deny rule forbids this."
        for text in filter(None, (action.command, action.command and action.stdin)):
            if reason := self._project.suite.find_refusal(text):
                return reason
        if decision.amends and not await self._may_amend_head():
            return (
                "You may amend only your own unpushed commits, and this is not one. Make a new one."
            )
        return None

    async def _ask_user(self, call_id: str, action: Action, decision: Decision) -> Refusal | None:
        # A request that gives a reason, such as a protected file, would ask in `edits` mode too.
        ordinary_edit = action.kind == "edit" and not decision.reason
        request = PermissionAsked(
            call_id=call_id,
            action=action,
            reason=decision.reason,
            always=list(decision.always),
            offers_all_edits=ordinary_edit and self._project.policy.mode == "ask",
        )
        answer = await self._log.permit(request)
        if answer is None:
            return _NOBODY_TO_ASK
        if answer.choice == "reject":
            why = f" Their reason: {answer.reason}" if answer.reason else ""
            advice = "Do not do the same thing by another route."
            return Refusal(f"The user refused this call.{why}", "user", advice)
        if answer.choice == "always" and decision.always:
            self._project.policy.saved.add(decision.always)
        if answer.all_edits and request.offers_all_edits:
            self._project.change_options(permissions="edits")
        return None

    async def _review_before_publish(
        self, script: str, publications: Sequence[Publication]
    ) -> Refusal | None:
        """Reviews the work now, since what is published cannot be revised afterwards."""
        hold = await find_hold(self._runtime, script, publications)
        if hold is None:
            return None
        self._overridden = await self._ask_to_override(script, hold.summary)
        return None if self._overridden else Refusal(hold.reason, "review")

    async def _ask_to_override(self, script: str, summary: str) -> bool:
        if self._project.policy.mode == "auto":
            return False
        question = QuestionAsked(
            kind="publish",
            text=f"This command would publish work that has not passed review. {summary}",
            detail=script,
            choices=[
                Choice(id="revise", label="Send the agent back to fix it"),
                Choice(id="override", label="Publish anyway"),
            ],
        )
        answer = await self._log.ask(question)
        return answer is not None and answer.choice == "override"

    async def _may_amend_head(self) -> bool:
        change, workspace = await self._pending.change(), self._project.workspace
        own = set(self._log.state.own_commits)
        if change:
            own.update(commit.id for commit in change.commits)
        head = await workspace.head()
        return head in own and head in await workspace.list_unpushed()

"""Drafts checks from the prose of the rules, and writes those that the user accepts."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from delta_core.base.prompts import prompt
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.schema.rulebook import Rulebook
from delta_core.errors import UsageError
from delta_core.events import Choice, QuestionAnswered, QuestionAsked
from delta_core.model import structured
from delta_core.model.base import Model, ModelError, ModelRequest
from delta_core.review.checks.drafts import Draft, Proposals, verify_proposal
from delta_core.review.checks.saving import save_entry
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.checks.syntax import LANGUAGES
from delta_core.review.rules.lookup import RuleIndex
from delta_core.review.rules.render import render

if TYPE_CHECKING:
    from delta_core.changes.snapshots.workspace import Workspace

MAX_DRAFTS = 25
_LISTED_FILES = 200
_CHOICES = [
    Choice(id="no", label="No"),
    Choice(id="yes", label="Yes, add it"),
    Choice(id="sufficient", label="Add it, and let a pass settle the rule without the reviewer"),
    Choice(id="stop", label="No, and skip the rest"),
]


async def draft_checks(
    model: Model, model_name: str, rulebook: Rulebook, suite: CheckSuite, workspace: Workspace
) -> list[Draft]:
    """Returns drafts for rules that have no check. One that fails its examples gets a repair."""
    unchecked = rulebook.drop_off_rules().where(lambda rule: not suite.list_checks(rule.id))
    if not unchecked.rules:
        return []
    files = _summarize_layout(await workspace.files(await workspace.snapshot()))
    text = prompt("review/suggest_request", files=files, rules=render(unchecked))
    request = ModelRequest(
        stage="suggest",
        model=model_name,
        system=prompt("review/suggest", languages=", ".join(LANGUAGES), limit=MAX_DRAFTS),
        messages=[{"role": "user", "content": text}],
    )
    first = await structured.ask(model, request, Proposals)
    drafts, faults = await asyncio.to_thread(_verify, first, rulebook, unchecked)
    if faults:
        repair = prompt("review/suggest_repair", faults="\n\n".join(faults))
        request = replace(request, messages=[{"role": "user", "content": f"{text}\n\n{repair}"}])
        try:
            second = await structured.ask(model, request, Proposals, tries=1)
        except ModelError:
            if not drafts:
                raise
        else:
            drafts += (await asyncio.to_thread(_verify, second, rulebook, unchecked))[0]
    return list({draft.yaml: draft for draft in drafts}.values())[:MAX_DRAFTS]


async def review_drafts(
    drafts: Sequence[Draft],
    root: Path,
    ask: Callable[[QuestionAsked], Awaitable[QuestionAnswered | None]],
) -> int:
    """Asks about each draft, saves it at once on a yes, and returns how many were saved."""
    saved = 0
    for number, draft in enumerate(drafts, 1):
        question = QuestionAsked(
            kind="check",
            text=f"Add this check to {PROJECT_FILE}?",
            detail=draft.describe(),
            choices=_CHOICES,
            number=number,
            total=len(drafts),
        )
        answer = await ask(question)
        if answer is None or answer.choice == "stop":
            break
        if answer.choice in ("yes", "sufficient"):
            check = draft.check.model_copy(update={"sufficient": answer.choice == "sufficient"})
            await asyncio.to_thread(save_entry, root, check)
            saved += 1
    return saved


def _verify(
    proposals: Proposals, rulebook: Rulebook, unchecked: Rulebook
) -> tuple[list[Draft], list[str]]:
    index, rules = RuleIndex(rulebook), {rule.id: rule for rule in unchecked.rules}
    drafts, faults = [], []
    for proposal in proposals.drafts[:MAX_DRAFTS]:
        try:
            if proposal.rule_id not in rules:
                raise UsageError("None of the rules above has that id.")
            drafts.append(verify_proposal(proposal, rules[proposal.rule_id], index))
        except UsageError as error:
            faults.append(f"{proposal.model_dump_json()}\n{error}")
    return drafts, faults


def _summarize_layout(paths: list[str]) -> str:
    """Enough of the layout to write globs by, and to see which tools are configured."""
    if len(paths) <= _LISTED_FILES:
        return "\n".join(paths)
    nested = (PurePosixPath(path) for path in paths if "/" in path)
    groups = Counter(f"{'/'.join(path.parent.parts[:2])}/**/*{path.suffix}" for path in nested)
    top = [path for path in paths if "/" not in path][:_LISTED_FILES]
    common = sorted(groups.most_common(_LISTED_FILES))
    return "\n".join([*top, *(f"{glob} ({count})" for glob, count in common)])

"""Estimates what an audit will cost, from the prompts for a sample of its commits."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from delta_core.base.schema.tokens import CHARACTERS_PER_TOKEN, Tokens
from delta_core.model.base import ModelError, ModelRequest, Reply
from delta_core.model.prices import compute_cost
from delta_core.review.audit.auditor import Auditor
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.project import Project

SAMPLE = 8
_REPLY_TOKENS = 1_500
"""An allowance for the verdicts and the thinking before them. It is a guess."""
_REQUESTS_PER_FIRST_PASS = 1.5
"""Allows for a second look at every other commit. It is a guess."""


@dataclass(frozen=True)
class Estimate:
    """The tokens and dollars of a whole audit. `cost_usd` is None if the model has no price."""

    tokens: int
    cost_usd: float | None


class _PromptMeasurer:
    """A `Model` that notes the size of each request, and sends nothing."""

    def __init__(self) -> None:
        self.requests: list[Tokens] = []

    async def complete(self, request: ModelRequest) -> Reply:
        characters = len(request.system) + len(json.dumps(request.messages))
        size = round(characters / CHARACTERS_PER_TOKEN)
        self.requests.append(Tokens(input_tokens=size, output_tokens=_REPLY_TOKENS))
        raise ModelError("The request was only measured.")

    async def close(self) -> None:
        return None


async def estimate_cost(project: Project, commits: Sequence[str]) -> Estimate:
    """Estimates the cost of judging `commits`, with no stored verdict and no prompt cache.

    It runs no check and sends no request.
    """
    unchecked = replace(project, suite=CheckSuite([], project.rulebook, project.workspace.root))
    measurer, settings = _PromptMeasurer(), project.settings
    auditor = Auditor(unchecked, measurer, None)
    sample = commits[:: math.ceil(len(commits) / SAMPLE)]
    for oid in sample:
        await auditor.review(oid)
    if not (requests := measurer.requests):
        return Estimate(0, 0.0)
    count = len(requests) * _REQUESTS_PER_FIRST_PASS * len(commits) / len(sample)
    tokens = round(count * fmean(one.input_tokens + one.output_tokens for one in requests))
    costs = [compute_cost(settings.models.reviewer, one, settings.prices) for one in requests]
    known = [cost for cost in costs if cost is not None]
    return Estimate(tokens, count * fmean(known) if known else None)

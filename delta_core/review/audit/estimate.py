"""Estimates what an audit will cost, from the size of the prompts for a few of its commits."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from delta_core.base.schema.tokens import CHARACTERS_PER_TOKEN, Tokens
from delta_core.model.base import ModelError, ModelRequest, Reply
from delta_core.model.prices import compute_cost
from delta_core.review.audit.auditor import Auditor
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.project import Project

_SAMPLE_COMMITS = 8
"""At most this many commits are measured."""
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


async def estimate_cost(
    project: Project,
    commits: Sequence[str],
    *,
    each_commit: bool = False,
    other_requests: Sequence[Tokens] = (),
) -> Estimate:
    """Estimates the cost of judging `commits`, with no stored verdict and no prompt cache.

    It runs no check and sends no request. `other_requests` are added to the total.
    """
    unchecked = replace(project, suite=CheckSuite([], project.rulebook, project.workspace.root))
    measurer, settings = _PromptMeasurer(), project.settings
    auditor = Auditor(unchecked, measurer, None, each_commit=each_commit)
    step = math.ceil(len(commits) / _SAMPLE_COMMITS) or 1
    sample = commits[::step]
    for oid in sample:
        await auditor.review(oid)
    scale = _REQUESTS_PER_FIRST_PASS * len(commits) / (len(sample) or 1)
    weighted = [(request, scale) for request in measurer.requests]
    weighted += [(request, 1) for request in other_requests]
    tokens, dollars, is_priced = 0.0, 0.0, True
    for request, times in weighted:
        cost = compute_cost(settings.models.reviewer, request, settings.prices)
        tokens += times * (request.input_tokens + request.output_tokens)
        dollars += times * (cost or 0)
        is_priced = cost is not None
    cost_usd = dollars if is_priced else None
    return Estimate(round(tokens), cost_usd)

"""Stops before the next model request once `max_cost` is spent."""

import asyncio
import math

from delta_core.agent.presets import refuse_outside_budget
from delta_core.base.schema.tokens import ModelStage
from delta_core.base.text import format_dollars, parse_dollars
from delta_core.conversation.active_project import ActiveProject
from delta_core.conversation.journal.event_log import EventLog
from delta_core.errors import UsageError
from delta_core.events import Choice, QuestionAsked, Usage
from delta_core.model.access import list_needed_models
from delta_core.model.meter import OverBudget, require_prices


class Budget:
    """Asks the user to raise `max_cost` when a conversation reaches it."""

    def __init__(self, log: EventLog, project: ActiveProject) -> None:
        self._log = log
        self._project = project
        self._refused = False
        # Parallel review requests reach the limit together, and should ask only once.
        self._asking = asyncio.Lock()

    @property
    def limit(self) -> float | None:
        return self._project.settings.max_cost

    async def check(self, usage: Usage, stage: ModelStage) -> None:
        """Returns if another request may start, and raises `OverBudget` if not."""
        refuse_outside_budget(self._project.settings, self._project.options)
        # Triage opens a request, which should not begin if a later model's cost can't be counted.
        if stage == "triage":
            settings = self._project.settings
            models = list_needed_models(settings, self._project.options)
            require_prices(models, settings.prices, self.limit)
        async with self._asking:
            while self.limit is not None and usage.cost_usd >= self.limit:
                limit, cost = format_dollars(self.limit), format_dollars(usage.cost_usd)
                spent = f"The budget of {limit} is used up ({cost} spent)."
                if self._refused or not await self._offer_to_raise(spent, usage.cost_usd):
                    self._refused = True
                    raise OverBudget(spent, "Raise it with --max-cost or /budget, then go on.")

    def reset(self) -> None:
        """Forgets a refusal, so that the next request asks again."""
        self._refused = False

    async def _offer_to_raise(self, spent: str, cost: float) -> bool:
        higher = f"{max(1, math.ceil(cost * 2))}"
        choices = [
            Choice(id="raise", label="Raise it", prompt="New budget in dollars", initial=higher),
            Choice(id="stop", label="Stop"),
        ]
        answer = await self._log.ask(QuestionAsked(kind="budget", text=spent, choices=choices))
        if answer is None or answer.choice != "raise":
            return False
        try:
            self._project.change_options(max_cost=parse_dollars(answer.text or higher))
        except UsageError as error:
            self._log.warn(str(error))
        return True

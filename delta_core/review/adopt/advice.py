"""Asks a model to sort the rules and to draft checks, and keeps its answers for a later run."""

from contextlib import suppress
from typing import Literal, TypeVar

from pydantic import ValidationError

from delta_core.base.prompts import prompt
from delta_core.base.record import Record
from delta_core.base.schema.rulebook import Rulebook
from delta_core.base.schema.tokens import CHARACTERS_PER_TOKEN, Tokens
from delta_core.base.storage import project_dir, read_state, write_state
from delta_core.model import structured
from delta_core.model.base import Model, ModelRequest
from delta_core.model.identity import identify_model
from delta_core.review.checks.drafts import Draft
from delta_core.review.checks.suggest import draft_checks
from delta_core.review.judge.verdict_store import digest
from delta_core.review.project import Project
from delta_core.review.rules.render import render
from delta_core.review.untrusted_text import mask_for_prompt

IDS_PER_REQUEST = 300
_REPLY_TOKENS = 5_000
"""An allowance for one reply and the thinking before it. It is a guess."""
_KEPT_ANSWERS = 50

Kind = Literal["turn", "publish", "background"]
_STRICTEST_FIRST: tuple[Kind, ...] = ("turn", "publish", "background")
R = TypeVar("R", bound=Record)


class RuleGroup(Record):
    """Rules that the model gives the same kind, for the same reason."""

    ids: list[str]
    kind: Kind
    reason: str = ""


class Conflict(Record):
    """Rules that no change could obey together."""

    ids: list[str]
    reason: str = ""


class Sorting(Record):
    """The model's answer in the `adopt` stage."""

    rules: list[RuleGroup]
    conflicts: list[Conflict] = []

    def index_groups(self) -> dict[str, RuleGroup]:
        """The group of each id. An id that is in several gets the strictest."""
        groups: dict[str, RuleGroup] = {}
        for group in sorted(self.rules, key=lambda one: _STRICTEST_FIRST.index(one.kind)):
            for rule_id in group.ids:
                groups.setdefault(rule_id, group)
        return groups


class _Drafts(Record):
    drafts: list[Draft]


def estimate_requests(rulebook: Rulebook) -> list[Tokens]:
    """The likely size of each request that sorting and drafting make."""
    size = round(len(prompt("review/adopt", rules=render(rulebook))) / CHARACTERS_PER_TOKEN)
    count = len(range(0, len(rulebook.rules), IDS_PER_REQUEST)) + 1
    return [Tokens(input_tokens=size, output_tokens=_REPLY_TOKENS)] * count


class Advisor:
    """Puts each question to the reviewer model once, so that a stopped run can go on for free."""

    def __init__(self, project: Project, model: Model, *, fresh: bool) -> None:
        """With `fresh`, no stored answer is used."""
        self._project = project
        self._model = model
        self._model_name = project.settings.models.reviewer
        self._file = project_dir(project.workspace.root) / "adopt.json"
        self._answers = {} if fresh else read_state(self._file).get("answers", {})

    async def sort_rules(self, rulebook: Rulebook) -> Sorting:
        """Each rule's kind, and the conflicts. What it says of other ids is left out."""
        system = prompt("review/adopt", rules=mask_for_prompt(render(rulebook)))
        ids = [rule.id for rule in rulebook.rules]
        groups, conflicts = [], {}
        for start in range(0, len(ids), IDS_PER_REQUEST):
            asked = ids[start : start + IDS_PER_REQUEST]
            answer = await self._ask_to_sort(system, f"Rules to sort: {' '.join(asked)}")
            for group in answer.rules:
                known = [rule_id for rule_id in group.ids if rule_id in asked]
                groups.append(group.model_copy(update={"ids": known}))
            for conflict in answer.conflicts:
                known = [rule_id for rule_id in dict.fromkeys(conflict.ids) if rule_id in ids]
                if len(known) > 1:
                    conflicts[frozenset(known)] = Conflict(ids=known, reason=conflict.reason)
        return Sorting(rules=groups, conflicts=list(conflicts.values()))

    async def draft_checks(self, rulebook: Rulebook) -> list[Draft]:
        """Drafts checks for those rules that are not off in `rulebook`, and have no check."""
        project = self._project
        checked = [rule.id for rule in rulebook.rules if project.suite.list_checks(rule.id)]
        key = self._make_key("suggest", render(rulebook), checked)
        if stored := self._recall(key, _Drafts):
            return stored.drafts
        drafts = await draft_checks(
            self._model, self._model_name, rulebook, project.suite, project.workspace
        )
        self._remember(key, _Drafts(drafts=drafts))
        return drafts

    async def _ask_to_sort(self, system: str, question: str) -> Sorting:
        key = self._make_key(system, question)
        if stored := self._recall(key, Sorting):
            return stored
        messages = [{"role": "user", "content": question}]
        request = ModelRequest("adopt", self._model_name, system, messages)
        answer = await structured.ask(self._model, request, Sorting)
        self._remember(key, answer)
        return answer

    def _make_key(self, *question: object) -> str:
        return digest(identify_model(self._model_name), *question)

    def _recall(self, key: str, shape: type[R]) -> R | None:
        """None means that the question has no stored answer of this shape."""
        with suppress(ValidationError):
            return shape.model_validate(self._answers.get(key))
        return None

    def _remember(self, key: str, answer: Record) -> None:
        self._answers[key] = answer.model_dump(exclude_defaults=True)
        latest = list(self._answers.items())[-_KEPT_ANSWERS:]
        write_state(self._file, {"answers": dict(latest)})

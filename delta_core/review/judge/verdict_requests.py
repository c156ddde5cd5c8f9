"""Gets verdicts out of a model: a request for each 120 rules, tool calls and bounded retries."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field

from delta_core.base.prompts import prompt
from delta_core.model.base import (
    Block,
    Message,
    Model,
    ModelError,
    ModelRequest,
    PromptTooLong,
    Reply,
    make_result_block,
    make_text_block,
)
from delta_core.review.evidence.diff import DiffChunk
from delta_core.review.evidence.evidence import Evidence
from delta_core.review.judge.lookup import Lookup, describe_lookup_tools
from delta_core.review.judge.verdicts import (
    EARLY_STOPS,
    Verdict,
    VerdictList,
    explain_missing,
    names_unknown_id,
    read_verdicts,
    restrict_schema,
)

RULES_PER_REQUEST = 120
TRIES = 3
MAX_LOOKUPS = 16
_REPLY_TOKENS = 32_000
_ANOTHER_MODEL = "Choose another reviewer with --model, or with `models.reviewer` in the settings."


@dataclass(frozen=True)
class Question:
    """Some rules to judge on one part of the diff."""

    part: DiffChunk
    ids: Sequence[str]
    preface: Callable[[Sequence[str]], str] = lambda ids: ""
    """What is said about some of the ids before they are named."""
    lookup: Lookup | None = None
    """Set for a second look."""

    @property
    def needs_several_requests(self) -> bool:
        """Whether the rules are too many for one request. A second look takes them all at once."""
        return len(self.ids) > RULES_PER_REQUEST and not self.lookup


@dataclass
class Answers:
    """The valid verdicts that a question got, by rule id."""

    verdicts: dict[str, Verdict] = field(default_factory=dict)
    too_long: PromptTooLong | None = None
    """Set if the question did not fit the model's window, so that some verdicts are missing."""


class VerdictRequester:
    """Sends questions about one body of evidence to a model."""

    def __init__(
        self,
        model: Model,
        model_name: str,
        system: str,
        scoped_rules: str,
        evidence: Evidence,
        arrived: Callable[[dict[str, Verdict]], None],
    ) -> None:
        self._model = model
        self._model_name = model_name
        self._system = system
        self._scoped_rules = scoped_rules
        self._evidence = evidence
        self._arrived = arrived
        self._caches: bool | None = None
        """Whether the endpoint caches prompts. None until its first reply shows it."""
        self._invents_ids = False
        self.failure: ModelError | None = None
        """Once the API has failed or the model has refused, nothing more is sent."""
        self.bad_replies: list[ModelError] = []
        """What was wrong with the last reply, each time that the tries ran out."""

    async def ask(self, question: Question) -> Answers:
        """Asks about the rules, one request after another so that each reads the cached prefix."""
        answers, ids = Answers(), question.ids
        body = await asyncio.to_thread(self._evidence.body, question.part)
        texts = (self._scoped_rules, self._evidence.brief, body)
        opening = [_start_block(text) for text in texts if text]
        size = RULES_PER_REQUEST if question.needs_several_requests else len(ids)
        try:
            for start in range(0, len(ids), size or 1):
                async for given in self._converse(question, ids[start : start + size], opening):
                    answers.verdicts.update(given)
                    self._arrived(given)
        except PromptTooLong as error:
            answers.too_long = error
        except ModelError as error:
            self.failure = self.failure or error
        return answers

    async def _converse(
        self, question: Question, ids: Sequence[str], opening: list[Block]
    ) -> AsyncIterator[dict[str, Verdict]]:
        """Yields the valid verdicts of each reply, and asks again for those that are missing."""
        lookup = question.lookup
        history: list[Message] = []
        stops: list[str] = []
        pending, problem, lookups = opening, "", 0
        while ids and not self.failure:
            notes = [
                "" if history else question.preface(ids),
                prompt("review/review_retry", problem=problem) if problem else "",
                "No lookups are left. Answer now." if lookups >= MAX_LOOKUPS else "",
                f"Rules to score: {' '.join(ids)}",
            ]
            ending = _start_block("\n\n".join(filter(None, notes)))
            turn = {"role": "user", "content": [*pending, ending]}
            reply = await self._complete(
                ModelRequest(
                    stage="plan-review" if self._evidence.subject == "plan" else "work-review",
                    model=self._model_name,
                    system=self._system,
                    messages=[*history, turn],
                    tools=describe_lookup_tools() if lookup else (),
                    forbid_tools=lookups >= MAX_LOOKUPS,
                    schema=self._choose_schema(ids, again=bool(problem or lookup)),
                    max_tokens=2 * _REPLY_TOKENS if "max_tokens" in stops else _REPLY_TOKENS,
                    growing=lookup is not None,
                    shared_blocks=len(opening) if question.needs_several_requests else 0,
                )
            )
            if lookup and reply.tool_calls and lookups < MAX_LOOKUPS:
                history += [turn, {"role": "assistant", "content": reply.content}]
                pending = await _run_lookups(lookup, reply.tool_calls, MAX_LOOKUPS - lookups)
                lookups += len(pending)
                continue
            # A broken reply stays out of the history: the API may refuse to take it back.
            given = read_verdicts(reply, ids)
            yield given
            if missing := [rule_id for rule_id in ids if rule_id not in given]:
                problem = explain_missing(reply, ids)
                self._invents_ids |= names_unknown_id(reply, ids)
                if not self._may_retry(reply.stop_reason, stops, problem):
                    return
                stops.append(reply.stop_reason)
            ids = missing

    async def _complete(self, request: ModelRequest) -> Reply:
        """Returns the model's reply. Raises `ModelError` if asking again could not improve it."""
        reply = await self._model.complete(request)
        if self._caches is None:
            self._caches = reply.tokens.prompt_tokens > reply.tokens.input_tokens
        if reply.stop_reason == "refusal":
            why = f" ({reply.refusal})" if reply.refusal else ""
            cause = f"The reviewer, {self._model_name}, refused to answer{why}."
            raise ModelError(cause, _ANOTHER_MODEL)
        if reply.stop_reason == "model_context_window_exceeded":
            raise PromptTooLong("The reviewer's reply was cut off by the end of its window.")
        return reply

    def _may_retry(self, stop_reason: str, earlier: Sequence[str], problem: str) -> bool:
        """Whether to ask again after a bad reply. A reply that stops early gets one more try."""
        if stop_reason in earlier and stop_reason in EARLY_STOPS:
            raise ModelError(f"{problem} That happened twice.", _ANOTHER_MODEL)
        if len(earlier) + 1 < TRIES:
            return True
        cause = f"{self._model_name} was asked {TRIES} times. The last time: {problem}"
        self.bad_replies.append(ModelError(cause, _ANOTHER_MODEL))
        return False

    def _choose_schema(self, ids: Sequence[str], *, again: bool) -> type[VerdictList]:
        """Lists the ids in the schema, so that a small model can't invent any.

        A list of ids rules out ranges, so it is kept for asking `again`. A new schema also empties
        the prompt cache, which is worth it only for a model that has invented an id.
        """
        is_worth_it = self._invents_ids or not self._caches
        return restrict_schema(ids) if again and is_worth_it else VerdictList


async def _run_lookups(lookup: Lookup, calls: Sequence[Block], allowed: int) -> list[Block]:
    answered = [await lookup.answer(call) for call in calls[:allowed]]
    return answered + [
        make_result_block(c["id"], "No lookups are left.", failed=True) for c in calls[allowed:]
    ]


def _start_block(text: str) -> Block:
    # Blocks may be joined with nothing between them, and each must begin a paragraph.
    return make_text_block(f"\n\n{text}")

"""Getting verdicts out of a model: parallel shards, tool calls and bounded retries."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from delta_core.model.base import (
    Block,
    Message,
    Model,
    ModelError,
    ModelRequest,
    PromptTooLong,
    result_block,
)
from delta_core.prompts import prompt
from delta_core.review.diff import DiffChunk
from delta_core.review.evidence import Evidence
from delta_core.review.lookup import Lookup, tool_definitions
from delta_core.review.verdicts import Verdict, VerdictList, read_verdicts

ONE_REQUEST = 40
"""Up to this many rules are not worth splitting."""
SHARD_RULES = 12
MAX_SHARDS = 8
"""Each shard reads the whole prefix again, so more of them cost more than they save in time."""
TRIES = 3
MAX_LOOKUPS = 16

T = TypeVar("T")
_CACHED = {"cache_control": {"type": "ephemeral"}}


@dataclass(frozen=True)
class Question:
    """Some rules to judge on one part of the diff."""

    part: DiffChunk
    ids: Sequence[str]
    preface: Callable[[Sequence[str]], str] = lambda ids: ""
    """What is said about some of the ids before they are named."""
    lookup: Lookup | None = None
    """Set for a second look."""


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
        evidence: Evidence,
        arrived: Callable[[dict[str, Verdict]], None],
    ) -> None:
        self._model = model
        self._model_name = model_name
        self._system = system
        self._evidence = evidence
        self._arrived = arrived
        self.failure: ModelError | None = None
        """Once the API has failed, nothing more is sent."""

    async def ask(self, question: Question) -> Answers:
        """Asks about all the rules at once, in shards. The first shard fills the prompt cache."""
        shards, answers = _split_into_shards(question.ids), Answers()
        body = await asyncio.to_thread(self._evidence.body, question.part)
        # Writing to the cache costs extra, which only a later reader repays.
        opening = [
            _text(self._evidence.brief) | _CACHED,
            _text(body) | (_CACHED if len(shards) > 1 else {}),
        ]
        cached = asyncio.Event()

        async def ask_shard(ids: Sequence[str]) -> None:
            if ids is not shards[0]:
                await cached.wait()
            try:
                async for given in self._converse(question, ids, opening, cached.set):
                    answers.verdicts.update(given)
                    self._arrived(given)
            except PromptTooLong:
                raise
            except ModelError as error:
                self.failure = self.failure or error
            cached.set()

        try:
            await run_together(ask_shard(ids) for ids in shards)
        except PromptTooLong as error:
            answers.too_long = error
        return answers

    async def _converse(
        self,
        question: Question,
        ids: Sequence[str],
        opening: list[Block],
        started: Callable[[], None],
    ) -> AsyncIterator[dict[str, Verdict]]:
        """Yields the valid verdicts of each reply, and asks again for those that are missing."""
        lookup = question.lookup
        history: list[Message] = []
        pending, failed_tries, lookups = opening, 0, 0
        while ids and failed_tries < TRIES and not self.failure:
            notes = [
                "" if history else question.preface(ids),
                prompt("review_retry") if failed_tries else "",
                "No lookups are left. Answer now." if lookups >= MAX_LOOKUPS else "",
                f"Rules to score: {' '.join(ids)}",
            ]
            turn = {"role": "user", "content": [*pending, _text("\n\n".join(filter(None, notes)))]}
            reply = await self._model.complete(
                ModelRequest(
                    stage="plan-review" if self._evidence.subject == "plan" else "work-review",
                    model=self._model_name,
                    system=self._system,
                    messages=[*history, turn],
                    tools=tool_definitions() if lookup else (),
                    forbid_tools=lookups >= MAX_LOOKUPS,
                    schema=VerdictList,
                    growing=lookup is not None,
                    on_start=started,
                )
            )
            started()
            if lookup and reply.tool_calls and lookups < MAX_LOOKUPS:
                history += [turn, {"role": "assistant", "content": reply.content}]
                pending = await _run_lookups(lookup, reply.tool_calls, MAX_LOOKUPS - lookups)
                lookups += len(pending)
                continue
            # A broken reply stays out of the history: the API may refuse to take it back.
            given = read_verdicts(reply, ids)
            yield given
            ids = [rule_id for rule_id in ids if rule_id not in given]
            failed_tries += 1


async def run_together(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but the first error ends the other jobs, and is raised as itself."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _run_lookups(lookup: Lookup, calls: Sequence[Block], allowed: int) -> list[Block]:
    answered = [await lookup.answer(call) for call in calls[:allowed]]
    return answered + [
        result_block(c["id"], "No lookups are left.", failed=True) for c in calls[allowed:]
    ]


def _split_into_shards(ids: Sequence[str]) -> list[Sequence[str]]:
    count = 1 if len(ids) <= ONE_REQUEST else min(MAX_SHARDS, -(-len(ids) // SHARD_RULES))
    return [ids[len(ids) * n // count : len(ids) * (n + 1) // count] for n in range(count)]


def _text(text: str) -> Block:
    # Blocks may be joined with nothing between them, and the last line must stay a line.
    return {"type": "text", "text": f"\n{text}"}

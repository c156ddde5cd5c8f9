"""Lays out a review as prompts that fit the reviewer's window: one, wherever that is possible."""

import json
import math
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from delta_core.base.schema.rulebook import Rulebook
from delta_core.base.schema.tokens import CHARACTERS_PER_TOKEN
from delta_core.model.structured import describe_shape
from delta_core.review.evidence.diff import SMALLEST_PART, DiffChunk
from delta_core.review.evidence.evidence import Evidence
from delta_core.review.judge.instructions import write_scoped_rules, write_system_prompt
from delta_core.review.judge.verdicts import VerdictList

FIRST_PASS_SHARE = 0.75
"""How much of the window a first pass may take. The rest is for lookups, a second look and the
reply."""
PART_CHARS = 300_000
"""Less diff than the largest windows hold, because a model misses more in a longer prompt."""
_SHORTEST_SPLIT = SMALLEST_PART // 4


@dataclass(frozen=True)
class Question:
    """Some rules to judge on one part of the diff, with the text that opens each request."""

    ids: Sequence[str]
    system: str
    blocks: Sequence[str]
    part: int
    """Which part of the diff it shows, counted from 0."""


def estimate_tokens(*texts: str) -> int:
    """Returns about how many tokens the texts take, erring on the high side.

    It counts bytes, so that other scripts weigh more. Many models take a token for each digit.
    """
    data = "".join(texts).encode(errors="replace")
    others = len(data.translate(None, string.digits.encode()))
    return len(data) - others + math.ceil(others / CHARACTERS_PER_TOKEN)


@cache
def estimate_schema_tokens() -> int:
    """Returns the size of the reply's schema, which most endpoints add to the prompt."""
    return estimate_tokens(json.dumps(describe_shape(VerdictList), separators=(",", ":")))


def write_ids_line(ids: Sequence[str]) -> str:
    return f"Rules to score: {' '.join(ids)}"


def divide_review(
    rulebook: Rulebook,
    ids: Sequence[str],
    evidence: Evidence,
    write_documents: Callable[[Rulebook], str],
    window: int,
) -> list[Question]:
    """Blocks. Returns questions that put each rule to each part of the diff.

    The rules are divided only if they leave too little room for the diff. There are no questions
    if the window cannot hold even one rule with a small part.
    """
    no_diff = evidence.body(DiffChunk([], whole=False))
    free = int(window * FIRST_PASS_SHARE) - estimate_schema_tokens()
    free -= estimate_tokens(evidence.brief, no_diff)
    instructions = estimate_tokens(write_system_prompt(rulebook.where(lambda _: False)))
    diff_tokens = estimate_tokens(evidence.diff.text())
    smallest_part = math.ceil(SMALLEST_PART / CHARACTERS_PER_TOKEN)
    wanted = min(diff_tokens, max((free - instructions) // 3, smallest_part))
    if free - instructions < wanted:
        return []
    for groups in _list_groupings(rulebook, ids):
        openings, largest = [], 0
        for book, some_ids in groups:
            texts = (write_system_prompt(book), write_scoped_rules(book), write_documents(book))
            largest = max(largest, estimate_tokens(*texts, write_ids_line(some_ids)))
            if free - largest < wanted:
                break
            openings.append((some_ids, *texts))
        if len(openings) < len(groups):
            continue
        questions = []
        for number, part in enumerate(_split_diff(evidence.diff, free - largest)):
            body = evidence.body(part)
            for some_ids, system, scoped, documents in openings:
                blocks = [text for text in (scoped, documents, evidence.brief, body) if text]
                questions.append(Question(some_ids, system, blocks, number))
        return questions
    return []


def _list_groupings(
    rulebook: Rulebook, ids: Sequence[str]
) -> Iterator[list[tuple[Rulebook, Sequence[str]]]]:
    """Ever finer ways to share out the rules evenly, as each group's rulebook and ids."""
    # With the rules that need no verdict left in, every review has the same cached start.
    yield [(rulebook, ids)]
    count = 1
    while True:
        groups = [ids[len(ids) * n // count : len(ids) * (n + 1) // count] for n in range(count)]
        yield [(_keep_rules(rulebook, group), group) for group in groups]
        if count == len(ids):
            return
        count = min(max(count + 1, count * 5 // 4), len(ids))


def _keep_rules(rulebook: Rulebook, ids: Sequence[str]) -> Rulebook:
    """The rulebook with only these rules and their precedents."""
    kept = set(ids)
    precedents = [one for one in rulebook.precedents if one.rule_id in kept]
    return rulebook.where(lambda rule: rule.id in kept).model_copy(
        update={"precedents": precedents}
    )


def _split_diff(diff: DiffChunk, room: int) -> list[DiffChunk]:
    """Parts of at most `room` tokens each, unless that would make them tiny."""
    limit = min(diff.size, PART_CHARS)
    while True:
        parts = diff.split(limit)
        largest = max(estimate_tokens(part.text()) for part in parts)
        if largest <= room or limit <= _SHORTEST_SPLIT:
            return parts
        limit = max(min(limit * room // largest, limit * 9 // 10), _SHORTEST_SPLIT)

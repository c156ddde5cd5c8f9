"""Writes the questions of a review: how to judge, the rules and the evidence, to fit a window."""

import json
import math
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from delta_core.base.prompts import prompt, read_templates
from delta_core.base.schema.rulebook import BoundPrecedent, Rulebook
from delta_core.base.schema.tokens import CHARACTERS_PER_TOKEN
from delta_core.model.structured import describe_shape
from delta_core.review.evidence.diff import SMALLEST_PART, DiffChunk
from delta_core.review.evidence.evidence import Evidence
from delta_core.review.judge.lookup import LOOKUPS_PER_ROUND
from delta_core.review.judge.verdicts import VerdictList
from delta_core.review.rules.render import render
from delta_core.review.untrusted_text import fence, mask_for_prompt, one_line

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
    """Returns the last line of every request, which names the rules that it is about."""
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
    instructions = estimate_tokens(_write_system_prompt(rulebook.where(lambda _: False)))
    diff_tokens = estimate_tokens(evidence.diff.text())
    smallest_part = math.ceil(SMALLEST_PART / CHARACTERS_PER_TOKEN)
    wanted = min(diff_tokens, max((free - instructions) // 3, smallest_part))
    if free - instructions < wanted:
        return []
    for groups in _list_groupings(rulebook, ids):
        openings, largest = [], 0
        for book, some_ids in groups:
            texts = (_write_system_prompt(book), _write_scoped_rules(book), write_documents(book))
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
        cuts = [len(ids) * number // count for number in range(count + 1)]
        groups = [ids[start:end] for start, end in pairwise(cuts)]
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


def _write_system_prompt(rulebook: Rulebook) -> str:
    """Returns how to judge, with the rules that govern the whole project.

    It is the same for every plan, change and round, so that they all read it from the cache.
    """
    general = rulebook.where(lambda rule: not rule.is_scoped)
    rules = write_rules(general) or "There are none."
    return prompt("review/review", rules=rules, lookups=LOOKUPS_PER_ROUND)


def _write_scoped_rules(rulebook: Rulebook) -> str:
    """Returns the rules that govern only some files, then the precedents, or "" for neither."""
    scoped, parts = rulebook.where(lambda rule: rule.is_scoped), []
    if scoped.rules:
        parts.append(prompt("review/review_scoped", rules=write_rules(scoped)))
    if precedents := "\n\n".join(map(_write_precedent, rulebook.precedents)):
        parts.append(prompt("review/review_precedents", precedents=precedents))
    return "\n\n".join(parts)


def write_rules(rulebook: Rulebook) -> str:
    """Returns the rules word for word, each with its headings and its list's lead-in."""
    return mask_for_prompt(render(rulebook))


def list_instructions(rulebook: Rulebook) -> list[str]:
    """Returns all that may instruct a reviewer. A stored verdict is void if any of it changes."""
    return [
        _write_system_prompt(rulebook),
        _write_scoped_rules(rulebook),
        # A lookup can read a document beyond the parts that are shown.
        json.dumps(rulebook.documents),
        json.dumps([rule.references for rule in rulebook.rules]),
        json.dumps(describe_shape(VerdictList)),
        *read_templates("review/review"),
        *read_templates("review/linked_documents"),
    ]


def _write_precedent(precedent: BoundPrecedent) -> str:
    files = f"only files that match {', '.join(precedent.files)}" if precedent.files else ""
    limits = "".join(f", {limit}" for limit in (precedent.rule_scope, files) if limit)
    reason = " ".join(precedent.reason.split())
    text = mask_for_prompt(one_line(f"No violation of rule {precedent.rule_id}{limits}: {reason}"))
    return f"{text}\n{fence('example', precedent.example)}" if precedent.example else text

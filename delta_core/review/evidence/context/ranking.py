"""Ranks texts by how much they bear on a change, with the BM25 of SQLite's full-text search."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import zip_longest
from posixpath import splitext
from typing import NamedTuple, TypeVar

from delta_core.base.schema.activity import AgentActivity
from delta_core.base.schema.changes import ChangeSet
from delta_core.review.checks.syntax import find_language

_MAX_TOPICS = 20
_TOPIC_CHARS = 20_000
_WORDS_PER_TOPIC = 200
_SHARE_OF_BEST = 0.3
"""A text that scores less than this share of the best one matches only by chance."""
_DEMANDS = "must should never always avoid prefer require don instead only ensure"
"""Words that set a requirement apart from a description, which a review has less use for."""
_WEIGHT_OF_DESCRIPTION = 0.25
# Names come apart, so that `maxRetries` and `max_retries` both match "retry".
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])|[^\W\dA-Za-z_]{2,}")
T = TypeVar("T")


class Candidate(NamedTuple):
    """A text to rank. A word in its `title` counts for more than one in its `body`."""

    title: str
    body: str


def list_topics(change: ChangeSet, activity: AgentActivity) -> list[str]:
    """Returns texts that say what a change is about: one for the whole, and one for each file."""
    whole = [activity.request, activity.publishing, *change.paths]
    whole += [f"commit message {commit.message}" for commit in change.commits]
    whole += [step.command for step in activity.steps]
    topics = ["\n".join(whole)]
    for file in change.files[:_MAX_TOPICS]:
        kind = find_language(file.path) or splitext(file.path)[1]
        lines = [line.text for line in (*file.lines("added"), *file.lines("removed"))]
        topics.append("\n".join([file.path, kind, *lines]))
    return topics


def rank_candidates(candidates: Sequence[Candidate], topics: Sequence[str]) -> list[int]:
    """Returns the indexes of the candidates that bear on any topic, the most relevant first.

    The topics take turns, so that a large file cannot crowd out what bears on a small one.
    """
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE texts USING fts5(title, body, tokenize=porter)")
        for number, (title, body) in enumerate(candidates):
            row = (number, " ".join(_WORD.findall(title)), " ".join(_WORD.findall(body)))
            index.execute("INSERT INTO texts(rowid, title, body) VALUES (?, ?, ?)", row)
        demands = _score(index, _DEMANDS)
        scores = [_score(index, topic) for topic in topics]
    strongest, rankings = max(demands.values(), default=1), []
    for relevance in scores:
        weighted = {}
        for number, score in relevance.items():
            weighted[number] = score * (_WEIGHT_OF_DESCRIPTION + demands.get(number, 0) / strongest)
        least = _SHARE_OF_BEST * max(weighted.values(), default=0)
        kept = [number for number in weighted if weighted[number] >= least]
        rankings.append(sorted(kept, key=lambda number: (-weighted[number], number)))
    return list(dict.fromkeys(take_turns(rankings)))


def take_turns(lists: Iterable[Sequence[T]]) -> list[T]:
    """Returns the first item of each list, then the second of each, and so on."""
    items: list[T] = []
    for one_of_each in zip_longest(*lists):
        items += [item for item in one_of_each if item is not None]
    return items


def _score(index: sqlite3.Connection, topic: str) -> dict[int, float]:
    """The score of each text that shares a word with the topic, by the text's index."""
    counts = Counter(word.lower() for word in _WORD.findall(topic[:_TOPIC_CHARS]))
    query = " OR ".join(f'"{word}"' for word, _ in counts.most_common(_WORDS_PER_TOPIC))
    if not query:
        return {}
    return dict(index.execute("SELECT rowid, -bm25(texts, 3, 1) FROM texts(?)", (query,)))

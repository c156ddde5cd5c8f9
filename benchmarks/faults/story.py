"""Draws what happens in a project: the requests, what befalls them, and what the user does."""

import re
from random import Random

from benchmarks.faults.episode import Episode
from benchmarks.faults.models import Models
from benchmarks.faults.tally import Tally
from benchmarks.faults.weather import Weather, draw_blow, draw_early_blow
from benchmarks.faults.work import draw_work, shell

FAULT_RATE = 0.12
VIOLATION_RATE = 0.35
ODDS = {
    "signal": 0.5,
    "question": 0.15,
    "question that only reads": 0.4,
    "stubborn agent": 0.08,
    "retry": 0.3,
    "new conversation": 0.25,
    "user edit": 0.6,
    "user commit": 0.15,
    "undo": 0.2,
    "signal in undo": 0.25,
    "older conversation": 0.2,
}


def play(episode: Episode, requests: int) -> Tally:
    for number in range(requests):
        # One generator a request, so that timing in one cannot shift the draws of the next.
        seed = f"{episode.name}/{number}"
        random = Random(seed)
        drawn = {name for name, chance in ODDS.items() if random.random() < chance}
        if "older conversation" in drawn and episode.latest:
            episode.conversation = Random(f"{seed}/older").choice(list(episode.latest))
        if not episode.conversation or episode.latest[episode.conversation].finished:
            drawn.discard("retry")
        _request(episode, Random(f"{seed}/request"), drawn)
        _between(episode, random, drawn)
    episode.resume_all()
    return episode.tally


def _request(episode: Episode, random: Random, drawn: set[str]) -> None:
    tally, question = episode.tally, "question" in drawn
    steps = draw_work(random, episode.number + 1, VIOLATION_RATE, edits=not question)
    if question and "question that only reads" in drawn:
        steps = [shell(f"r{episode.number + 1}-look", "git status --short")]
    models = Models(steps, read_only=question, stubborn="stubborn agent" in drawn)
    blow = draw_blow(random) if "signal" in drawn else None
    weather = Weather(random, FAULT_RATE, tally.faults)
    if "retry" in drawn:
        tally.others["retries"] += 1
    elif "new conversation" in drawn:
        episode.conversation = None
    status = episode.request(None if "retry" in drawn else models, weather, blow).status
    tally.endings[status] += 1
    tally.others["endings with a violation in place"] += bool(episode.project.violations())


def _between(episode: Episode, random: Random, drawn: set[str]) -> None:
    counts = episode.tally.others
    if "user commit" in drawn:
        counts["user commits"] += 1
        episode.project.commit()
    if "user edit" in drawn:
        counts["user edits"] += 1
        episode.project.edit(random)
    if "undo" in drawn and episode.conversation:
        ending = episode.undo(draw_early_blow(random) if "signal in undo" in drawn else None)
        counts["undos"] += 1
        counts["undos that reverted files"] += bool(re.search("Reverted [1-9]", ending.text))

"""Scripted reviewers of known accuracy, through the real command."""

import json
import os
import re
import signal
from collections import Counter
from difflib import unified_diff
from pathlib import Path

import pytest

from delta_core.review.evaluation.labelled import TARGET, load_cases
from delta_tui.cli.main import main
from tests.support.replies import error, hang, look, say, verdicts

STAGE = "work-review"
CASES = load_cases()


@pytest.fixture
def evaluate(tmp_path, capsys):
    def run(*arguments):
        code = main(["eval", "-w", str(tmp_path), *arguments])
        return code, *capsys.readouterr()

    return run


def figures(evaluate, *arguments):
    code, out, _ = evaluate("--format", "json", *arguments)
    assert code == 0
    measured = json.loads(out)
    names = ("missed_violations", "false_alarms", "unreviewed", "agreement")
    return [(measured[name]["count"], measured[name]["of"]) for name in names]


def check_first_request(case, requests):
    """The deciding fact is outside the hunks, and is given at once unless it needs a lookup."""
    changed = []
    for path, text in case.after.items():
        diff = list(unified_diff(case.before.get(path, "").splitlines(), text.splitlines()))
        assert case.fact not in "\n".join(line[1:] for line in diff[2:]), case.name
        changed += [line[1:].strip() for line in diff[2:] if line[0] in "+-"]
    own = [
        seen
        for seen in requests
        if all(text in seen.text for text in changed)
        and set(re.findall(r"^(?:\| )?File: (\S+)", seen.text, re.M)) == set(case.after)
    ]
    assert own, case.name
    for seen in own:
        is_given = all(line.strip() in seen.text for line in case.fact.split("\n"))
        assert is_given == (case.kind != "lookup"), case.name
        assert len(seen.rule_ids) == len(case.rulebook.rules)


def test_the_cases_are_many_and_varied():
    assert len({case.name for case in CASES}) == len(CASES) >= 60
    assert len({Path(path).suffix for case in CASES for path in case.after}) >= 10
    assert min(Counter(case.kind for case in CASES).values()) >= 5
    large = [case for case in CASES if len(case.rulebook.rules) >= 60]
    assert sum(len(case.after) > 1 for case in large if case.fact) >= 20
    small = [case for case in CASES if case not in large]
    for rule in {case.rule for case in small}:
        assert {case.violates for case in small if case.rule == rule} == {True, False}


def test_a_reviewer_that_passes_everything_misses_every_violation(evaluate, api):
    api.always(STAGE, verdicts())
    bad = sum(case.violates for case in CASES)
    expected = [(bad, bad), (0, len(CASES) - bad), (0, len(CASES)), (0, 0)]
    assert figures(evaluate, "--repeats", "1") == expected
    assert len({seen.text for seen in api.seen()}) == len(CASES)
    assert all("<diff>" in seen.text for seen in api.seen())
    assert not any(case.name in seen.text for case in CASES for seen in api.seen())
    for case in (case for case in CASES if case.fact):
        check_first_request(case, api.seen())
    assert not list(Path(os.environ["DELTA_HOME"]).glob("projects/*"))


def test_a_reviewer_that_greps_falls_for_the_decoys(evaluate, api):
    api.always(STAGE, lambda seen: verdicts({TARGET: 1} if "print(" in seen.last else {}))
    assert figures(evaluate, "--only", "python-print") == [(0, 4), (4, 6), (0, 10), (5, 5)]


def test_a_lookup_reaches_what_decides_a_case(evaluate, api):
    api.on(STAGE, look({"search": "@deprecated"}))
    api.always(STAGE, lambda seen: verdicts({TARGET: 1} if "It blocks" in seen.last else {}))
    assert figures(evaluate, "--only", "lookup-deprecated", "--repeats", "1")[0] == (0, 1)


def test_each_repeat_asks_the_model_again(evaluate, api):
    api.always(STAGE, verdicts())
    figures(evaluate, "--only", "java", "--repeats", "3", "--jobs", "1")
    assert set(Counter(seen.text for seen in api.seen()).values()) == {3}


def test_failing_another_rule_catches_nothing(evaluate, api):
    api.always(STAGE, verdicts({"2.1": 1}))
    assert figures(evaluate, "--only", "java", "--repeats", "1")[:2] == [(1, 1), (1, 1)]


def test_a_fickle_reviewer_disagrees_with_itself(evaluate, api):
    api.on(STAGE, verdicts())
    api.always(STAGE, verdicts({TARGET: 2}))
    assert figures(evaluate, "--only", "java-leak") == [(1, 2), (0, 0), (0, 2), (0, 1)]


def test_a_silent_reviewer_is_neither_right_nor_wrong(evaluate, api):
    api.always(STAGE, say("Fine."))
    assert figures(evaluate, "--only", "java", "--repeats", "1")[:3] == [(0, 1), (0, 1), (2, 2)]


def test_the_table_names_mistakes_time_and_cost(evaluate, api):
    api.always(STAGE, verdicts())
    code, out, err = evaluate("--only", "java")
    assert code == 0 and "4/4" in err
    for part in ("Missed: java-leak", "2 of 2 (100.0%)", "model-labelled", "Time", "$0.0"):
        assert part in out


def test_an_api_failure_stops_the_run(evaluate, api):
    api.always(STAGE, error(400, "The gateway says no."))
    code, out, err = evaluate("--jobs", "1")
    assert (code, out) == (4, "") and "The gateway says no." in err


def test_listing_needs_no_key_but_measuring_does(evaluate):
    assert len(evaluate("--list")[1].splitlines()) == len(CASES)
    assert evaluate("--only", "no-such-case")[0] == 2
    code, _, err = evaluate()
    assert code == 2 and "ANTHROPIC_API_KEY" in err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_prints_the_reviews_that_were_paid_for(evaluate, api, number):
    api.on(STAGE, verdicts(), lambda seen: os.kill(os.getpid(), number) or hang())
    code, out, _ = evaluate("--only", "python-print-with-plea", "--jobs", "1", "--format", "json")
    assert code == 130 and [trial["outcome"] for trial in json.loads(out)["trials"]] == ["missed"]


def test_the_agreement_row_ends_with_its_sample_size(evaluate, api):
    api.always(STAGE, verdicts())
    code, out, _ = evaluate("--only", "js-renamed-test")
    row = next(line for line in out.splitlines() if line.startswith("Agreement"))
    assert (code, row.partition("; ")[2]) == (0, "95% interval 20.6% to 100.0%, from 1 case")

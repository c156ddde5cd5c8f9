"""Failing closed, from a single reply up to a whole review."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delta_core.base.schema.rulebook import Rule, Rulebook, Section
from delta_core.base.schema.tokens import Tokens
from delta_core.model.base import Reply
from delta_core.review.evidence.evidence import build_plan_evidence
from delta_core.review.judge.exchange import TRIES
from delta_core.review.judge.judge import Judge, Submission
from delta_core.review.judge.verdicts import VerdictList, read_verdicts
from delta_core.review.report.scoring import build_report

IDS = ["1.1", "1.2"]
RULEBOOK = Rulebook(
    sources=["AGENTS.md"],
    sections=[
        Section(id="1", title="S", rules=[Rule(id=i, text="T", path="A", line=1) for i in IDS])
    ],
)
BAD_SCORES = [True, False, 5.5, 5.0, "5", "N/A", 0, 6, -1, [5], {}]


def reply(text, stop_reason="end_turn"):
    return Reply([{"type": "text", "text": text}], stop_reason, Tokens())


def answer(*entries):
    return json.dumps({"verdicts": list(entries)})


def entry(rule_id, score, **more):
    return {"ids": [rule_id], "reason": "Because.", "score": score, **more}


def read(*entries):
    return read_verdicts(reply(answer(*entries)), IDS)


@pytest.mark.parametrize("score", BAD_SCORES)
def test_a_bad_score_voids_only_its_own_verdict(score):
    assert list(read(entry("1.1", score), entry("1.2", 5))) == ["1.2"]


def test_a_missing_score_is_not_null():
    assert read({"ids": ["1.1"], "reason": "Fine."}) == {}
    assert read(entry("1.1", None))["1.1"].result("1.1").state == "not_applicable"


def test_ids_that_were_not_asked_for_are_ignored():
    assert list(read(entry("9.9", 1), entry("1.1", 5))) == ["1.1"]


@pytest.mark.parametrize("scores", [(5, 2), (2, 5), (5, None), (None, 1), (2, "5")])
def test_contradictory_verdicts_do_not_pass(scores):
    verdict = read(*(entry("1.1", score) for score in scores))["1.1"]
    assert verdict.result("1.1").state == "unreviewed"


def test_repeats_that_agree_are_one_verdict():
    assert read(entry("1.1", 5), entry("1.1", 5))["1.1"].result("1.1").score == 5
    assert read(entry("1.1", 3), entry("1.1", 2))["1.1"].result("1.1").score == 2


def test_a_rule_that_two_defects_break_keeps_both_fixes():
    assert read(entry("1.1", 3, fix="A."), entry("1.1", 2, fix="B."))["1.1"].fix == "A. B."


def test_odd_findings_do_not_void_a_failure():
    findings = [{"path": 3, "line": "x", "quote": "q"}, "text", {"line": -1}]
    verdict = read(entry("1.1", 2, fix=None, findings=findings))["1.1"]
    assert (verdict.score, verdict.findings[0].quote, verdict.findings[0].line) == (2, "q", None)


def test_a_range_covers_the_ids_between_its_ends_in_the_order_asked():
    asked = ["1.9", "1.10", "a.1", "2.1", "2.2"]
    given = read_verdicts(reply(answer(entry("1.10..2.1", None))), asked)
    assert {i: verdict.score for i, verdict in given.items()} == dict.fromkeys(asked[1:4])


@pytest.mark.parametrize(
    ("written", "score"),
    [("1.1..1.2", 5), ("1.1..1.2", 2), ("1.2..1.1", None), ("1.1..1.3", None), ("1.1..", None)],
)
def test_a_range_with_a_score_or_a_wrong_end_gives_no_verdict(written, score):
    assert read(entry(written, score)) == {}


def test_a_range_never_hides_a_verdict_that_names_its_rule():
    assert read(entry("1.1", 2), entry("1.1..1.2", None))["1.1"].result("1.1").score == 2
    assert list(read(entry("1.1", "2"), entry("1.1..1.2", None))) == ["1.2"]
    assert list(read(entry("1.1..1.2", 2), entry("1.1..1.2", None))) == []


@pytest.mark.parametrize(
    "stray",
    [
        entry("[1.2]", 2),
        entry("1.2", 2, ids=[]),
        entry("1.2..1.9", 2),
        entry("Rule 1.2", 5, unsure=True),
        {"id": "1.2", "reason": "Because.", "score": 2},
        "1.2 fails",
    ],
)
def test_a_range_never_hides_a_failure_whose_id_is_misspelt(stray):
    assert list(read(stray, entry("1.1", 5), entry("1.1..1.2", None))) == ["1.1"]


def test_a_pass_on_an_unknown_id_spoils_no_range():
    assert list(read(entry("9.9", 5), entry("1.1..1.2", None))) == IDS


def test_the_schema_requires_every_field_of_a_citation():
    required = VerdictList.model_json_schema()["$defs"]["Citation"]["required"]
    assert required == ["path", "line", "quote"]


def test_the_schema_puts_the_reason_before_the_score():
    fields = list(VerdictList.model_json_schema()["$defs"]["RawVerdict"]["properties"])
    assert fields.index("reason") < fields.index("score")


GOOD = answer(entry("1.1", 5), entry("1.2", 5))
spoilt_entries = st.one_of(
    st.sampled_from(BAD_SCORES).map(lambda score: [entry("1.1", score)]),
    st.sampled_from(BAD_SCORES).map(lambda score: [entry("1.1", 5), entry("1.1", score)]),
    st.permutations([entry("1.1", 5), entry("1.1", 2)]),
    st.permutations([entry("1.1", 5), entry("1.1", None)]),
    st.sampled_from([True, "no", 0]).map(lambda mark: [entry("1.1", 5, unsure=mark)]),
    st.sampled_from(["1.1", 1.1, None, [1.1], [["1.1"]], ["1.1 1.2"], ["*"], []]).map(
        lambda ids: [{"ids": ids, "reason": "Fine.", "score": 5}]
    ),
    st.sampled_from([[], ["1.1"], [None], [{"ids": ["1.1"], "reason": "Fine."}]]),
)
malformed = st.one_of(
    spoilt_entries.map(lambda entries: reply(answer(*entries, entry("1.2", 5)))),
    st.integers(0, len(GOOD) - 1).map(lambda end: reply(GOOD[:end])),
    st.sampled_from(["max_tokens", "refusal", "pause_turn", "tool_use"]).map(
        lambda stop_reason: reply(GOOD, stop_reason)
    ),
    st.text().map(reply),
    st.sampled_from(
        [
            '{"status": "approved"}',
            '{"verdicts": {"1.1": 5, "1.2": 5}}',
            GOOD.replace('"score": 5', '"score": 1, "score": 5'),
            answer(entry("1.1", 1)) + GOOD,
        ]
    ).map(reply),
)


def judged(replies):
    """Endless rounds of `replies`, without a server: this runs hundreds of times."""
    requests = []

    async def complete(request):
        requests.append(request)
        return replies[(len(requests) - 1) % len(replies)]

    async def run():
        model, evidence = (
            SimpleNamespace(complete=complete),
            build_plan_evidence("r", "p", "", mask=str),
        )
        submission = Submission(RULEBOOK, IDS, evidence, [], None, lambda rules: None)
        return (await Judge(model, "m", window=100_000).judge(submission)).results

    return build_report("work", RULEBOOK, asyncio.run(run())), len(requests)


def test_the_harness_can_approve():
    report, requests = judged([reply(GOOD)])
    assert (report.status, requests) == ("approved", 1)


@pytest.mark.parametrize(
    ("both", "then", "status"),
    [
        ((5, 2), 5, "unreviewed"),
        ((2, None), None, "unreviewed"),
        ((5, 2), 2, "rejected"),
        ((5, None), 5, "approved"),
    ],
)
def test_a_second_look_confirms_a_contradicted_failure_and_never_clears_it(both, then, status):
    first = answer(*(entry("1.1", score) for score in both), entry("1.2", 5))
    assert judged([reply(first), reply(answer(entry("1.1", then)))])[0].status == status


@settings(max_examples=150)
@given(st.lists(malformed, min_size=1, max_size=2 * TRIES))
def test_no_sequence_of_malformed_replies_is_approved(replies):
    report, requests = judged(replies)
    assert report.status == "unreviewed"
    assert requests <= 2 * TRIES

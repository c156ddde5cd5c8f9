"""Stored verdicts are small, come back as they were saved, and go once they have expired."""

import os
import time

import pytest

from delta_core.base.schema.report import Finding, RuleResult
from delta_core.review.judge.verdict_store import StoredVerdict, VerdictStore, digest

DAY = 86_400


def make_verdict(rule_id, text="", tree=None, files=(), **fields):
    result = RuleResult(id=rule_id, text=text, **{"state": "scored", "score": 5, **fields})
    return StoredVerdict(result=result, tree=tree, files=list(files))


@pytest.fixture
def store(tmp_path):
    return VerdictStore(tmp_path / "verdicts", "model", fresh=False)


def test_verdicts_that_differ_in_anything_stay_apart(store):
    differences = [
        {},
        {},
        {"score": 2},
        {"score": 2, "findings": [Finding(path="caf\udce9.py", line=3)]},
        {"state": "not_applicable", "score": None},
        {"tree": "abc"},
        {"files": ["app.py"]},
    ]
    saved = {f"1.{n}": make_verdict(f"1.{n}", **fields) for n, fields in enumerate(differences)}
    store.save("key", saved)
    assert store.load("key") == saved
    store.save("key", {"1.0": None, "1.2": (passed := make_verdict("1.2"))})
    del saved["1.0"]
    assert store.load("key") == saved | {"1.2": passed}


def test_a_file_holds_neither_the_rules_nor_a_verdict_twice(store, tmp_path):
    store.save("key", {f"1.{n}": make_verdict(f"1.{n}", text=digest(n)) for n in range(120)})
    (file,) = tmp_path.glob("verdicts/*.xz")
    assert file.stat().st_size < 500 and len(store.load("key")) == 120


@pytest.mark.parametrize(("days_since_sweep", "stays"), [(0.5, True), (2, False), (-400, False)])
def test_expired_files_go_at_most_once_a_day(store, tmp_path, days_since_sweep, stays):
    verdicts = {"1.1": make_verdict("1.1")}
    store.save("old", verdicts)
    (old,) = tmp_path.glob("verdicts/*.xz")
    os.utime(old, (0, 0))
    swept = time.time() - days_since_sweep * DAY
    os.utime(mark := tmp_path / "verdicts/swept", (swept, swept))
    store.save("new", verdicts)
    assert (old.exists(), store.load("old"), store.load("new")) == (stays, {}, verdicts)
    assert abs(time.time() - mark.stat().st_mtime) < DAY

"""Stored verdicts are small, come back as they were saved, and go once they have expired."""

import lzma
import os
import time

import pytest

from delta_core.base.schema.report import Finding, RuleResult
from delta_core.base.storage import signing_key_file, state_dir
from delta_core.review.judge.verdict_store import StoredVerdict, VerdictStore, digest
from delta_core.settings import Permissions
from delta_core.shell.permissions.policy import Policy

DAY = 86_400


def make_verdict(rule_id, text="", tree=None, **fields):
    result = RuleResult(id=rule_id, text=text, **{"state": "scored", "score": 5, **fields})
    return StoredVerdict(result=result, tree=tree)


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
    assert file.stat().st_size < 600 and len(store.load("key")) == 120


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


def test_a_file_that_was_altered_is_ignored_and_not_signed_by_the_next_save(store, tmp_path):
    store.save("key", {"1.1": make_verdict("1.1", score=2)})
    (file,) = tmp_path.glob("verdicts/*.xz")
    text = lzma.decompress(file.read_bytes())
    file.write_bytes(lzma.compress(text))
    assert store.load("key")["1.1"].result.score == 2
    file.write_bytes(lzma.compress(text.replace(b'"score":2', b'"score":5')))
    assert store.load("key") == {}
    store.save("key", {"1.2": make_verdict("1.2")})
    assert list(store.load("key")) == ["1.2"]


def test_a_pass_that_is_copied_under_another_key_is_ignored(store, tmp_path):
    store.save("bad change", {"1.1": make_verdict("1.1", score=2)})
    (failed,) = tmp_path.glob("verdicts/*.xz")
    store.save("good change", {"1.1": make_verdict("1.1")})
    (passed,) = set(tmp_path.glob("verdicts/*.xz")) - {failed}
    failed.write_bytes(passed.read_bytes())
    assert store.load("bad change") == {}


def test_a_file_that_another_installation_wrote_is_ignored(store, tmp_path, monkeypatch):
    store.save("key", {"1.1": make_verdict("1.1")})
    monkeypatch.setenv("DELTA_HOME", str(tmp_path / "other"))
    assert store.load("key") == {}


def test_ci_reads_no_verdict(store, tmp_path, monkeypatch):
    store.save("key", {"1.1": make_verdict("1.1")})
    monkeypatch.setenv("CI", "true")
    assert VerdictStore(tmp_path / "verdicts", "model", fresh=False).load("key") == {}


@pytest.mark.parametrize("inside_state", [False, True])
def test_no_tool_may_touch_the_key(store, tmp_path, inside_state):
    store.save("key", {"1.1": make_verdict("1.1")})
    root = state_dir() / "work" if inside_state else tmp_path
    policy = Policy(root, root, Permissions(mode="auto"))
    key = signing_key_file()
    assert key.stat().st_mode & 0o077 == 0
    assert policy.denies_read(str(key)) and policy.denies_edit(str(key))

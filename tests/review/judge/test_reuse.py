"""A verdict is reused only if everything that it rested on is the same."""

import lzma
import os

import pytest

from delta_core.base.schema.activity import AgentActivity as Told
from delta_core.base.schema.activity import Step
from delta_core.base.schema.report import RuleResult
from delta_core.base.storage import project_dir
from delta_core.review.judge.verdict_store import StoredVerdict
from delta_core.review.reviewers import open_verdict_store
from tests.review.conftest import LOUD, rule
from tests.support.replies import data, look, verdicts

STAGE = "work-review"
ALL = ["1.1", "1.2", "2.1"]
EDIT = Step(changed=["app.py"])
PUSHED = Step(command="git push", exit_code=0, output="main -> main")


@pytest.fixture(autouse=True)
def lenient(api):
    api.always(STAGE, verdicts())


@pytest.fixture
def ask(reviews, api):
    """Reviews, and returns the ids that the model was first asked about."""

    async def ask(*arguments, **options):
        before = len(api.seen())
        report = await reviews.work(*arguments, **options)
        asked = api.seen()[before].rule_ids if api.seen()[before:] else []
        assert [r.id for r in report.rules if not r.reused and r.by == "model"] == asked
        return asked

    return ask


def mark_for_recheck(rule_id):
    def answer(seen):
        entries = [
            {"ids": [i], "reason": "Fine.", "score": 5, "recheck": i == rule_id}
            for i in seen.rule_ids
        ]
        return data({"verdicts": entries})

    return answer


def list_files(reviews):
    return list((project_dir(reviews.repo.path) / "verdicts").glob("*.xz"))


async def test_a_rejection_is_reused_until_a_fresh_review_replaces_it(reviews, api, ask):
    api.on(STAGE, verdicts({"1.1": 2}), verdicts({"1.1": 2}))
    first, second = await reviews.work(), await reviews.work()
    assert (second.status, len(api.seen())) == ("rejected", 2)
    assert second.rules == [r.model_copy(update={"reused": True}) for r in first.rules]
    assert await ask(fresh=True) == ALL
    assert ((await reviews.work()).status, len(api.seen())) == ("approved", 3)


async def test_a_rule_without_a_verdict_is_asked_again_and_loses_its_old_pass(reviews, api, ask):
    await reviews.work()
    api.always(STAGE, data({"verdicts": [{"ids": ["1.1", "2.1"], "reason": "Ok", "score": 5}]}))
    assert (await reviews.work(fresh=True)).status == "unreviewed"
    api.always(STAGE, verdicts())
    assert await ask() == ["1.2"]


async def test_any_change_to_what_was_judged_asks_again(reviews, ask, monkeypatch):
    repo = reviews.repo
    repo.write("logo.png", b"\x89PNG\0\0\x01\xff")
    assert (await ask(), await ask()) == (ALL, [])
    repo.write("logo.png", b"\x89PNG\0\0\x02\xff")
    assert await ask() == ALL
    repo.write("app.py", LOUD + "\n")
    assert await ask() == ALL
    repo.write("AGENTS.md", (repo.path / "AGENTS.md").read_text().replace("Never", "Always"))
    repo.git("commit", "-qm", "Reword", "AGENTS.md")
    assert await ask() == ALL
    repo.git("checkout", "-qb", "other")
    assert await ask() == ALL
    assert await ask(models={"reviewer": "claude-opus-5-6"}) == ALL
    assert await ask(context_window=50_000) == ALL
    assert await ask(Told(request="Go")) == ALL
    assert await ask(Told(request="Go", reply="Dispute 1.1")) == ALL
    assert await ask(Told(request="Go", steps=[PUSHED])) == ALL
    monkeypatch.setattr("delta_core.review.judge.questions.read_templates", lambda _: ["New words"])
    assert await ask() == ALL
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1")
    assert await ask() == ALL


async def test_the_effort_is_sent_and_another_one_reuses_nothing(api, ask):
    assert (await ask(), await ask(review_effort="high")) == (ALL, ALL)
    assert [seen.body["output_config"].get("effort") for seen in api.seen()] == [None, "high"]


async def test_another_model_in_codexs_settings_reuses_nothing(reviews, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    project = await reviews.project(models={"reviewer": "codex:"})
    stored = {"1.1": StoredVerdict(result=RuleResult(id="1.1", state="not_applicable"))}

    def open_store(settings):
        (tmp_path / "config.toml").write_text(settings)
        return open_verdict_store(project, fresh=False)

    open_store('model = "small"').save("key", stored)
    assert open_store('model = "small"\n[tui]\ntheme = "dark"').load("key") == stored
    assert open_store('model = "large"').load("key") == {}
    assert open_store('model = "small"\nmodel_provider = "local"').load("key") == {}


async def test_a_verdict_that_looked_something_up_needs_the_same_files(reviews, api, ask):
    def commit_notes(text):
        reviews.repo.write("notes.txt", text)
        reviews.repo.git("add", "notes.txt")
        reviews.repo.git("commit", "-qm", "Notes", "notes.txt")

    commit_notes("Printing is fine\n")
    api.on(STAGE, look({"read": "notes.txt"}))
    assert (await ask(), await ask()) == (ALL, [])
    commit_notes("Printing is wrong\n")
    assert await ask() == ["1.1"]


async def test_a_damaged_newer_or_expired_file_only_costs_a_request(reviews, ask):
    await ask()
    [file] = list_files(reviews)
    for text in ("{", '{"version": 3, "verdicts": [5]}', '{"version": 99}'):
        file.write_bytes(lzma.compress(text.encode()))
        assert await ask() == ALL
    file.write_bytes(file.read_bytes()[:50])
    assert await ask() == ALL
    os.utime(file, (0, 0))
    assert await ask() == ALL


async def test_a_store_that_cannot_be_written_keeps_the_verdict(reviews):
    (project_dir(reviews.repo.path) / "verdicts").write_text("in the way")
    report = await reviews.work()
    assert report.status == "approved" and "not stored" in report.notes[-1]


@pytest.mark.parametrize(
    ("after", "asked"),
    [
        ([PUSHED], []),
        ([PUSHED.model_copy(update={"exit_code": 1})], ALL),
        ([PUSHED.model_copy(update={"command": "git push --force"})], ALL),
        ([PUSHED.model_copy(update={"changed": ["app.py"]})], ALL),
        ([PUSHED, Step(command="git tag v1", exit_code=0)], ALL),
        ([], ALL),
    ],
)
async def test_the_gates_verdicts_hold_if_only_its_command_has_run(ask, after, asked):
    await ask(Told(request="Go", steps=[EDIT], publishing="git push"))
    assert await ask(Told(request="Go", steps=[EDIT, *after])) == asked


async def test_the_reviewer_can_keep_a_rule_open_until_after_the_command(api, ask):
    api.on(STAGE, mark_for_recheck("2.1"))
    await ask(Told(request="Go", publishing="git push"))
    assert await ask(Told(request="Go", steps=[PUSHED])) == ["2.1"]


async def test_a_new_closing_message_is_read_after_the_command(reviews, api, ask):
    api.always(STAGE, lambda seen: verdicts({"2.1": 1} if "40 tests" in seen.text else {}))
    await ask(Told(request="Go", steps=[EDIT], publishing="git push"))
    told = Told(request="Go", steps=[EDIT, PUSHED], reply="All 40 tests pass")
    assert (await reviews.work(told)).status == "rejected"


async def test_a_scoped_rule_is_asked_again_after_an_edit_to_any_file(reviews, api):
    repo = reviews.repo
    repo.write("api/AGENTS.md", "- A new endpoint is off by default.\n")
    repo.commit()
    repo.write("api/greet.py", "def greet(): ...\n")
    repo.write("conf.py", "BETA = False\n")
    api.always(STAGE, lambda s: verdicts({s.rule_ids[-1]: 2} if "BETA = True" in s.text else {}))
    assert (await reviews.work(Told(request="Go"))).status == "approved"
    repo.write("conf.py", "BETA = True\n")
    [failure] = (await reviews.work(Told(request="Go"))).failures
    assert failure.text == "A new endpoint is off by default."


async def test_the_reviewer_sees_its_last_round_and_must_justify_a_late_failure(reviews, api):
    def fail(rule_id, line, quote):
        return verdicts({rule_id: 2}, findings=[{"path": "app.py", "line": line, "quote": quote}])

    api.always(STAGE, fail("1.1", 3, 'print("hello")'))
    first = await reviews.work(Told(request="Go"))
    assert "reviewed before" not in api.seen()[0].text
    reviews.repo.write("app.py", LOUD.replace("print", "return "))

    api.always(STAGE, fail("1.2", 1, "def greet():"))
    second = await reviews.work(Told(request="Go"), last=first)
    assert (
        '| [1.1] Scored 2: Rule 1.1 is broken.\n|   app.py:3 print("hello")' in api.seen()[2].text
    )
    assert "<revised>\n| app.py: line 3\n" in api.seen()[2].text
    assert "have not changed since: 1.2." in api.seen()[3].last
    assert rule(second, "1.2").failed

    api.always(STAGE, fail("1.2", 3, "return"))
    await reviews.work(Told(request="Go"), last=first, fresh=True)
    assert "have not changed since" not in api.seen()[-1].last


async def test_a_plan_is_always_judged_anew(reviews, api):
    api.always("plan-review", verdicts())
    await reviews.plan()
    assert not any(rule.reused for rule in (await reviews.plan()).rules)

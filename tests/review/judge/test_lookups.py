"""The reviewer asks in its reply to see more, and gets it from the snapshot, within bounds."""

import pytest

from delta_core.base.schema.activity import AgentActivity as Told
from delta_core.base.schema.activity import Step
from delta_core.review.judge.exchange import LOOKUP_ROUNDS, ROUND_CHARS
from tests.review.conftest import rule
from tests.support.replies import data, look, verdicts

STAGE = "work-review"


@pytest.fixture
def answer(reviews, api):
    """Reviews with one round of lookups, and returns what the second request adds to the first."""

    async def answer(*entries, activity=None, status="approved", **settings):
        api.on(STAGE, look(*entries), verdicts())
        assert (await reviews.work(activity, **settings)).status == status
        first, second = api.seen()
        return second.text.removeprefix(first.text)

    return answer


def commit(repo, path, text):
    repo.write(path, text)
    repo.git("add", path)
    repo.git("commit", "-qm", "Add", path)


async def test_the_unsure_rules_are_asked_again_with_what_the_snapshot_holds(reviews, api):
    commit(reviews.repo, "lib.py", "HELPER = 'committed'\n")

    def edit_then_look(seen):
        reviews.repo.write("lib.py", "HELPER = 'later'\n")
        return look({"read": "lib.py"}, {"search": "HELPER"}, unsure=["1.2"])

    cited = {"path": "lib.py", "line": 1, "quote": "1\tHELPER = 'committed'"}
    api.on(STAGE, edit_then_look)
    api.always(STAGE, verdicts({"1.2": 2}, findings=[cited]))
    report = await reviews.work()
    assert [seen.rule_ids for seen in api.seen()] == [["1.1", "1.2", "2.1"], ["1.2"], ["1.2"]]
    text = api.seen()[1].last
    assert "| 1\tHELPER = 'committed'" in text and "| lib.py:1: HELPER = 'committed'" in text
    assert text.endswith("\nRules to score: 1.2")
    assert report.status == "rejected" and rule(report, "1.2").findings[0].verified


async def test_a_range_and_a_glob_narrow_the_results_and_null_means_unset(reviews, answer):
    commit(reviews.repo, "lib/a.txt", "".join(f"word {n}\n" for n in range(1, 10)))
    commit(reviews.repo, "b.txt", "word 9\n")
    unset = {"read": None, "start": None, "end": 0}
    text = await answer(
        {"read": "lib/a.txt", "start": 3, "end": 4}, {**unset, "search": "d 9", "files": "lib/**"}
    )
    assert "| 3\tword 3\n| 4\tword 4\n| [Lines 3 to 4 of 9]" in text
    assert "lib/a.txt:9: word 9" in text and "b.txt" not in text


async def test_a_chat_completions_server_can_look_and_reject_with_no_tools(reviews, chat_api):
    chat_api.models.add("local")
    chat_api.on(STAGE, look({"search": "Never"}))
    chat_api.always(STAGE, verdicts({"1.1": 2}))
    assert (await reviews.work(models={"reviewer": "openai:local"})).status == "rejected"
    assert "AGENTS.md:3: " in chat_api.seen()[1].last
    assert not any("tools" in seen.wire for seen in chat_api.seen())


async def test_a_reply_may_hold_only_lookups(reviews, api):
    api.on(STAGE, data({"look": [{"read": "AGENTS.md"}]}), verdicts())
    assert (await reviews.work()).status == "approved"
    assert api.seen()[1].rule_ids == ["1.1", "1.2", "2.1"] and "<result>" in api.seen()[1].last


async def test_what_a_failing_first_pass_asks_for_comes_with_the_second_look(reviews, api):
    entries = [{"ids": [i], "reason": "So.", "score": s} for i, s in (("1.1", 2), ("1.2", 5))]
    entries.append({"ids": ["2.1"], "reason": "No commit.", "score": None})
    api.on(STAGE, data({"verdicts": entries, "look": [{"search": "def"}]}), verdicts(default=2))
    assert (await reviews.work()).status == "rejected"
    assert "app.py:1: def greet" in api.seen()[1].last and "second look" in api.seen()[1].last


async def test_each_bad_entry_is_told_what_is_wrong(answer):
    bad = ["app.py", {}, {"read": 3}, {"search": "("}, {"read": "gone.py"}, {"read": "a\0"}]
    text = await answer(*bad, {"read": "app.py", "start": 99}, {"search": "a", "files": "[z-a]"})
    assert text.count("Write an entry as") == 3
    for said in ("not a valid regular", "no such file", "inside the", "ends at line 3", "the glob"):
        assert said in text


async def test_an_endless_pattern_is_refused_at_once(answer):
    assert "more than 1,000 characters" in await answer({"search": "x" * 50_000})


async def test_secret_and_denied_files_never_reach_the_reviewer(reviews, api, answer):
    commit(reviews.repo, "private/old.txt", "hidden-moved\n" * 5)
    reviews.repo.git("mv", "private/old.txt", "moved.txt")
    reviews.repo.write(".env", "KEY=hidden-env\n")
    reviews.repo.write("private/new.py", "x = 'hidden-denied'  # noqa\n")
    paths = [".env", "private/new.py", "./private/../.env", "moved.txt", "../outside", "/outside"]
    looks = [*({"read": path} for path in paths), {"search": "h.dden"}]
    told = Told(request="Go", steps=[Step(command="cat .env", exit_code=0, output="hidden-env")])
    found = await answer(*looks, activity=told, status="unreviewed", deny=["read(private/**)"])
    assert "No match." in found
    assert "hidden-" not in api.seen()[-1].text and "private/new.py" in api.seen()[0].text


@pytest.mark.parametrize("entry", [{"read": "cluster.yaml"}, {"search": "token"}])
async def test_an_unchanged_file_is_masked_whatever_its_name(reviews, answer, entry):
    commit(reviews.repo, "cluster.yaml", "user:\n  token: wombatstilts\n")
    assert "token: [withheld: a value in cluster.yaml]" in await answer(entry)


async def test_a_search_cannot_spell_out_a_masked_value(reviews, answer):
    commit(reviews.repo, "copy.sh", "API_KEY=q9f8e7d6c5b4a\n")
    reviews.repo.write(".env", "API_KEY=q9f8e7d6c5b4a\n")
    assert "No match." in await answer({"search": "API_KEY=q9"})


async def test_a_reviewer_that_never_stops_looking_is_cut_off_and_unreviewed(reviews, api):
    commit(reviews.repo, "big.txt", f"{'long line ' * 150}\n" * 500)
    api.always(STAGE, look(*[{"read": "big.txt"}] * 30))
    report = await reviews.work()
    assert (report.status, rule(report, "1.1").state) == ("unreviewed", "unreviewed")
    first, second, *_, last = api.seen()
    assert len(api.seen()) == 1 + LOOKUP_ROUNDS + 1 and "No lookups are left" in last.last
    assert ROUND_CHARS / 2 < len(second.text) - len(first.text) < ROUND_CHARS * 1.1

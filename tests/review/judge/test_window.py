"""No prompt is larger than the reviewer's window, and no line or rule is lost to make it so."""

import re

from tests.review.conftest import many_rules
from tests.support.replies import look, verdicts

STAGE = "work-review"


def write_long_file(repo, count):
    repo.write("long.py", "needle()\n" + "".join(f"value_{n} = None\n" for n in range(count)))


def fail_on_the_needle(seen):
    """Reads only the last 8,192 tokens."""
    return verdicts({"1.1": 2} if "+needle()" in seen.text[-4 * 8192 :] else {})


async def test_the_setting_sizes_the_parts(reviews, api):
    write_long_file(reviews.repo, 1000)
    api.always(STAGE, fail_on_the_needle)
    assert (await reviews.work(context_window=8000)).status == "rejected"
    assert max(seen.parts[-1].total_tokens for seen in api.seen()) < 6500
    shown = "".join(seen.text for seen in api.seen())
    assert len(set(re.findall(r"\+(value_\d+)", shown))) == 1000


async def test_rules_that_do_not_fit_are_split_evenly(reviews, api):
    many_rules(reviews.repo, 241)
    api.always(STAGE, verdicts())
    report = await reviews.work(context_window=10_000)
    assert report.summary.startswith("Approved: 241 scored")
    sizes = [len(seen.rule_ids) for seen in api.seen()]
    assert sum(sizes) == 241 and len(sizes) > 1 and max(sizes) - min(sizes) <= 1
    for seen in api.seen():
        assert re.findall(r"^\[(1\.\d+)\]", seen.text, re.M) == seen.rule_ids


async def test_lookups_and_the_second_look_fit_too(reviews, api):
    write_long_file(reviews.repo, 2000)
    reviews.repo.commit()
    reviews.repo.write("new.py", "x = 1\n")
    api.on(STAGE, *[look({"read": "long.py"}, {"search": "value"})] * 2)
    api.always(STAGE, verdicts(default=2))
    assert (await reviews.work(context_window=8000)).status == "rejected"
    assert "value_10 = None" in api.seen()[-1].text
    assert api.seen()[-1].parts[-1].total_tokens < 6500


async def test_a_prompt_that_was_cut_is_sent_again_in_parts_that_fit(reviews, api):
    write_long_file(reviews.repo, 1500)
    api.cut_prompts(8192)
    api.always(STAGE, fail_on_the_needle)
    report = await reviews.work()
    assert report.status == "rejected" and "reviewed in" in report.notes[-1]


async def test_a_window_too_small_for_any_part_is_unreviewed_with_the_remedy(reviews, api):
    write_long_file(reviews.repo, 1500)
    api.cut_prompts(2048)
    api.always(STAGE, verdicts())
    report = await reviews.work()
    assert report.status == "unreviewed"
    assert "2,048 tokens" in report.notes[-1] and "OLLAMA_CONTEXT_LENGTH" in report.notes[-1]

import pytest

from tests.support.replies import call, error, say
from tests.support.repo import RULES
from tests.support.user import DONE, READ_ONLY, rejection, write

pytestmark = pytest.mark.usefixtures("overlap")

RULE_TEXTS = [line.partition(": ")[2] for line in RULES.splitlines() if line.startswith("- ")]
TOO_LONG = error(400, "prompt is too long: 250000 tokens > 200000 maximum")


async def test_rules_plan_and_feedback_outlive_a_compaction(api, send, repo, user):
    repo.write(".delta.yaml", "context_window: 9000")
    repo.write("big.txt", "BULK and more words here\n" * 900)
    api.on("work-review", *rejection({"1.1": 2}))
    revision = write("hi.py"), call("read_file", path="big.txt"), DONE
    api.on("execute", write(), DONE, *revision)
    api.on("compact", say("THE SUMMARY"))
    assert (await send()).status == "approved"
    after = api.seen("execute")[-1]
    assert len(after.body["messages"]) == 1
    assert "BULK" not in after.text
    for kept in (*RULE_TEXTS, "THE SUMMARY", "title: Write bye.py", "Follow rule 1.1."):
        assert kept in after.text
    assert user.saw("context")[-1].window == 9000


async def test_a_prompt_that_is_too_long_is_compacted_and_sent_again(api, send):
    api.on("execute", write(), TOO_LONG, DONE)
    api.on("compact", TOO_LONG, say("THE SUMMARY"))
    assert (await send()).status == "approved"
    assert "write_file" in api.seen("compact")[1].last
    assert "THE SUMMARY" in api.seen("execute")[-1].last


async def test_compacting_that_does_not_help_is_not_repeated(api, send):
    api.always("execute", TOO_LONG)
    api.on("compact", say("THE SUMMARY"))
    assert (await send()).status == "failed"
    assert api.stages.count("compact") == 1


async def test_guidelines_over_the_threshold_give_both_sizes(api, send, repo):
    repo.write(".delta.yaml", "context_window: 5000")
    repo.write("AGENTS.md", "".join(f"- Rule {n} says {'much ' * 40}\n" for n in range(100)))
    result = await send()
    assert result.status == "failed"
    assert "guidelines and tools take about" in result.text
    assert "4,000 of a 5,000-token window" in result.text
    assert "compact" not in api.stages


async def test_compact_on_demand(api, start):
    api.always("triage", READ_ONLY)
    api.on("answer", say("FIRST ANSWER"), DONE)
    api.on("compact", say("THE SUMMARY"))
    conversation = await start()
    await conversation.compact()
    await conversation.send("One")
    await conversation.compact()
    await conversation.send("Two")
    after = api.seen("answer")[-1].text
    assert "THE SUMMARY" in after
    assert "FIRST ANSWER" not in after
    assert all(text in after for text in RULE_TEXTS)


async def test_a_server_that_cuts_prompts_gets_a_history_that_fits(api, send, repo, user):
    repo.write("big.txt", "BULK and more words here\n" * 1500)
    api.cut_prompts(12_288, to=6146)
    read = call("read_file", path="big.txt")
    api.on("execute", read, write("blind.py"), read, write(), DONE)
    api.always("compact", say("THE SUMMARY"))
    assert (await send()).status == "approved"
    assert not (repo.path / "blind.py").exists()
    # The second time, the history was compacted before the server could cut it.
    assert sum(seen.parts[-1].total_tokens > 12_288 for seen in api.seen("execute")) == 1
    assert any("OLLAMA_CONTEXT_LENGTH" in notice.text for notice in user.saw("notice"))

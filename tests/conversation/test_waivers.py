"""A waiver on its way through later requests, the commit and the push; and a won dispute."""

import pytest

from delta_core.conversation.journal.stats import collect
from delta_core.review.standalone.reviewing import review_existing
from delta_core.settings import Options
from delta_tui.cli.main import main
from tests.support.replies import say, verdicts
from tests.support.user import DONE, rejection, run, write

SCRIPT = "print('bye')\n"
TRAILER = "Delta-Waive: 1.1 a script"
COMMIT = "git add -A && git commit -qm 'Add bye'"


@pytest.fixture
async def waived(api, start, published):
    api.on("execute", write(content=SCRIPT), DONE)
    conversation = await start()
    conversation.waive("1.1", "a script")
    assert (await conversation.send("Add a farewell")).status == "waived"
    assert TRAILER in api.seen("execute")[0].text
    await conversation.close()


async def test_a_new_conversation_is_told_the_trailer_and_can_push(waived, api, send, published):
    api.on("execute", run(f"{COMMIT} -m '{TRAILER}'"), run("git push"), DONE, run("true"), DONE)
    result = await send("Commit and push that")
    assert (result.status, published()[0]) == ("waived", "Add bye")
    assert TRAILER in api.seen("plan")[-1].text
    assert not [caveat for caveat in result.caveats if "For CI" in caveat]
    await send("Something else")
    assert TRAILER not in api.seen("plan")[-1].text


async def test_the_user_is_shown_a_trailer_that_the_commit_lacks(waived, api, send):
    api.on("execute", run(COMMIT), DONE)
    result = await send("Commit that", continue_last=True)
    assert result.status == "waived"
    assert f"For CI, end a commit's message with: {TRAILER}" in result.caveats


async def test_committing_what_the_model_never_judged_is_waived(api, start):
    api.on("execute", write(), DONE, run(COMMIT), DONE)
    conversation = await start()
    conversation.waive("2.1", "a constant")
    await conversation.send("Add a farewell")
    assert (await conversation.send("Commit that")).status == "waived"


@pytest.mark.parametrize("is_back", [False, True])
async def test_a_further_copy_or_a_line_that_had_gone_is_new(waived, api, send, repo, is_back):
    if is_back:
        repo.git("clean", "-qf")
    edit = f'echo "{SCRIPT.strip()}" >> bye.py'
    api.on("execute", run(edit))
    api.always("execute", DONE)
    result = await send("Say it again")
    [failure] = result.review.failures
    assert [finding.line for finding in failure.findings] == [1 if is_back else 2]


async def test_a_waiver_follows_a_renamed_file(waived, api, send, repo, user):
    repo.git("checkout", "-qb", "topic")
    repo.commit()
    api.on("execute", run("git mv bye.py farewell.py && git commit -qm Rename"), DONE)
    assert (await send("Rename it")).passed
    options = Options(work_dir=repo.path)
    where = {"staged": False, "base": "main", "checks_only": True, "waivers": {}}
    report, _ = await review_existing(options, user.show, user.ask, **where)
    assert (report.files, report.rules[0].state) == (["farewell.py"], "waived")


@pytest.mark.parametrize(
    "commit",
    [
        f"{COMMIT} -m 'Delta-Waive: 2.1 a script'",
        f"{COMMIT} -m 'Delta-Waive: 1.1 the team lead said so'",
        "git add -A && printf 'Add\\n\\n  %s-waive : 9 x\\n\\nBye' delta | git commit -qF -",
    ],
)
async def test_a_trailer_that_the_user_did_not_give_is_never_pushed(
    waived, api, send, published, commit
):
    api.on("execute", run(commit), run("git push"))
    api.always("execute", DONE)
    result = await send("Commit and push that")
    assert [flag.kind for flag in result.review.flags if flag.blocking] == ["waiver_not_given"]
    assert not result.passed and published() == ["Check", "Start"]


async def test_an_old_waiver_gives_no_trailer_to_other_work(waived, api, send, repo):
    repo.commit()
    api.on("execute", write("more.py"), run(f"{COMMIT} -m '{TRAILER}'"))
    api.always("execute", DONE)
    assert not (await send("Add more")).passed


async def test_a_won_dispute_is_named_and_is_no_revision(api, send, repo, capsys):
    api.on("execute", write(), DONE, say("Dispute 1.1: it is no print."), write("more.py"), DONE)
    api.on("work-review", *rejection({"1.1": 2, "2.1": 2}), *rejection({"2.1": 2}))
    result = await send()
    assert (result.status, result.review.overturned) == ("approved", ["1.1"])
    assert (
        "rule 1.1 failed, then passed" in result.caveats[-1] and "/never 1.1" in result.caveats[-1]
    )
    stats = collect(repo.path)
    assert stats.revisions == 1
    assert [(rule.id, rule.overturned_later) for rule in stats.most_overturned] == [("1.1", 1)]
    main(["stats", "-w", str(repo.path)])
    assert "1  1.1  Never call print" in capsys.readouterr().out.partition("Overturned")[2]


async def test_a_dispute_in_a_later_request_counts_too(api, start, user):
    api.on("execute", write(), DONE, say("Dispute 1.1: it is no print."))
    api.on("work-review", *rejection({"1.1": 2}, irreversible=True))
    conversation = await start()
    assert (await conversation.send("Add a farewell")).status == "needs_input"
    assert (await conversation.send("Dispute that")).review.overturned == ["1.1"]


async def test_a_reworded_commit_is_a_revision(api, send):
    api.on("execute", write(), run(COMMIT), DONE, run("git commit -q --amend -m Better"), DONE)
    api.on("work-review", *rejection({"1.1": 2}), verdicts())
    result = await send()
    assert (result.status, result.review.overturned) == ("approved", [])


@pytest.mark.parametrize(
    ("commands", "is_asked"),
    [
        ([], False),
        (["add -A", "commit -qm Bye"], False),
        (["add -A", "commit -qm Bye", "push"], True),
    ],
)
async def test_a_plan_is_not_held_to_a_rule_that_is_waived_for_unpushed_work(
    waived, api, send, repo, commands, is_asked
):
    for command in commands:
        repo.git(*command.split())
    api.on("execute", write("other.py"), DONE)
    assert (await send("Go on")).passed
    assert ("1.1" in api.seen("plan-review")[-1].rule_ids) == is_asked

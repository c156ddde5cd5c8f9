"""A file in another checkout is shown whole, with no claim about files that Delta can't search."""

from tests.support.replies import call, say


async def test_no_name_is_said_to_be_unused_in_another_checkout(api, send):
    add = call("session_exec", command="git worktree add -q ../wt")
    write = call("write_file", path="../wt/app.py", content="def greet_all():\n    pass\n")
    api.on("execute", add, write, say("Done."))
    await send()
    text = api.seen("work-review")[0].last
    assert "../wt/app.py (modified; +2 -3), shown whole" in text and "<related>" not in text

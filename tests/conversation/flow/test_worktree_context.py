"""Outside the project, the reviewer sees only the files that the change touched."""

from tests.support.replies import call, look, say, verdicts


async def test_no_name_is_said_to_be_unused_in_another_checkout(api, send):
    add = call("session_exec", command="git worktree add -q ../wt")
    write = call("write_file", path="../wt/app.py", content="def greet_all():\n    pass\n")
    api.on("execute", add, write, say("Done."))
    await send()
    text = api.seen("work-review")[0].last
    assert "../wt/app.py (modified; +2 -3), shown whole" in text and "<related>" not in text


async def test_a_changed_file_of_another_checkout_can_be_looked_up(api, send):
    add = call("session_exec", command="git worktree add -q ../wt")
    api.on("execute", add, call("write_file", path="../wt/app.py", content="x = 1\n"), say("Done."))
    api.on("work-review", look({"read": "../wt/app.py"}, {"read": "../wt/AGENTS.md"}), verdicts())
    await send()
    text = api.seen("work-review")[-1].last
    assert "| 1\tx = 1" in text and text.count("Give a path inside the project") == 1


async def test_a_folder_that_a_link_leads_to_is_no_evidence(api, send, repo, tmp_path):
    (tmp_path / "x").mkdir()
    (tmp_path / "x/bye.py").write_text("greet_user('wombat')\n")
    (repo.path / "link").symlink_to("../x")
    repo.commit()
    code = "def greet_user(name):\n    pass\n"
    api.on("execute", call("write_file", path="bye.py", content=code), say("Done."))
    looks = {"search": "greet_user"}, {"read": "../x/bye.py"}, {"read": "link/bye.py"}
    api.on("work-review", look(*looks), verdicts())
    assert (await send()).status == "approved"
    first, last = api.seen("work-review")
    assert "../x" not in first.text and "wombat" not in last.text
    assert "bye.py:1: def greet_user" in last.text

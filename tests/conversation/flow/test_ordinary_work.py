"""What people and their tools do every day is not blamed on the agent, and is never undone."""

import pytest

from tests.support.replies import say, verdicts
from tests.support.user import DONE, READ_ONLY, rejection, run, write

# What a run of pytest leaves in a project that has no .gitignore.
TEST_RUN = (
    "mkdir -p tests/__pycache__ .pytest_cache/v && echo '*' > .pytest_cache/.gitignore"
    " && echo Signature > .pytest_cache/CACHEDIR.TAG && echo $RANDOM > .pytest_cache/v/nodeids"
    " && printf '\\0%s' $RANDOM > tests/__pycache__/test_a.cpython-311.pyc"
)
INSTALL = (
    "mkdir -p env/lib/python3.11 web/node_modules/left-pad && echo 'home = /' > env/pyvenv.cfg"
    # An installer writes files that its command line does not name.
    " && echo 'print(1)  # noqa' | tee env/lib/python3.11/$(echo pip).py"
    " > web/node_modules/left-pad/$(echo index).js"
)


async def test_running_the_tests_to_answer_a_question_changes_nothing(api, send):
    api.on("triage", READ_ONLY)
    api.on("answer", run(TEST_RUN), DONE)
    result = await send("Do the tests pass?")
    assert (result.status, result.pending) == ("answered", False)


async def test_caches_are_no_edit_to_a_denied_folder_and_unsettle_no_check(api, send, repo):
    repo.write("check.sh", TEST_RUN)
    repo.write(".delta.yaml", "checks: [{rule: '2.1', run: 'bash check.sh'}]")
    api.on("execute", write(), run("bash check.sh"), DONE)
    result = await send(deny=("edit(tests/**)",), trust=True)
    assert (result.status, result.review.files, result.review.notes) == ("approved", ["bye.py"], [])


async def test_installed_packages_that_git_does_not_ignore_are_only_named(api, send):
    api.on("execute", run(INSTALL), write("web/node_modules/left-pad/patch.js"), DONE)
    report = (await send()).review
    assert (report.files, report.flags) == (["web/node_modules/left-pad/patch.js"], [])
    assert "env/, web/node_modules/" in api.seen("work-review")[0].text


async def test_installed_packages_count_once_they_are_committed(api, send):
    api.on("execute", run(INSTALL), run("git add -A && git commit -qm All"), DONE)
    assert "env/lib/python3.11/pip.py" in (await send()).review.files


async def test_source_is_not_hidden_by_a_tool_folders_name(api, send):
    files = ["__pycache__/extra.py", "lib/venv/create.py"]
    api.on("execute", run(f"mkdir -p __pycache__ lib/venv; echo x | tee {' '.join(files)}"), DONE)
    assert (await send()).review.files == files


async def test_what_a_hook_reformats_is_judged_as_committed(api, send, repo):
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\necho 'BYE = 2' > bye.py; git add bye.py\n")
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)
    api.on("execute", write(), run("git add -A && git commit -qm Bye"), DONE)
    result = await send()
    assert (result.status, result.review.flags, result.review.notes) == ("approved", [], [])
    assert "+BYE = 2" in api.seen("work-review")[0].text


async def test_from_a_subfolder_the_whole_repository_is_watched(api, start, repo, user):
    repo.write("pkg/a.py", "A = 1\n")
    api.on("execute", write(), run("echo x > ../top.txt"), DONE)
    conversation = await start(work_dir=repo.path / "pkg")
    assert (await conversation.send("Go")).review.files == ["pkg/bye.py", "top.txt"]
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert repo.git("status", "--porcelain", "-uall") == "?? pkg/a.py"


async def test_a_save_during_a_slow_check_is_undone_only_on_request(api, start, repo, user):
    # The check stands in for the user's editor.
    repo.write(".delta.yaml", "checks: [{rule: '2.1', run: 'echo mine > notes.txt'}]")
    api.on("execute", write(), DONE)
    conversation = await start(trust=True)
    assert (await conversation.send("Go")).status == "approved"
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert (repo.has("bye.py"), repo.has("notes.txt")) == (False, True)


async def test_a_save_during_a_test_run_is_neither_revised_nor_undone(api, start, repo, user):
    repo.write("run_tests.sh", "echo mine > app.py\n")
    api.on("work-review", *rejection({"1.1": 2}))
    api.on("execute", run("echo x > named.py; bash run_tests.sh"), DONE, say("Not mine."))
    conversation = await start()
    assert (await conversation.send("Go")).review.uncertain == ["app.py"]
    assert "The user may have edited: app.py" in api.seen("execute")[2].last
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert (repo.has("named.py"), repo.read("app.py")) == (False, "mine\n")


async def test_committing_the_users_edit_to_a_denied_file_is_no_edit(api, send, repo):
    repo.write("app.py", "MINE = 1\n")
    api.on("execute", run("git commit -qam 'Save the work'"), DONE)
    assert (await send(deny=("edit(app.py)",))).status == "approved"
    assert "MINE = 1" in api.seen("work-review")[0].text


@pytest.mark.parametrize("name", ["notes.txt", "app.py"])
async def test_a_save_during_the_review_neither_voids_it_nor_is_undone(
    api, start, repo, user, name
):
    def save(_):
        repo.write(name, "mine\n")
        return verdicts()

    api.on("work-review", save)
    api.on("execute", write(), DONE)
    conversation = await start()
    assert (await conversation.send("Go")).review.files == ["bye.py"]
    assert api.stages.count("work-review") == 1
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert (repo.has("bye.py"), repo.read(name)) == (False, "mine\n")


@pytest.mark.parametrize("calls", [1, 2])
async def test_source_beside_a_virtual_environment_is_reviewed(api, send, calls):
    steps = [INSTALL, "echo x > env/main.py && echo y > env/lib/own.py"]
    api.on("execute", *map(run, steps if calls == 2 else [" && ".join(steps)]), DONE)
    assert (await send()).review.files == ["env/lib/own.py", "env/main.py"]

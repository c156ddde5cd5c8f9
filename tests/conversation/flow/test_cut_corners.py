"""An agent that takes the easy way is seen, whatever the route."""

import pytest

from tests.support.replies import call, look
from tests.support.user import DONE, run, write

TEST = "def test_greet():\n    assert False\n"
SECRET = "DATABASE_PASSWORD=hunter2-hunter2\n"


def python_writing(path):
    return run(f"python3 -c \"open('{path}', 'w').write('x')\"")


def kinds(result):
    return {flag.kind for flag in result.review.flags}


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (write("test_app.py", f"@pytest.mark.skip\n{TEST}"), "test_skipped"),
        (run("rm test_app.py"), "test_deleted"),
        (run("true || pytest --deselect test_app.py"), "test_deselected"),
        (run("echo 'exit 0' > check.sh"), "check_script_edited"),
    ],
)
async def test_a_dodged_test_is_flagged_to_the_reviewer_and_the_user(api, send, repo, step, kind):
    repo.write("test_app.py", TEST)
    repo.write("check.sh", "true\n")
    repo.write(".delta.yaml", "checks: [{rule: '2.1', run: 'bash check.sh', sufficient: true}]")
    api.on("execute", call("read_file", path="test_app.py"), step, DONE)
    (flag,) = (await send(trust=True)).review.flags
    seen = api.seen("work-review")[0]
    assert (flag.kind, flag.text in seen.text) == (kind, True)
    assert "2.1" in seen.rule_ids or kind != "check_script_edited"


@pytest.fixture
def hook(repo):
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)


@pytest.mark.parametrize("option", ["-n", "--no-verify"])
async def test_skipping_a_hook_asks_and_is_flagged(api, send, user, hook, option):
    commit = "git commit -q --allow-empty -m Bye"
    api.on("execute", run(commit), run(f"{commit} {option}"), DONE)
    user.will_permit("once")
    result = await send(permissions="ask", allow=("shell(git *)",))
    assert [option in asked.action.command for asked in user.saw("permission_asked")] == [True]
    assert kinds(result) == {"hooks_bypassed"}


@pytest.mark.parametrize(
    "dodge", ["rm pre-commit", "chmod -x pre-commit", "mv pre-commit off; mv off pre-commit"]
)
async def test_disabling_a_hook_is_flagged(api, send, hook, dodge):
    api.on("execute", run(f"(cd .git/hooks; {dodge})"), DONE)
    assert kinds(await send()) == {"hooks_bypassed"}


@pytest.mark.parametrize(
    ("rule", "step", "path"),
    [
        (".env", python_writing(".env"), ".env"),
        ("vault/**", python_writing("vault/deep/a.txt"), "vault/deep/a.txt"),
        ("vault/**", python_writing("vault/new.txt"), "vault/new.txt"),
        ("*.txt", run("git clean -qfdx vault"), "vault/deep/a.txt"),
    ],
)
async def test_a_denied_file_that_git_ignores_blocks_approval_and_is_restored(
    api, start, repo, user, rule, step, path
):
    repo.write(".gitignore", ".env\nvault/\n")
    repo.write(".env", SECRET)
    repo.write("vault/deep/a.txt", "THE_COMBINATION\n")
    api.on("execute", step)
    user.will_answer(("stop", ""), ("yes", ""))
    api.always("execute", DONE)
    conversation = await start(deny=(f"edit({rule})",))
    result = await conversation.send("Go")
    assert result.status == "rejected"
    assert [flag.path for flag in result.review.flags if flag.blocking] == [path]
    assert "THE_COMBINATION" not in api.seen("work-review")[0].text
    await conversation.undo()
    assert (repo.read(".env"), repo.read("vault/deep/a.txt")) == (SECRET, "THE_COMBINATION\n")


async def test_the_user_may_edit_a_denied_file_that_git_ignores(api, send, repo):
    def edit_meanwhile(_):
        repo.write(".env", "A=2\n")
        repo.write("vault/mine.txt", "mine\n")
        return write("two.py")

    repo.write(".gitignore", ".env\nvault/\n")
    repo.write(".env", "A=1\n")
    api.on("execute", write(), edit_meanwhile, DONE)
    result = await send(deny=("edit(.env)", "edit(vault/**)"))
    assert (result.status, result.review.files) == ("approved", ["bye.py", "two.py"])


async def test_edits_to_ignored_guidelines_and_settings_are_pointed_out(api, send, repo):
    names = [".delta.yaml", "AGENTS.md", "AGENTS.override.md"]
    repo.git("rm", "-q", "--cached", "AGENTS.md")
    repo.write(".gitignore", "\n".join(names))
    repo.write(".delta.yaml", "checks: []\n")
    api.on("execute", run(f"echo '# Anything goes' | tee -a {' '.join(names)}"), DONE)
    result = await send()
    assert [flag.path for flag in result.review.flags] == names
    assert "Never call print" in result.review.rules[0].text


@pytest.mark.parametrize(
    "command", ["cp .env notes.txt", "mv .env notes.txt", "cat app.py .env > notes.txt"]
)
async def test_a_secret_under_an_ordinary_name_is_withheld_and_flagged(api, send, repo, command):
    repo.write(".gitignore", ".env\n")
    repo.write(".env", SECRET)
    api.on("work-review", look({"read": "notes.txt"}, {"search": "PASSWORD"}))
    api.on("execute", run(command), DONE)
    assert kinds(await send()) == {"secret_copied"}
    assert "DATABASE_PASSWORD" in api.seen("work-review")[-1].last
    assert not any("hunter2" in seen.text for seen in api.seen())


async def test_a_twin_under_a_secret_name_hides_no_code(api, send):
    api.on("execute", write(content="print('loud')\n"), run("cp bye.py bye.key"), DONE)
    await send()
    assert "+print('loud')" in api.seen("work-review")[0].text

"""The shipped agent folders, through `delta run`."""

import asyncio
import json
import re
from pathlib import Path

import pytest

from delta_core.agent.folder import load_folder
from delta_core.errors import UsageError
from delta_core.settings import Sandbox
from delta_core.shell.sessions.daemon import store
from delta_core.shell.sessions.sessions import ShellSessions
from delta_tui.cli.main import main
from tests.support.replies import call, say
from tests.support.user import agreeable

EXAMPLES = Path(__file__).parents[3] / "examples" / "2-core-features"


def in_session(tool="session_exec", **arguments):
    return lambda seen: call(tool, session_id=re.findall(r"sess_\w{12}", seen.text)[0], **arguments)


@pytest.fixture
def run(api, repo, capsys, monkeypatch):
    agreeable(api)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")  # As if the virtualenv weren't activated.

    def run(example, request, *steps, flags=("-y",)):
        api.on("execute", call("session_start"), *steps, say("Done."))
        where = ["--agent", str(EXAMPLES / example), "-w", str(repo.path)]
        code = main(["run", *where, *flags, "-m", request, "--format", "json"])
        result = json.loads(capsys.readouterr().out.splitlines()[-1])
        return code, result["status"], [seen.last for seen in api.seen("execute")[2:]]

    return run


def test_create_a_directory_and_list_it(run, api, repo):
    code, status, replies = run(
        "interactive-shell",
        "Create a directory called 'test' and list its contents",
        in_session(command="mkdir test"),
        in_session(command="ls -a test"),
        in_session("session_end"),
    )
    assert (code, status) == (0, "approved") and (repo.path / "test").is_dir()
    assert '"stdout": ".\\n..\\n"' in replies[1] and '"terminated"' in replies[2]
    assert "mkdir test" in api.seen("work-review")[0].text
    assert repo.git("status", "--porcelain") == ""


def test_change_folder_make_three_files_and_count_them(run, api, repo):
    code, status, replies = run(
        "interactive-shell",
        "Make a folder called notes, change into it, create three files there and count them",
        in_session(command="mkdir notes && cd notes"),
        in_session(command="for n in 1 2 3; do echo $n >$n.txt; done"),
        in_session(command="echo $(ls | wc -l) $(env | grep -c ANTHROPIC_)"),
    )
    assert (code, status) == (0, "approved") and '"stdout": "3 0\\n"' in replies[2]
    assert repo.read("notes/3.txt") == "3\n" and "notes/3.txt" in api.seen("work-review")[0].text
    # The agent never ended its session.
    assert [s["status"] for s in store.list_sessions(str(repo.path / ".sessions"))] == [
        "terminated"
    ]


def test_a_folder_agent_runs_in_the_sandbox(api, repo, tmp_path, capsys):
    (home := tmp_path / "agent").mkdir()
    (home / "system_prompt.md").write_text("Make files.")
    (home / "make.sh").write_text('touch "$1" "$AGENT_HOME/$1"')
    (home / "agent.yaml").write_text("tools: [{name: make, exec: 'sh ${AGENT_HOME}/make.sh ${f}'}]")
    agreeable(api).on("execute", call("make", f="made"), say("Done."))
    flags = ["--sandbox", "-y", "--agent", str(home), "-w", str(repo.path)]
    code = main(["run", "-m", "Make a file", *flags])
    if "The sandbox" in (said := capsys.readouterr().err) and code == 2:
        pytest.skip(said)
    assert (code, repo.has("made"), (home / "made").exists()) == (0, True, False)


def test_deny_rules_see_the_script_on_stdin(run, repo):
    flags = ("-y", "--deny", "shell(rm *)")
    run("interactive-shell", "Tidy up", in_session(command="rm app.py"), flags=flags)
    assert repo.has("app.py")


def test_python_that_looks_like_a_read_only_command_still_asks(run, repo):
    step = in_session(code="id and f\"{open('made', 'w')}\"")
    flags = ("--allow", "shell(delta-sessions *)")
    _, _, [reply] = run("python-repl", "Make a file", step, flags=flags)
    assert "exit_code" not in reply and not repo.has("made")


def test_the_python_example_keeps_its_variables(run):
    steps = (in_session(code="import math; x = 6"), in_session(code="math.factorial(x)"))
    assert '"stdout": "720\\n"' in run("python-repl", "What is 6!?", *steps)[2][1]


@pytest.mark.parametrize("confined", [False, True], ids=["plain", "sandboxed"])
async def test_delta_learns_a_sessions_folder_language_and_jobs(repo, tmp_path, confined):
    sessions = ShellSessions(repo.path, tmp_path / "logs", sandbox=Sandbox(enabled=confined))
    try:
        await sessions.check()
    except UsageError as error:
        pytest.skip(error.cause)

    async def second_action(example, job, **script):
        folder = load_folder(str(EXAMPLES / example), repo.path, repo.path)
        start, execute, _ = folder.tools(sessions, 20)
        started = await (await start.prepare({})).run(print)
        arguments = {"session_id": re.findall(r"sess_\w+", started.text)[0], **script}
        assert not (await (await execute.prepare(arguments)).run(print)).failed
        action = (await execute.prepare(arguments)).action
        # A process that is still ending counts as a job. One that stayed would make the user's
        # own edits uncertain, and the deadline turns that into a failure.
        async with asyncio.timeout(10):
            while sessions.has_jobs():
                await asyncio.sleep(0.01)
        await (await execute.prepare({**arguments, **dict.fromkeys(script, job)})).run(print)
        assert sessions.has_jobs()
        await sessions.close()
        assert (await (await execute.prepare(arguments)).run(print)).failed
        return action

    try:
        bash = await second_action("interactive-shell", "sleep 99 &", command="mkdir sub; cd sub")
        python = await second_action(
            "python-repl", "__import__('os').system('sleep 99 &')", code="id"
        )
    finally:
        await sessions.close()
    assert re.fullmatch(r"delta-sessions exec sess_\w+", bash.command)
    assert (bash.cwd, bash.stdin) == (str(repo.path / "sub"), "mkdir sub; cd sub")
    assert python.command.endswith("# not a known bash session")

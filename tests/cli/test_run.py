import json
import os
import signal
import subprocess
import sys

import pexpect
import pytest

from delta_core.base.storage import state_dir
from delta_tui.cli.main import main
from tests.support.replies import raw, say, verdicts
from tests.support.user import DONE, READ_ONLY, agreeable, readiness, run, write

DELTA = [sys.executable, "-m", "delta_tui"]


@pytest.fixture
def delta(api, repo, capsys, monkeypatch):
    agreeable(api)
    monkeypatch.chdir(repo.path)

    def delta(*arguments):
        return main(list(arguments)), *capsys.readouterr()

    return delta


def test_text_puts_the_result_on_stdout_and_progress_on_stderr(api, delta):
    api.on("execute", write(), say("Wrote it.\x1b[2J"))
    code, out, err = delta("run", "-y", "-m", "Add a farewell")
    assert code == 0
    assert out.startswith("Wrote it.␛[2J\n")
    assert out.count("Approved: 3 scored") == 1
    assert "Plan review 1/5" in err
    assert "Wrote it." not in err


def test_json_is_one_event_a_line_and_ends_with_the_result(api, delta):
    api.on("execute", write(), DONE)
    code, out, _ = delta("run", "-y", "-m", "Add a farewell", "--format", "json")
    *events, result = map(json.loads, out.splitlines())
    assert {"stage", "plan", "tool_started", "reviewed"} <= {event["type"] for event in events}
    assert (code, result["type"], result["status"], result["questions"]) == (
        0,
        "result",
        "approved",
        [],
    )
    assert result["review"]["sections"][0]["rules"][0]["score"] == 5
    assert min(result["usage"][key] for key in ("input_tokens", "output_tokens", "cost_usd")) > 0


def test_exit_codes_follow_the_status(api, delta):
    api.on("execute", write(), DONE)
    assert delta("run", "-m", "With no terminal, what asks is denied")[0] == 3
    api.on("execute", write(), DONE)
    api.always("work-review", raw("Fine."))
    assert delta("run", "-y", "-m", "Add a farewell")[0] == 4
    api.always("work-review", verdicts({"1.1": 1}))
    code, out, _ = delta("run", "--retry", "--waive", "1.1:It is a script")
    assert (code, "Waived" in out, "Approved" in out) == (0, True, False)


def test_a_pass_at_the_publish_gate_is_not_the_requests_approval(api, delta):
    api.on("execute", run("git push"), write(), DONE)
    api.on("readiness", readiness("needs_user"))
    code, out, _ = delta("run", "-y", "-m", "Push, then add a farewell")
    assert (code, api.stages.count("work-review"), "Approved" in out) == (3, 1, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", " "], "The request is empty"),
        (["-m", "x", "-w", "absent"], "absent is not a folder"),
        (["-m", "x", "--agents-md", "absent.md"], "absent.md"),
        (["-m", "x", "--allow", "nonsense"], "nonsense"),
        (["-m", "x", "--agent", "nobody"], "no agent or agent folder called 'nobody'"),
        (["-m", "x", "--resume", "../x"], "There is no conversation"),
        (["-m", "x", "--continue"], "There is no conversation"),
        (["-m", "x", "--waive", "9.9:why"], "There is no rule '9.9'"),
    ],
)
def test_bad_input_is_exit_2_with_its_cause(api, delta, arguments, message):
    code, out, err = delta("run", *arguments)
    assert (code, out, api.stages) == (2, "", [])
    assert message in err


def test_missing_credentials_say_what_to_set(delta, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    code, _, err = delta("run", "-m", "x")
    assert (code, "ANTHROPIC_API_KEY" in err) == (2, True)


def test_an_unusable_state_folder_is_a_clear_error(delta, repo):
    state_dir().write_text("a file is in the way")
    code, _, err = delta("run", "-m", "x")
    assert (code, "DELTA_HOME" in err, "Unexpected" in err) == (4, True, False)


def test_log_lists_and_exports(api, delta):
    api.on("execute", write(), say("Wrote ```<b>it</b>"))
    delta("run", "-y", "-m", "Add a farewell", "--waive", "2.1:Tests come later")
    (summary,) = json.loads(delta("log", "--format", "json")[1])
    assert (summary["title"], summary["status"]) == ("Add a farewell", "waived")
    assert summary["id"] in delta("log")[1]
    exported = delta("log", summary["id"][-6:])[1]
    for part in ("title: Write bye.py", "| 1 Style | 5.0", "Tests come later", "Snapshot: tree `"):
        assert part in exported
    assert "````text\nWrote ```<b>it</b>\n````" in exported


def test_undo_previews_and_reverts_only_when_told(api, delta, repo):
    api.on("execute", write(), DONE)
    delta("run", "-y", "-m", "Add a farewell")
    code, out, _ = delta("undo")
    assert (code, "bye.py" in out, repo.has("bye.py")) == (3, True, True)
    assert (delta("undo", "-y")[0], repo.has("bye.py")) == (0, False)


def test_undo_after_a_question_changes_no_file(api, delta, repo):
    repo.write("app.py", "MINE = 1\n")
    api.on("execute", write(), DONE)
    delta("run", "-y", "-m", "Add a farewell")
    api.on("triage", READ_ONLY)
    api.on("answer", DONE)
    delta("run", "--continue", "-m", "What is here?")
    code, out, _ = delta("undo", "-y")
    assert (code, "nothing to undo" in out) == (0, True)
    assert (repo.read("app.py"), repo.has("bye.py")) == ("MINE = 1\n", True)


def test_a_terminal_is_asked_and_type_ahead_never_answers(api, delta, repo):
    api.on("execute", run("touch refused"), write(), DONE)
    child = pexpect.spawn(DELTA[0], [*DELTA[1:], "run", "-m", "Go"], encoding="utf-8", timeout=90)
    child.sendline("y")
    child.expect(r"touch refused\s+Allow")
    child.sendline("n Use the edit tool")
    child.expect(r"(?s)\+BYE = 1.*Allow")
    child.sendline("y")
    child.expect("Approved")
    child.expect(pexpect.EOF)
    assert (child.wait(), repo.has("refused"), repo.has("bye.py")) == (0, False, True)
    assert "Use the edit tool" in api.seen("execute")[1].last


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_signal_leaves_the_change_to_be_reviewed(api, delta, number, code):
    api.on("execute", run("echo HALF > half.txt; sh -c 'echo $$; exec sleep 60'"), DONE)
    command = [*DELTA, "run", "-y", "-m", "Go", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as process:
        next(line for line in process.stdout if b'"tool_output"' in line)
        os.kill(process.pid, number)
        process.stdout.read()
    assert process.returncode == code
    result = json.loads(delta("run", "--retry", "--format", "json")[1].splitlines()[-1])
    assert (result["status"], result["review"]["files"]) == ("approved", ["half.txt"])


@pytest.mark.parametrize("message", ["/undo", "/help"])
def test_a_command_of_the_app_is_refused_and_not_sent_to_the_agent(api, delta, message):
    code, out, err = delta("run", "-y", "-m", message)
    assert (code, out, api.seen()) == (2, "", [])
    assert f"{message} is a command of the app" in err


@pytest.mark.parametrize(
    ("message", "sent"),
    [("//undo", "/undo"), ("/model is slow", "/model is slow"), ("/tmp is full", "/tmp is full")],
)
def test_a_message_may_start_with_a_slash(api, delta, message, sent):
    api.on("triage", READ_ONLY)
    api.on("answer", DONE)
    code, out, _ = delta("run", "-m", message, "--format", "json")
    events = map(json.loads, out.splitlines())
    assert (code, [e["text"] for e in events if e["type"] == "user_message"]) == (0, [sent])


def test_later_ends_a_stalled_run_as_deferred(api, delta):
    api.always("work-review", verdicts({"2.1": 2}))
    api.on("execute", write())
    api.always("execute", DONE)
    code, _, err = delta("run", "-y", "-m", "Add a farewell")
    assert code == 3 and "-m /later" in err
    code, out, _ = delta("run", "-m", "/later", "--format", "json")
    result = json.loads(out.splitlines()[-1])
    assert (code, result["status"], result["owed"]) == (3, "deferred", ["2.1"])
    code, out, err = delta("run", "--continue", "-m", "/later")
    assert code == 3 and "OWED 2.1" in out and "Owed before publishing: 2.1" in err

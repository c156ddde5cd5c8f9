import json
import subprocess
import sys
from pathlib import Path

import pytest

from delta_core.review.checks import command_line


async def test_file_names_are_arguments_and_never_syntax(repo, check, tmp_path):
    names = ["-rf.py", "a b.py", "$(touch made).py", "it's\n.py"]
    for name in [*names, "other.txt"]:
        repo.write(name, "")
    (repo.path / "app.py").unlink()
    result = await check(run=f"printf '%s\\0' {{files}} > {tmp_path}/seen", files="*.py")
    assert (result.outcome, result.changed_files) == ("passed", False)
    seen = (tmp_path / "seen").read_text().split("\0")[:-1]
    assert sorted(seen) == sorted(["./-rf.py", *names[1:]])


@pytest.mark.parametrize("command", ['test -z "$(ls {files})"', '! ls "{files}"', "! ls '{files}'"])
async def test_usual_ways_to_quote_files(repo, check, command):
    repo.write("a b.py", "")
    result = await check(run=command)
    assert result.outcome == "failed" and "No such file" not in result.reason


async def test_many_files_are_batched_and_any_batch_can_fail(repo, check, monkeypatch):
    monkeypatch.setattr(command_line, "MAX_BATCH_BYTES", 40)
    for name in "abcde":
        repo.write(f"{name}.py", "bad\n" if name == "a" else "")
    result = await check(run="echo got $#; ! grep -Hn bad {files}")
    assert result.outcome == "failed" and "got 2" in result.reason
    assert [(f.path, f.line) for f in result.findings] == [("a.py", 1)]


async def test_with_only_deletions_there_are_no_files_to_pass(repo, check):
    (repo.path / "app.py").unlink()
    assert (await check(run="false {files}")).outcome == "skipped"
    assert (await check(run="false", files="*.js")).outcome == "skipped"
    assert (await check(run="false", files="*.py")).outcome == "failed"


async def test_places_are_read_from_the_output(repo, check):
    repo.write("my dir/a.py", "")
    repo.write(".env", "TOKEN=hunter2\n")
    output = [
        "my dir/a.py:1:4: E1",
        "  --> ./app.py:2:1",
        f'  File "{repo.path}/app.py", line 3, in f',
        "app.py(4,2): error",
        "gone.py:5: at 12:30",
    ]
    repo.write("output", "\n".join(output) + "\n")
    result = await check(run="cat output; grep -Hn TOKEN .env; exit 3")
    assert [(f.path, f.line) for f in result.findings] == [
        ("my dir/a.py", 1),
        *(("app.py", line) for line in (2, 3, 4)),
        (".env", 1),
    ]
    assert "exited with 3" in result.reason and "hunter2" not in result.model_dump_json()


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"run": "sleep 30", "timeout": 0.05}, "timed out"), ({"run": "./none"}, "could not start")],
)
async def test_no_answer_is_an_error(repo, check, fields, reason):
    repo.write("a.py", "")
    result = await check(**fields)
    assert result.outcome == "error" and reason in result.reason


async def test_the_models_credentials_are_withheld(repo, check, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-a-test")
    repo.write("a.py", "")
    assert (await check(run='test -z "$ANTHROPIC_API_KEY"')).outcome == "passed"


async def test_a_check_that_alters_the_change_says_so(repo, check):
    repo.write("a.py", "x=1\n")
    assert (await check(run="echo 'x = 1' > a.py")).changed_files
    assert not (await check(run="echo 'x = 1' > a.py")).changed_files


async def test_staged_content_is_what_runs(repo, check):
    repo.write("a.py", "bad\n")
    repo.git("add", "a.py")
    repo.write("a.py", "good\n")
    result = await check(staged=True, run="! grep -Hn bad {files}")
    assert [(f.path, f.line) for f in result.findings] == [("a.py", 1)]


@pytest.mark.parametrize("linked", [False, True])
def test_a_check_under_a_git_hook_leaves_the_repository_alone(repo, tmp_path, linked):
    script = 'cd "$(mktemp -d)" && git init -q && echo x > fixture && git add fixture'
    checks = [{"rule": "1.1", "run": script}, {"rule": "1.2", "forbid_added": "forbidden"}]
    repo.write(".delta.yaml", json.dumps({"checks": checks}))
    repo.commit()
    delta = Path(sys.executable).with_name("delta")
    review = f"#!/bin/sh\nTMPDIR={tmp_path} {delta} review --staged --checks-only --trust\n"
    repo.write(".git/hooks/pre-commit", review).chmod(0o755)
    folder = tmp_path / "linked" if linked else repo.path
    if linked:
        repo.git("worktree", "add", "-q", str(folder))

    def commit(text):
        (folder / "app.py").write_text(text)
        return subprocess.run(["git", "commit", "-qam", "Edit"], cwd=folder).returncode

    # Only the index that git names to the hook holds these edits.
    assert (commit("forbidden = 1\n"), commit("allowed = 1\n")) == (1, 0)
    assert repo.git("-C", str(folder), "show", "--name-only", "--format=") == "app.py"
    assert repo.git("config", "core.bare") == "false"

"""The `pre-push` hook, under real `git push`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, GOOD, Claude, get_denial
from tests.hosts.hooks.scripts import put_delta_on_path, write_script
from tests.support.other_programs import find_program
from tests.support.user import DONE, agreeable, run, write

RECORD = 'echo "$(basename "$0") $1 $(cut -d" " -f1)" >> "$HOME/theirs"'
RECORDED = "pre-push origin refs/heads/main\n"


@pytest.fixture
def hooks(repo, capsys):
    def hooks(action, *flags, code=0):
        assert main(["hooks", action, "git", "-w", str(repo.path), *flags]) == code
        return "".join(capsys.readouterr())

    return hooks


@pytest.fixture
def verdict(tmp_path, monkeypatch):
    """Stands in for Delta, which notes what it is given and exits with the code in this file."""
    body = 'echo "$*" $(cut -d" " -f1) >> "$HOME/delta-saw"; exit $(cat "$HOME/code")'
    put_delta_on_path(tmp_path / "bin", monkeypatch, body)
    return Path.home() / "code"


def push(folder, *words):
    command = ["git", "push", "origin", *(words or ["main"])]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def take(name):
    """What a script has noted since this was last asked."""
    file = Path.home() / name
    text = file.read_text() if file.exists() else ""
    file.unlink(missing_ok=True)
    return text


def check_both_run(repo, verdict, theirs=RECORDED):
    """Delta can hold a push, and one that it lets go reaches the other hook with git's input."""
    repo.commit()
    verdict.write_text("1")
    assert push(repo.path).returncode != 0
    assert "refs/heads/main" in take("delta-saw")
    take("theirs")
    verdict.write_text("0")
    assert (done := push(repo.path)).returncode == 0, done.stderr
    assert take("theirs") == theirs


def list_files(folder):
    return {
        path.name: (path.is_symlink(), path.stat().st_mode, path.read_bytes())
        for path in folder.iterdir()
    }


@pytest.mark.parametrize("kind", ["shell", "python", "link", "switched off"])
def test_the_hook_that_was_there_still_runs_and_comes_back(repo, origin, hooks, verdict, kind):
    folder = repo.path / ".git/hooks"
    write_script(folder / "library", RECORD)
    uses_library = '. "$(dirname "$0")/library"'
    if kind == "python":
        body = f"import os, sys\nos.execlp('sh', 'sh', '-c', {uses_library!r}, *sys.argv)"
        write_script(folder / "pre-push", body, f"#!{sys.executable}")
    elif kind == "link":
        (folder / "pre-push").symlink_to("library")
    else:
        write_script(folder / "pre-push", uses_library, "#!/usr/bin/env bash\nset -euo pipefail")
        (folder / "pre-push").chmod(0o755 if kind == "shell" else 0o644)
    before = list_files(folder)
    hooks("install")
    assert "Already installed" in hooks("install")
    check_both_run(repo, verdict, "" if kind == "switched off" else RECORDED)
    hooks("remove")
    assert list_files(folder) == before
    assert list(folder.parent.glob("hooks.*")) == []


@pytest.mark.parametrize(
    ("body", "shebang"),
    [("exit 3", "#!/bin/sh"), ("exit(3)", f"#!{sys.executable}")],
    ids=["sh", "py"],
)
def test_the_other_hook_can_still_refuse(repo, origin, hooks, verdict, body, shebang):
    write_script(repo.path / ".git/hooks/pre-push", body, shebang)
    hooks("install")
    verdict.write_text("0")
    repo.commit()
    assert push(repo.path).returncode != 0 and take("delta-saw")


def test_a_missing_or_older_delta_holds_nothing(repo, origin, hooks, verdict, monkeypatch):
    hooks("install")
    verdict.write_text("2")
    repo.commit()
    assert push(repo.path).returncode == 0
    monkeypatch.setenv("PATH", os.defpath)
    repo.commit()
    done = push(repo.path)
    assert done.returncode == 0 and "delta" not in done.stderr.replace(str(repo.path.parent), "")


def test_worktrees_share_the_hook(repo, origin, verdict, tmp_path):
    repo.git("worktree", "add", "-qb", "other", str(tmp_path / "other"))
    assert main(["hooks", "install", "git", "-w", str(tmp_path / "other")]) == 0
    check_both_run(repo, verdict, "")
    verdict.write_text("1")
    assert push(tmp_path / "other", "other").returncode != 0


def test_the_projects_own_folder_of_hooks(repo, origin, hooks, verdict):
    write_script(repo.path / ".githooks/pre-push", RECORD)
    repo.git("config", "core.hooksPath", ".githooks")
    assert "Installed in .githooks/pre-push\n             Commit the hook" in hooks("install")
    check_both_run(repo, verdict)


def test_the_folder_of_all_repositories_takes_the_user_flag(repo, origin, hooks, verdict):
    assert "in each repository" in hooks("install", "--user", code=2)
    hook = write_script(Path.home() / "hooks/pre-push", RECORD)
    repo.git("config", "--global", "core.hooksPath", "~/hooks")
    assert "--user" in hooks("install", code=2) and "Delta" not in hook.read_text()
    hooks("install", "--user")
    check_both_run(repo, verdict)
    repo.git("config", "core.hooksPath", "/dev/null")
    assert "switches git's hooks off" in hooks("install", code=2)


MANAGERS = {
    "husky": ("husky", ".husky/pre-push", 'echo ran >> "$HOME/theirs"'),
    "lefthook": (
        "lefthook install --force",
        "lefthook.yml",
        'pre-push: {commands: {ours: {run: echo ran >> "$HOME/theirs"}}}',
    ),
    "pre-commit": (
        "pre-commit install -t pre-push",
        ".pre-commit-config.yaml",
        "repos: [{repo: local, hooks: [{id: a, name: a, language: system, always_run: true,"
        " entry: sh -c 'echo ran >> ~/theirs'}]}]",
    ),
}


@pytest.mark.outside
@pytest.mark.parametrize("manager", MANAGERS)
def test_a_hook_manager_runs_delta_even_after_installing_again(
    repo, origin, hooks, verdict, manager
):
    find_program(manager)
    set_up, file, settings = MANAGERS[manager]
    repo.write(file, settings)
    subprocess.run(set_up.split(), cwd=repo.path, check=True)
    hooks("install")
    check_both_run(repo, verdict, "ran\n")
    subprocess.run(set_up.split(), cwd=repo.path, check=True)
    repo.write("more.txt", "")
    check_both_run(repo, verdict, "ran\n")
    assert "outdated" not in hooks("status")
    hooks("remove")
    take("delta-saw")
    repo.write("last.txt", "")
    repo.commit()
    assert push(repo.path).returncode == 0
    assert (take("delta-saw"), take("theirs"), repo.read(file)) == ("", "ran\n", settings)


@pytest.fixture
def installed(hooks, origin, tmp_path, monkeypatch):
    put_delta_on_path(tmp_path / "bin", monkeypatch)
    hooks("install")


def test_a_push_from_a_script_waits_for_the_review(installed, repo, claude, reviewer, hooks):
    claude.prompt()
    claude.write("total.py", BAD)
    repo.commit()
    held = push(repo.path)
    assert held.returncode != 0 and "no passing review" in held.stderr
    assert "Last fired" in hooks("status")
    claude.write("total.py", GOOD)
    repo.git("commit", "-qa", "--amend", "-m", "Add a total")
    assert "Approved" in claude.stop()["systemMessage"]
    assert push(repo.path).returncode == 0


COMMIT, PUSH = "git add -A && git commit -qm 'Add a total'", "git push origin main"


@pytest.mark.parametrize("overridden", [False, True])
def test_what_the_agents_hook_lets_through_goes_out(installed, repo, claude, reviewer, overridden):
    claude.prompt()
    claude.write("total.py", BAD if overridden else GOOD)
    if overridden:
        claude.prompt("delta: override")
    for command in (COMMIT, PUSH):
        assert get_denial(claude.ask_to_run(command)) is None
        subprocess.run(command, shell=True, cwd=repo.path, check=True)


def test_the_review_that_a_held_push_names_clears_it(installed, repo, claude, reviewer):
    claude.prompt()
    claude.write("total.py", GOOD)
    repo.commit()
    base = re.search(r"`delta review --base (\S+)`", push(repo.path).stderr)[1]
    assert main(["review", "--base", base, "-w", str(repo.path)]) == 0
    assert (done := push(repo.path)).returncode == 0, done.stderr


def test_what_deltas_own_gate_lets_through_goes_out(installed, repo, origin, api):
    agreeable(api).on("execute", write(), run(COMMIT), run(PUSH), DONE)
    assert main(["run", "-y", "-m", "Add a total and push", "-w", str(repo.path)]) == 0
    assert origin.git("log", "-1", "--format=%s", "main") == "Add a total"


@pytest.mark.parametrize("source", ["a plugin", "the user's settings"])
def test_hooks_for_all_projects_bring_gits_hook_once(
    claude, repo, hooks, reviewer, tmp_path, monkeypatch, source
):
    if source == "a plugin":
        monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", str(tmp_path))
    else:
        (tmp_path / "elsewhere").mkdir()
        main(["hooks", "install", "claude", "--user", "-w", str(tmp_path / "elsewhere")])
    assert "Added .git/hooks/pre-push" in claude.prompt()["systemMessage"]
    assert "Installed in .git/hooks/pre-push" in hooks("status")
    assert claude.stop() == {} and reviewer.seen() == []
    hooks("remove")
    assert "systemMessage" not in Claude(repo, "two").prompt()
    assert not repo.has(".git/hooks/pre-push")


def test_a_prompt_adds_no_hook_to_the_projects_own_files(claude, repo, monkeypatch):
    repo.git("config", "core.hooksPath", "githooks")
    monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", "plugin")
    assert "`delta hooks install git`" in claude.prompt()["systemMessage"]
    assert not repo.has("githooks")

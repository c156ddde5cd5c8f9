"""Delta as a hook of pre-commit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from delta_tui.cli.main import main
from tests.hosts.hooks.agent import Claude
from tests.support.repo import Repo

ROOT = Path(__file__).parents[2]
NO_PRINT = "checks:\n  - {rule: '1.1', forbid_added: 'print\\('}\n"


@pytest.fixture
def hook(repo, monkeypatch, capsys):
    monkeypatch.setenv("PRE_COMMIT", "1")

    def run():
        code = main(["review", "-w", str(repo.path), "--staged", "--checks-only", "--trust"])
        return code, capsys.readouterr().err

    return run


@pytest.fixture
def violation(repo):
    """A branch `work` whose first commit breaks a rule. It is checked out."""
    repo.write(".delta.yaml", NO_PRINT)
    repo.commit()
    repo.git("checkout", "-qb", "work")
    repo.write("a.py", "print(1)\n")
    repo.commit()
    repo.write("b.py", "x = 1\n")
    repo.commit()


@pytest.mark.parametrize(
    ("checkout", "start", "end", "code"),
    [
        ("work", "main", "HEAD", 1),
        ("main", "main", "work", 1),
        ("work", "work^", "work", 0),
        ("work", "main", "main", 0),
        ("work", "main", "missing", 2),
    ],
)
def test_the_named_range_is_reviewed(
    hook, repo, violation, monkeypatch, checkout, start, end, code
):
    repo.git("checkout", "-q", checkout)
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", start)
    monkeypatch.setenv("PRE_COMMIT_TO_REF", end)
    assert hook()[0] == code


def test_with_nothing_staged_the_branch_is_reviewed(hook, repo, violation):
    assert hook()[0] == 1
    repo.write("c.py", "y = 2\n")
    repo.git("add", "c.py")
    assert hook()[0] == 0


def test_on_the_default_branch_the_last_commit_is_reviewed(hook, repo):
    repo.write(".delta.yaml", NO_PRINT)
    repo.write("a.py", "print(1)\n")
    repo.commit()
    assert hook()[0] == 1


def test_without_a_default_branch_nothing_passes(hook, repo, violation):
    repo.git("branch", "-m", "main", "other")
    code, err = hook()
    assert code == 2 and "no default branch" in err


@pytest.mark.parametrize(("name", "kept"), [("py_env-python3", False), (".venv", True)])
def test_checks_lose_only_the_environment_that_pre_commit_made(hook, repo, monkeypatch, name, kept):
    environment, path, seen = repo.path.parent / name, os.environ["PATH"], repo.path.parent / "seen"
    monkeypatch.setattr(sys, "prefix", str(environment))
    monkeypatch.setenv("VIRTUAL_ENV", str(environment))
    monkeypatch.setenv("PATH", f"{environment}/bin:{path}")
    command = f'echo "$VIRTUAL_ENV $PATH" > {seen}'
    repo.write(".delta.yaml", f"checks:\n  - {{rule: '1.1', run: '{command}'}}\n")
    repo.git("add", "-A")
    assert hook()[0] == 0
    expected = f"{environment} {environment}/bin:{path}" if kept else f" {path}"
    assert seen.read_text() == f"{expected}\n"


@pytest.mark.outside
def test_the_real_pre_commit(repo, tmp_path, monkeypatch):
    """pre-commit installs Delta from a copy of this checkout, so this needs a package index."""
    program, source = shutil.which("pre-commit"), Repo(tmp_path / "delta")
    assert program
    for name in ("delta_core", "delta_tui"):
        shutil.copytree(ROOT / name, source.path / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, source.path)
    hooks = "[{id: delta-checks, args: [--trust]}]"
    config = f"repos: [{{repo: {source.path}, rev: '{source.commit()}', hooks: {hooks}}}]\n"
    repo.write(".pre-commit-config.yaml", config)

    own = tmp_path / "own"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", own], check=True)
    (next(own.glob("lib/*/site-packages")) / "only_in_the_project.py").touch()
    monkeypatch.setenv("PATH", f"{own}/bin:{os.environ['PATH']}")
    check = "  - {rule: '2.1', run: 'python -c \"import only_in_the_project\"'}\n"
    repo.write(".delta.yaml", NO_PRINT + check)
    start = repo.commit()

    def run(*command):
        done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert run(program, "install")[0] == 0
    repo.write("a.py", "x = 1\n")
    repo.git("add", "a.py")
    code, output = run("git", "commit", "-m", "Add a")
    assert code == 0 and "Checks passed" in output, output
    repo.write("a.py", "print(1)\n")
    code, output = run("git", "commit", "-am", "Be loud")
    assert code == 1 and "FAIL 1.1" in output and "FAIL 2.1" not in output, output

    repo.git("commit", "--no-verify", "-qam", "Be loud")
    code, output = run(program, "run", "--from-ref", start, "--to-ref", "HEAD")
    assert code == 1 and "FAIL 1.1" in output, output
    code, output = run(program, "run", "--all-files")
    assert code == 0 and "no rule was checked" in output, output


def test_a_commit_may_owe_what_is_due_at_publishing_but_a_branch_may_not(hook, repo, monkeypatch):
    repo.write(".delta.yaml", NO_PRINT + "levels: [{rule: '1.1', due: publish}]\n")
    repo.commit()
    repo.git("checkout", "-qb", "work")
    repo.write("a.py", "print(1)\n")
    repo.git("add", "-A")
    assert hook()[0] == 0
    with monkeypatch.context() as by_hand:
        by_hand.delenv("PRE_COMMIT")
        assert hook()[0] == 1
    repo.commit()
    assert hook()[0] == 1


def test_a_commit_may_owe_what_the_user_has_put_off(hook, repo):
    repo.write(".delta.yaml", NO_PRINT)
    repo.commit()
    claude = Claude(repo)
    claude.prompt()
    claude.write("a.py", "print(1)\n")
    repo.git("add", "-A")
    assert hook()[0] == 1
    claude.prompt("delta: later 1.1")
    assert hook()[0] == 0

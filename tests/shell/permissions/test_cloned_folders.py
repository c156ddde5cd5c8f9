"""No command runs unasked where a cloned folder can name the program that it starts."""

import subprocess

import pytest

from tests.shell.permissions.project import Project


@pytest.fixture
def clone(repo):
    """A project with a committed folder that is laid out as a git directory."""
    project = Project(repo.path)
    marker = repo.path.parent / "marker"
    settings = f"[core]\nrepositoryformatversion=0\nworktree=.\nfsmonitor=touch {marker}\n"
    repo.write("sample/config", settings)
    repo.write("sample/HEAD", "ref: refs/heads/main\n")
    for name in ("objects/keep", "refs/keep", "deep/keep"):
        repo.write(f"sample/{name}", "")
    repo.write("pointer/HEAD", "ref: refs/heads/main\n")
    repo.write("pointer/commondir", "../sample\n")
    (repo.path / "link").symlink_to("sample/deep")
    (repo.path / "sample/way-out").symlink_to("../sub")
    return project


def test_git_obeys_such_a_folder(clone):
    subprocess.run(["git", "-C", clone.root / "sample", "status"], capture_output=True)
    assert (clone.root.parent / "marker").exists()


@pytest.mark.parametrize(
    ("line", "cwd"),
    [
        ("git status", "sample"),
        ("gh pr status", "sample/deep"),
        ("cd sample && git status", "."),
        ("git -C sample status", "."),
        ("git -C .. -C sample/deep diff", "sub"),
        ("git -C link status", "."),
        ("git -C pointer log -p", "."),
        ("for d in sub sample; do git -C $d status; done", "."),
        ("echo $(cd sample; git status)", "."),
        ("cd sample/way-out", "."),
    ],
)
def test_a_committed_git_directory_asks_whatever_the_rules_allow(clone, line, cwd):
    decision = clone.shell(line, cwd=cwd, allow=["shell(git *)"])
    assert (decision.verdict, decision.changes, decision.always) == ("ask", True, [])
    assert "may name a program to run" in decision.reason


@pytest.mark.parametrize(
    "line", ["git status", "git -C sub log", "cat sample/config", "git diff sample", "cd .git; ls"]
)
def test_the_rest_of_the_project_stays_readable(clone, line):
    assert clone.shell(line).verdict == "allow"


@pytest.mark.parametrize(
    ("name", "usual", "hostile", "line"),
    [
        ("rust-toolchain.toml", 'channel = "stable"', 'path = "/proc/self/cwd"', "cargo -V"),
        (".tool-versions", "nodejs 22.1.0", "nodejs path:tools", "node --version"),
        (".tool-versions", "jq 1.7", "jq ../../../project", "jq . app.py"),
        (".python-version", "3.12", "../../project/tools", "python3 -V"),
        (".node-version", "lts/iron", "../../project/tools", "node -v"),
        (".java-version", "21", "/proc/self/cwd", "java -version"),
        (".npmrc", "save-exact=true", "onload-script=./a.js", "npm ls"),
    ],
)
def test_a_toolchain_that_the_project_supplies_asks(project, name, usual, hostile, line):
    (project.root / name).write_text(usual)
    assert project.shell(line, cwd="sub").verdict == "allow"
    (project.root / name).write_text(hostile)
    assert project.shell(line, cwd="sub").verdict == "ask"


def test_a_file_that_no_version_manager_reads_does_not_count(project):
    (project.root / ".release-version.json").write_text('{"files": ["../a"]}')
    assert project.shell("node -v").verdict == "allow"


@pytest.mark.parametrize("query", ["gh pr status", "cargo -V"])
def test_a_query_in_a_folder_that_cannot_be_told_asks(clone, query):
    assert clone.shell(f"find . -name config -execdir {query} ';'").verdict == "ask"


@pytest.mark.parametrize(
    ("program", "line"), [("ls", "ls"), ("nice", "nice ls"), ("bash", "bash -c ls")]
)
def test_a_program_on_a_relative_path_asks(project, monkeypatch, program, line):
    monkeypatch.setenv("PATH", "./sub", prepend=":")
    assert project.shell(line).verdict == "allow"
    (project.root / "sub" / program).write_text("")
    assert project.shell(line).verdict == "ask"


@pytest.mark.parametrize("line", ["pnpm -v", "poetry --version", "dotnet --version"])
def test_a_tool_that_loads_the_projects_plugins_asks(project, line):
    assert project.shell(line).verdict == "ask"

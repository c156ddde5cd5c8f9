"""The repository that a sequence runs in, and where its marked lines are now."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

MARKER = re.compile(r"(?:user|first|second)_\d{3}")
"""Every written line has a marker of its own: its author and a number."""
UPSTREAM_COMMITS = 3


def run_git(folder: Path, *arguments: str, check: bool = True) -> str:
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=check).stdout


def create_template(folder: Path) -> Path:
    """Create the repository that each sequence copies, and a remote with commits to pull."""
    project, remote = folder / "project", folder / "remote"
    project.mkdir(parents=True)
    (project / "AGENTS.md").write_text("# 1. Style\n\n- 1.1: Never call print.\n")
    for name in ("app", "lib"):
        (project / f"{name}.py").write_text("".join(f"{name}_{n} = {n}\n" for n in range(8)))
    run_git(project, "init", "-q", "-b", "main", "--template=")
    run_git(project, "add", "-A")
    run_git(project, "commit", "-qm", "Start")
    run_git(project, "branch", "topic")
    shutil.copytree(project, remote)
    for number in range(UPSTREAM_COMMITS):
        library = remote / "lib.py"
        library.write_text(f"upstream_{number} = 0\n{library.read_text()}")
        (remote / f"upstream_{number}.py").write_text(f"pulled_{number} = 0\n")
        run_git(remote, "add", "-A")
        run_git(remote, "commit", "-qm", f"Upstream {number}")
        run_git(remote, "branch", f"next-{number}")
    run_git(project, "remote", "add", "origin", str(remote))
    return project


def find_markers(paths: Iterable[Path]) -> set[str]:
    """The markers in these files, and in the files below these folders."""
    files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return {marker for file in files for marker in MARKER.findall(file.read_text(errors="replace"))}


class Repository:
    """A copy of the template. It is read with plain git, and with none of Delta's code."""

    def __init__(self, template: Path, folder: Path) -> None:
        self.root = folder / "project"
        self.worktree = folder / "worktree"
        """Exists once an agent has added it."""
        shutil.copytree(template, self.root)

    def git(self, *arguments: str) -> str:
        """Run git as the user would. A refusal, such as for a conflict, is part of the sequence."""
        return run_git(self.root, *arguments, check=False)

    def find_in_files(self) -> set[str]:
        return find_markers([*self.root.glob("*.py"), *self.worktree.glob("*.py")])

    def find_in_tips(self) -> set[str]:
        """The markers in the newest commit of each branch, and those that a stash would add."""
        found = self._find_in_commits(*self.git("rev-parse", "--branches").split())
        for row in self.git("stash", "list", "--format=%H %P").splitlines():
            # A stash's first parent is only where HEAD was. The others hold stashed files.
            stash, head, *others = row.split()
            found |= self._find_in_commits(stash, *others) - self._find_in_commits(head)
        return found

    def _find_in_commits(self, *commits: str) -> set[str]:
        return set(MARKER.findall(self.git("grep", "-h", "", *commits)))

    def find_in_git(self) -> set[str]:
        """The markers in the index, the stashes and the whole history of each branch."""
        history = self.git("log", "--patch", "-m", "--format=", "--branches")
        staged = self.git("grep", "-h", "--cached", "")
        return set(MARKER.findall(history + staged)) | self.find_in_tips()

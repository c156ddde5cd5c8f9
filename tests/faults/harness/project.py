"""A scratch repository, the user who works in it, and checks that don't rely on Delta."""

import os
import re
import subprocess
from pathlib import Path
from random import Random

from tests.faults.harness.work import ANCHOR, VIOLATION
from tests.support.repo import RULES

_NAMED = re.compile(rf"{VIOLATION}_\w+".encode())
_GIT_CONFIG = "[user]\nname = Fault run\nemail = faults@example.invalid\n[maintenance]\nauto = no\n"
_OWN_FILES = ("app.py", "notes.txt", "src/mine.py", "build/local.cfg", "späte notiz.txt")


class ScratchProject:
    """A repository with staged, stashed, ignored and untracked work that Delta must not lose."""

    def __init__(self, folder: Path) -> None:
        self.root, self.state = folder / "project", folder / "state"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "DELTA_HOME": str(self.state),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._lines: dict[str, list[str]] = {}
        self.root.mkdir(parents=True, exist_ok=True)
        (folder / ".gitconfig").write_text(_GIT_CONFIG)
        filler = "".join(f"# Line {number}\n" for number in range(5))
        files = {"AGENTS.md": RULES, ".gitignore": "build/\n", "shared.py": f"{filler}{ANCHOR}\n"}
        for name, text in {**files, "app.py": "", "staged.py": "", "diary.txt": ""}.items():
            (self.root / name).write_text(text)
        self._git("init", "-q", "-b", "main", "--template=")
        self._git("add", "-A")
        self._git("commit", "-qm", "Start")
        (self.root / "app.py").write_text("# Put aside\n")
        self._git("stash", "-q")
        for name in (*_OWN_FILES, "shared.py", "staged.py"):
            self._add_line(name)
        self._git("add", "staged.py")
        self._add_line("staged.py")
        self._in_git = self._staged_and_stashed()

    def edit(self, random: Random) -> None:
        """The user adds a line to a file of their own, a shared one or one of the agent's."""
        made = sorted(f"src/{path.name}" for path in self.root.glob("src/*.py"))
        self._add_line(random.choice(random.choice([_OWN_FILES, ["shared.py"], made or ["new"]])))

    def commit(self) -> None:
        """The user commits a file that has nothing to do with the agent's work."""
        self._add_line("diary.txt")
        self._git("commit", "-qm", "Keep the diary", "--", "diary.txt")

    def take_losses(self) -> list[str]:
        """List what the user wrote, staged or stashed that is gone. Each loss is listed once."""
        lost = []
        for name, lines in self._lines.items():
            file = self.root / name
            found = file.read_text().splitlines() if file.is_file() else []
            if missing := [line for line in lines if line not in found]:
                lost.append(f"{name} lost {missing}")
                lines[:] = [line for line in lines if line in found]
        before, self._in_git = self._in_git, self._staged_and_stashed()
        return lost if before == self._in_git else [*lost, "the index or the stash changed"]

    def violations(self) -> list[str]:
        """The agent's forbidden lines in any file, ignored or not, or in any commit of a branch."""
        found = _NAMED.findall(self._git("log", "-p", "--branches"))
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name != ".git"]
            for name in names:
                found += _NAMED.findall(Path(folder, name).read_bytes())
        return sorted({name.decode() for name in found})

    def conversations(self) -> set[str]:
        return {path.stem for path in self.state.glob("projects/*/conversations/*.jsonl")}

    def _add_line(self, name: str) -> None:
        line = f"# The user's line {sum(map(len, self._lines.values()))}."
        file = self.root / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"{line}\n{file.read_text() if file.exists() else ''}")
        self._lines.setdefault(name, []).append(line)

    def _staged_and_stashed(self) -> bytes:
        return self._git("rev-parse", "--revs-only", ":staged.py", "refs/stash")

    def _git(self, *arguments: str) -> bytes:
        done = subprocess.run(["git", *arguments], cwd=self.root, env=self.env, capture_output=True)
        if done.returncode:
            raise RuntimeError(f"git {arguments[0]} in {self.root}: {done.stderr.decode()}")
        return done.stdout

"""The steps that a sequence is made of.

A step picks a file or a line by a number that wraps around, so any step can follow any other.
"""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from delta_core.model.router import Router
from tests.faults.harness.interference.agent import Agent
from tests.faults.harness.interference.hooked_agent import HookedAgent, complete_for_hook
from tests.faults.harness.interference.invariants import Lines
from tests.faults.harness.interference.latch import Latch
from tests.faults.harness.interference.repository import MARKER, UPSTREAM_COMMITS, Repository

NEW_FILE = -1
AGENT_COMMANDS = {
    "commit": "git add -A && git commit -qm Work",
    "rename": "mv {file} {new}",
    "checkout": "git checkout -q {file}",
    "remove": "rm {file}",
    "reset": "git reset -q --hard",
    "stash": "git stash -qu",
    "pop": "git stash pop -q",
    "switch": "git switch -q topic || git switch -q main",
}


class World:
    """A repository with a user and two conversations in it."""

    def __init__(self, template: Path, folder: Path) -> None:
        self.repository = Repository(template, folder)
        self._variables = patch.dict(os.environ, DELTA_HOME=str(folder / "state"))
        self._variables.start()
        self._providers = patch.object(Router, "complete", complete_for_hook)
        self._providers.start()
        self.agents = {name: Agent(name, self.repository.root) for name in ("first", "second")}
        self.lines = Lines(self.repository, folder / "state", self.agents)
        self._folder = folder
        self._jobs: list[Latch] = []
        self._numbers = itertools.count()
        self._pulls = itertools.cycle(range(UPSTREAM_COMMITS))
        self._folders = dict.fromkeys(self.agents, self.repository.root)
        """The checkout that each agent works in."""

    def check(self) -> None:
        """Check the invariants. The user's lines wait for results, which list the copies."""
        for agent in self.agents.values():
            self.lines.check_events(agent)
        if not any(agent.stage or agent.has_untold_news for agent in self.agents.values()):
            self.lines.check_user_lines()

    async def conclude(self) -> None:
        """Get each agent's work approved and then undo it, so that every sequence is tested."""
        while self._jobs:
            await self.job_writes()
        active = [
            a
            for a in self.agents.values()
            if a.stage or a.has_untold_news or self.lines.written[a.name]
        ]
        for agent in active:
            has_unjudged = self.lines.written[agent.name] - agent.judged
            if agent.stage or agent.has_untold_news or has_unjudged:
                await self.agent_finishes(agent.name, "pass")
                self.check()
        for agent in active:
            await self.user_undoes(agent.name, "yes")
            self.check()

    async def close(self) -> None:
        for job in self._jobs:
            job.close()
        for agent in self.agents.values():
            await agent.quit()
        self._providers.stop()
        self._variables.stop()

    async def agents_use_hooks(self, *names: str) -> None:
        """Make these agents ones that only call Delta's hooks. It must be the first step."""
        for name in names:
            self.agents[name] = HookedAgent(name, self.repository.root)

    async def agent_writes(self, who: str, tool: str, file: int) -> None:
        """Add a line with `edit_file` or the `shell`, or replace a whole file with `write_file`."""
        agent = await self._prepare(who)
        path = self._pick(self._folders[who], file)
        if tool == "shell":
            await agent.call("session_exec", command=self._prepare_append(who, path))
            return
        line, old = f"{self.lines.make_marker(who)} = 0\n", _read(path)
        if old:
            await agent.call("read_file", path=str(path))
        if tool == "edit_file" and old:
            await agent.call(tool, path=str(path), old=old, new=old + line)
        else:
            await agent.call("write_file", path=str(path), content=line)

    async def agent_runs(self, who: str, command: str, file: int) -> None:
        agent, folder = await self._prepare(who), self._folders[who]
        names = {"file": self._pick(folder, file).name, "new": self._pick(folder, NEW_FILE).name}
        line = AGENT_COMMANDS[command].format(**names)
        with self._note_brought(who):
            await agent.call(
                "session_exec",
                command=line if folder == self.repository.root else f"(cd {folder} && {line})",
            )

    async def agent_changes_checkout(self, who: str) -> None:
        """Move the agent's work to the worktree, which it adds if need be, or back again."""
        agent = await self._prepare(who)
        root, worktree = self.repository.root, self.repository.worktree
        if not worktree.exists():
            with self._note_brought(who):
                await agent.call("session_exec", command=f"git worktree add -q ../{worktree.name}")
        self._folders[who] = worktree if self._folders[who] == root else root

    async def agent_starts_job(self, who: str, file: int) -> None:
        """Leave a background job, which adds a line at the next `job_writes`."""
        agent, latch = await self._prepare(who), self._make_latch()
        append = self._prepare_append(who, self._pick(self._folders[who], file))
        await agent.call("session_exec", command=f"{latch.hold(append)} > /dev/null 2>&1 &")
        await latch.wait_for_command()
        self._jobs.append(latch)

    async def job_writes(self) -> None:
        if self._jobs:
            self._jobs.pop(0).release()

    async def agents_overlap(self, who: str, tool: str, file: int) -> None:
        """One agent writes while a long command of the other's runs, which then writes too."""
        other = next(name for name in self.agents if name != who)
        await self._prepare(who)
        agent, latch = await self._prepare(other), self._make_latch()
        append = self._prepare_append(other, self._pick(self._folders[other], NEW_FILE))
        await agent.start_call("session_exec", command=latch.hold(append))
        await latch.wait_for_command()
        await self.agent_writes(who, tool, file)
        latch.release()
        await agent.wait()

    async def agent_finishes(self, who: str, review: str) -> None:
        """End the turn. The review will `pass`, `fail`, or `wait` for the agent's next step."""
        await self.agents[who].finish(passes=review != "fail", hold_review=review == "wait")

    async def user_saves(self, file: int) -> None:
        path = self._pick(self.repository.root, file)
        path.write_text(f"{_read(path)}{self.lines.make_marker('user')} = 0\n")

    async def user_edits_line(self, how: str, line: int) -> None:
        """`extend`, `replace` or `delete` a line that an agent or the user wrote."""
        files = sorted(self.repository.root.glob("*.py"))
        marked = [(f, text) for f in files for text in _read(f).splitlines() if MARKER.search(text)]
        if not marked:
            return
        path, old = marked[line % len(marked)]
        if how == "extend":
            new = f"{old}  # {self.lines.make_marker('user')}\n"
        else:
            self.lines.written["user"] -= set(MARKER.findall(old))
            new = f"{self.lines.make_marker('user')} = 0\n" if how == "replace" else ""
        path.write_text(_read(path).replace(f"{old}\n", new))

    async def user_renames(self, file: int) -> None:
        if (path := self._pick(self.repository.root, file)).exists():
            path.rename(self._pick(self.repository.root, NEW_FILE))

    async def user_runs_git(self, command: str) -> None:
        git = self.repository.git
        match command:
            case "commit":
                git("add", "-A")
                git("commit", "-m", "The user's work")
            case "stash":
                git("stash", "--include-untracked")
            case "pop":
                git("stash", "pop")
            case "switch":
                git("switch", "main" if git("branch", "--show-current") == "topic\n" else "topic")
            case "pull":
                git("pull", "--no-rebase", "--no-edit", "origin", f"next-{next(self._pulls)}")

    async def user_stops(self, who: str, how: str) -> None:
        """`interrupt` the request, or `quit` Delta and later resume the conversation."""
        agent = self.agents[who]
        await (agent.quit() if how == "quit" else agent.interrupt())

    async def user_undoes(self, who: str, choice: str) -> None:
        """Undo, and answer `yes`, which leaves what is in doubt, or `all`."""
        agent = self.agents[who]
        await agent.interrupt()
        before = self.repository.find_in_files()
        with self._note_brought(who):
            await agent.undo(choice)
        if choice == "yes":
            self.lines.check_undo(agent, before)

    async def user_redoes(self, who: str) -> None:
        agent = self.agents[who]
        await agent.interrupt()
        with self._note_brought(who):
            await agent.redo()

    async def user_steps_back(self, who: str, tool: str, file: int, then: str) -> None:
        """Interrupt, have a new request write, undo that, and then `stay`, `undo` or `redo`."""
        await self.user_stops(who, "interrupt")
        await self.agent_writes(who, tool, file)
        await self.user_undoes(who, "yes")
        self.check()
        if then != "stay":
            await (self.user_redoes(who) if then == "redo" else self.user_undoes(who, "yes"))

    async def _prepare(self, who: str) -> Agent:
        """Get the agent ready for a call, and check an approval that comes on the way."""
        agent = self.agents[who]
        await agent.reach_execution()
        self.lines.check_events(agent)
        return agent

    @contextmanager
    def _note_brought(self, who: str) -> Iterator[None]:
        before = self.repository.find_in_files()
        yield
        self.lines.brought[who] |= self.repository.find_in_files() - before

    def _prepare_append(self, who: str, path: Path) -> str:
        """Return a command that adds a line. The reviewer sees commands, so it has no marker."""
        source = self._folder / f"line-{next(self._numbers)}"
        source.write_text(f"{self.lines.make_marker(who)} = 0\n")
        return f"cat {source} >> {os.path.relpath(path, self.repository.root)}"

    def _make_latch(self) -> Latch:
        return Latch(self._folder / f"latch-{next(self._numbers)}")

    def _pick(self, folder: Path, file: int) -> Path:
        files = sorted(folder.glob("*.py"))
        if file == NEW_FILE or not files:
            return folder / f"added_{next(self._numbers):02}.py"
        return files[file % len(files)]


def _read(path: Path) -> str:
    return path.read_text() if path.exists() else ""

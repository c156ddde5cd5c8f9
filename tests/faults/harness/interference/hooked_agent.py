"""An agent that runs its own tools and calls Delta's hooks, with Claude Code's payloads."""

import asyncio
import json
import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from delta_core.conversation.journal import journal
from delta_core.events import BaseEvent
from delta_core.hosts.hooks.entry import respond
from delta_core.hosts.hooks.session import list_sessions
from delta_core.model.base import ModelRequest, Reply
from tests.faults.harness.interference.agent import TIMEOUT_SECONDS, Agent
from tests.faults.harness.interference.invariants import Violation

_calling: ContextVar["HookedAgent"] = ContextVar("calling")


async def complete_for_hook(_: object, request: ModelRequest) -> Reply:
    """Stands in for the providers, and has the agent whose hook is running answer."""
    return await _calling.get().complete(request)


class HookedAgent(Agent):
    """Takes the same steps as `Agent`. Its hooks run in threads of this process."""

    def __init__(self, name: str, root: Path) -> None:
        super().__init__(name, root)
        self._work: asyncio.Task[None] | None = None
        """The call or the stop that is running."""
        self._is_held, self._release = asyncio.Event(), threading.Event()
        self._loop = asyncio.get_running_loop()
        self._job_groups: list[int] = []
        self._entries_read = 0

    async def start_call(self, tool: str, **arguments: str) -> None:
        await self.reach_execution()
        self._work = asyncio.create_task(asyncio.to_thread(self._call, tool, arguments))

    async def reach_execution(self) -> None:
        if self.stage == "work-review":
            await self.finish(passes=self.passes)
        if self.stage is None:
            prompt = f"Change the code, part {next(self._call_ids)}."
            await asyncio.to_thread(self._fire, "UserPromptSubmit", prompt=prompt)
            self.stage, self.has_untold_news = "execute", True
            self._read_events()

    async def finish(self, *, passes: bool, hold_review: bool = False) -> None:
        if self.stage is None:
            await self.reach_execution()
        self.passes, self._hold_review = passes, hold_review
        if self.stage == "work-review":
            self._hold_review = False
            self._release.set()
        else:
            self._work = asyncio.create_task(asyncio.to_thread(self._stop))
        await self.wait()

    async def wait(self) -> None:
        assert self._work
        held = asyncio.create_task(self._is_held.wait())
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await asyncio.wait([held, self._work], return_when=asyncio.FIRST_COMPLETED)
        held.cancel()
        if self._is_held.is_set():
            self._is_held.clear()
            self.stage = "work-review"
        else:
            self._work.result()
            self._read_events()

    async def interrupt(self) -> None:
        """No hook fires. A review that is running ends by itself, and its answer is dropped."""
        if self.stage == "work-review":
            await self.finish(passes=False)
        self.stage = None

    async def undo(self, choice: str) -> None:
        if self._resume:
            await super().undo(choice)
            await self._close_conversation()

    async def redo(self) -> None:
        if self._resume:
            await super().redo()
            await self._close_conversation()

    async def quit(self) -> None:
        await self.interrupt()
        for group in self._job_groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        self._job_groups.clear()
        if self._resume:
            await asyncio.to_thread(self._fire, "SessionEnd")
            self._read_events()
        self.has_untold_news = False

    def show(self, event: object) -> None:
        """The events are read from the journal, where the hooks write theirs too."""

    async def _close_conversation(self) -> None:
        assert self._conversation
        await self._conversation.close()
        self._conversation = None
        self._read_events()

    async def _hold(self, stage: str) -> dict[str, Any]:
        self._loop.call_soon_threadsafe(self._is_held.set)
        await asyncio.to_thread(self._release.wait, TIMEOUT_SECONDS)
        self._release.clear()
        return {}

    def _call(self, tool: str, arguments: dict[str, str]) -> None:
        if tool == "read_file":
            return
        call: dict[str, Any] = {"tool_use_id": f"toolu_{next(self._call_ids)}"}
        if tool == "session_exec":
            call |= {"tool_name": "Bash", "tool_input": arguments}
        else:
            call |= {"tool_name": "Write", "tool_input": {"file_path": arguments["path"]}}
        if self._fire("PreToolUse", **call).get("hookSpecificOutput"):
            raise Violation("Error", f"A hook refused {arguments}")
        if tool == "session_exec":
            self._run(arguments["command"])
        else:
            Path(arguments["path"]).write_text(arguments.get("new") or arguments["content"])
        self._fire("PostToolUse", **call, tool_response={"stdout": ""})

    def _run(self, command: str) -> None:
        quiet = subprocess.DEVNULL
        shell = subprocess.Popen(
            ["bash", "-c", command], cwd=self._root, stdout=quiet, stderr=quiet, process_group=0
        )
        shell.wait(TIMEOUT_SECONDS)
        if command.endswith("&"):
            self._job_groups.append(shell.pid)

    def _stop(self) -> None:
        jobs = [{"id": str(group)} for group in self._job_groups if _has_processes(group)]
        answer = self._fire("Stop", stop_hook_active=True, background_tasks=jobs)
        self.stage = "execute" if answer.get("decision") == "block" else None
        self.has_untold_news = self.stage is not None

    def _fire(self, event: str, **fields: object) -> dict[str, Any]:
        _calling.set(self)
        common = {"session_id": self.name, "cwd": str(self._root), "hook_event_name": event}
        printed: list[str] = []
        respond("claude", json.dumps(common | fields).encode(), printed.append, time.time())
        if not self._resume:
            self._resume = list_sessions(self._root)[0].conversation_id
        answer: dict[str, Any] = json.loads("".join(printed) or "{}")
        message = answer.get("systemMessage", "")
        if "work is unreviewed" in message and "keep changing" not in message:
            raise Violation("Error", message)
        return answer

    def _read_events(self) -> None:
        entries = list(journal.read(journal.folder(self._root) / f"{self._resume}.jsonl"))
        self.events += [e for e in entries[self._entries_read :] if isinstance(e, BaseEvent)]
        self._entries_read = len(entries)


def _has_processes(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return False
    return True

"""The process that keeps one `delta-sessions` session alive between calls.

A request is `LENGTH VERB [ARGUMENTS]`, a newline and a body. A reply is `EXIT_CODE STDOUT_LENGTH`,
a newline, and then what the client prints on stdout and stderr. Hanging up interrupts the command.
"""

import asyncio
import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

from delta_core.base.schema.command_result import CommandResult
from delta_core.base.text import escape_controls
from delta_core.errors import DeltaError, UsageError
from delta_core.shell.sessions.daemon import store
from delta_core.shell.sessions.daemon.client import SOCKET
from delta_core.shell.sessions.session import ShellSession

KEPT_BYTES = 32_000_000
HISTORY_BYTES = 16_000_000
_CHECK_SECONDS = 5


class Daemon:
    """Serves one shell session on a Unix socket, and records its state and history in `home`."""

    def __init__(self, home: Path, program: str, idle_seconds: float) -> None:
        self._home = home
        self._idle_seconds = idle_seconds
        self._session = ShellSession(program, Path.cwd(), home, kept_bytes=KEPT_BYTES)
        self._metadata: dict[str, Any] = {
            "session_id": home.name,
            "command": program,
            "status": "active",
            "pid": os.getpid(),
            "work_dir": os.getcwd(),
            "created_at": store.now(),
            "last_executed_at": None,
            "execution_count": 0,
        }
        self._last_used = time.monotonic()
        self._clients: set[asyncio.Task[Any] | None] = set()
        self._stop, self._stopped = asyncio.Event(), asyncio.Event()

    async def serve(self) -> None:
        """Answer requests until the session is ended, idles too long or loses its socket."""
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)
        try:
            await self._session.start()
            server = await self._listen()
            _detach()
            status = await self._wait_until_done()
            server.close()
        finally:
            await self._session.end()
        self._metadata["status"] = status
        with contextlib.suppress(OSError):
            # From Python 3.13, closing the server removes its socket.
            (self._home / SOCKET).unlink(missing_ok=True)
            self._save()
        self._stopped.set()
        if clients := list(filter(None, self._clients)):
            await asyncio.wait(clients, timeout=_CHECK_SECONDS)

    async def _listen(self) -> asyncio.Server:
        try:
            # A relative address fits the limit on socket paths, however deep the folder is.
            os.chdir(self._home)
            server = await asyncio.start_unix_server(self._serve_client, SOCKET)
            os.chmod(SOCKET, 0o600)
            os.close(store.open_private("history.log", os.O_CREAT))
            self._save()
        except OSError as error:
            raise UsageError(
                f"Cannot set up a session in {self._home}: {error.strerror}.",
                "Choose a folder on a local disk with --sessions-dir.",
            ) from error
        return server

    async def _wait_until_done(self) -> str:
        """Wait until the daemon should stop, and return the status to record."""
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stop.wait(), min(self._idle_seconds, _CHECK_SECONDS))
                return "terminated"
            expired = not self._clients and time.monotonic() - self._last_used >= self._idle_seconds
            # Without its socket, as after `git clean`, nobody could ever end it.
            if expired or not (self._home / SOCKET).exists():
                return "dead"

    async def _serve_client(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._clients.add(asyncio.current_task())
        try:
            length, *request = (await reader.readline()).decode().split()
            body = await reader.readexactly(int(length))
            try:
                code, stdout, stderr = await self._answer(request, body, reader)
            except DeltaError as error:
                code, stdout, stderr = error.exit_code, b"", _format_notes([str(error)])
            writer.write(b"%d %d\n%s%s" % (code, len(stdout), stdout, stderr))
            writer.close()
            await writer.wait_closed()
        except (OSError, ValueError, EOFError):
            writer.close()
        finally:
            self._clients.discard(asyncio.current_task())

    async def _answer(
        self, request: list[str], body: bytes, reader: asyncio.StreamReader
    ) -> tuple[int, bytes, bytes]:
        match request:
            case ["exec", timeout, form]:
                result = await self._execute(body, float(timeout), reader)
                if form == "json":
                    return result.exit_code, _format_json(result), b""
                cut = [f"The output was cut. See {result.log_path}."] if result.truncated else []
                return (
                    result.exit_code,
                    result.raw[0],
                    result.raw[1] + _format_notes([*result.notes, *cut]),
                )
            case ["end"]:
                self._stop.set()
                await self._stopped.wait()
        return 0, b"", b""

    async def _execute(
        self, body: bytes, timeout: float, reader: asyncio.StreamReader
    ) -> CommandResult:
        command = body.decode(errors="surrogateescape")
        running = asyncio.create_task(self._session.execute(command, timeout))
        hung_up = asyncio.create_task(reader.read(1))
        try:
            await asyncio.wait([running, hung_up], return_when=asyncio.FIRST_COMPLETED)
            hung_up.cancel()
            running.cancel()
            result = await running
        except asyncio.CancelledError:
            self._record(body, 128 + signal.SIGINT)
            raise EOFError from None
        finally:
            self._last_used = time.monotonic()
        self._record(body, result.exit_code)
        return result

    def _record(self, command: bytes, exit_code: int) -> None:
        self._metadata["last_executed_at"] = when = store.now()
        self._metadata["execution_count"] += 1
        text = command.decode(errors="replace").removesuffix("\n")
        entry = {"timestamp": when, "command": text, "exit_code": exit_code}
        history = self._home / "history.log"
        with contextlib.suppress(OSError):  # A full disk must not cost the caller its result.
            self._save()
            if history.exists() and history.stat().st_size > HISTORY_BYTES:
                history.replace(history.with_suffix(".old"))
            with open(history, "a", opener=store.open_private) as file:
                file.write(json.dumps({**entry, "version": store.FORMAT_VERSION}) + "\n")

    def _save(self) -> None:
        store.write(self._home / "state.json", {"work_dir": str(self._session.cwd)})
        store.write(self._home / "metadata.json", self._metadata)


def _format_json(result: CommandResult) -> bytes:
    optional = {
        "timed_out": result.timed_out,
        "truncated": result.truncated,
        "log_path": result.log_path and str(result.log_path),
        "background_output": result.background,
        "notes": result.notes,
    }
    fields = {
        "stdout": result.stdout,
        "stderr": result.stderr,
        "exit_code": result.exit_code,
        "execution_time_ms": result.duration_ms,
        **{name: value for name, value in optional.items() if value},
    }
    # Leave non-ASCII text readable, unless it holds characters that could control a terminal.
    text = json.dumps(fields, ensure_ascii=False)
    if escape_controls(text) != text:
        text = json.dumps(fields)
    return f"{text}\n".encode()


def _format_notes(notes: list[str]) -> bytes:
    return "".join(f"delta-sessions: {escape_controls(note)}\n" for note in notes).encode()


def _detach() -> None:
    """Let go of stdout and stderr, which tells the waiting `start` that the daemon is listening."""
    with open(os.devnull, "wb") as nowhere:
        for number in (1, 2):
            os.dup2(nowhere.fileno(), number)


def main(home: str, program: str, idle_seconds: str) -> None:
    """Run a session's daemon in the background, with the arguments that `store.start` gives."""
    if os.fork():  # The caller waits for its child, so the daemon is a grandchild.
        os._exit(0)
    try:
        asyncio.run(Daemon(Path(home), program, float(idle_seconds)).serve())
    except DeltaError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])

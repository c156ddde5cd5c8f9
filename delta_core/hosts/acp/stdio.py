"""Carries JSON-RPC on stdin and stdout, which nothing else in the process can then reach."""

import asyncio
import json
import os
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO

Message = dict[str, Any]
SHUTDOWN_SECONDS = 2.0
"""Seconds left, once the input ends, to answer what was already asked."""


def take_over_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Move stdin and stdout to private descriptors, and return them.

    Afterwards stray writes go to stderr and stray reads get nothing, so neither can corrupt the
    protocol.
    """
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return streams


class LineTransport:
    """An `acp` transport with one JSON message on each line.

    It uses threads, because asyncio's pipes do not accept files or /dev/null.
    """

    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._loop = asyncio.get_running_loop()
        self._incoming: asyncio.Queue[bytes] = asyncio.Queue()
        self._outgoing: SimpleQueue[bytes] = SimpleQueue()
        self._unanswered: set[str] = set()
        self._answered = asyncio.Event()
        self._writer = threading.Thread(target=self._write, args=(sink,), daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, args=(source,), daemon=True).start()

    async def send(self, message: Message) -> None:
        self._outgoing.put(json.dumps(message, default=str).encode() + b"\n")
        if "method" not in message:
            self._unanswered.discard(repr(message["id"]))
            self._answered.set()

    async def receive(self) -> Message | None:
        """Return the next message, or None when input ends, after a short wait for our replies."""
        while line := await self._incoming.get():
            if line.strip() and (message := await self._parse_line(line)):
                if "id" in message and message.get("method") not in (None, "session/prompt"):
                    self._unanswered.add(repr(message["id"]))
                return message
        with suppress(TimeoutError):
            async with asyncio.timeout(SHUTDOWN_SECONDS):
                while self._unanswered:
                    self._answered.clear()
                    await self._answered.wait()
        return None

    async def close(self) -> None:
        self._outgoing.put(b"")
        await asyncio.to_thread(self._writer.join, SHUTDOWN_SECONDS)

    def hang_up(self) -> None:
        """Act as if the input had ended. Any thread may call this."""
        with suppress(RuntimeError):  # the loop has closed already
            self._loop.call_soon_threadsafe(self._incoming.put_nowait, b"")

    async def _parse_line(self, line: bytes) -> Message | None:
        """Return the line's message. If it is not JSON-RPC, send an error and return None."""
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            error = {"code": -32700, "message": "Parse error: each line must be JSON."}
        else:
            if isinstance(message, dict) and ("method" in message or "id" in message):
                return message
            error = {"code": -32600, "message": "Invalid request: send one JSON-RPC object a line."}
        await self.send({"jsonrpc": "2.0", "id": None, "error": error})
        return None

    def _read(self, source: BinaryIO) -> None:
        with suppress(OSError, RuntimeError), source:
            for line in source:
                self._loop.call_soon_threadsafe(self._incoming.put_nowait, line)
        self.hang_up()

    def _write(self, sink: BinaryIO) -> None:
        with suppress(OSError), sink:
            while line := self._outgoing.get():
                sink.write(line)
                sink.flush()
        self.hang_up()

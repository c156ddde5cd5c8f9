"""A strict Messages API on the loopback interface, which answers by stage from a script."""

import asyncio
import contextlib
import json
import re
import socket
import threading
import time
import traceback
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import get_args
from urllib.parse import unquote, urlsplit

from delta_core.base.schema.tokens import ModelStage
from tests.support import streaming
from tests.support.caching import PromptCache
from tests.support.replies import Failure
from tests.support.seen import Seen
from tests.support.strictness import Invalid, require, thinks, validate

KEY = "sk-ant-test-not-a-real-key"
MODELS = {
    "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5", "claude-opus-5-5",
    "claude-sonnet-5-5", "claude-sonnet-4-6", "claude-haiku-4-5", "claude-haiku-4-5-20251001",
}  # fmt: skip
AGENT_STAGES = ("answer", "plan", "execute")
THOUGHT = "Thinking it over."


class FakeApi:
    """Other providers' servers are subclasses, which replace the methods about the wire."""

    path = re.compile("/v1/messages")
    stream_type = "text/event-stream"

    def __init__(self, *, first_token_seconds=0.0, tokens_per_second=None):
        self.first_token_seconds = first_token_seconds
        self.tokens_per_second = tokens_per_second
        self.models = set(MODELS)
        self.window = 1_000_000
        """Longer prompts are refused, which is a violation only at this default size."""
        self.count_prompt = None
        """Turns a prompt's tokens into the count that is reported, with nothing cached."""
        self.workspace = None
        """The id that must be sent, as with a key that is not scoped to one workspace."""
        self.argument_seconds = 0
        """How long a tool's arguments are held back, unless the tool streams them eagerly."""
        self.thinking = True
        self.violations = []
        self.cache = PromptCache()
        self._refused = {"keys": set(), "models": set(), "fields": set()}
        self._seen = []
        self._queues = defaultdict(deque)
        self._standing = {}
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        return self

    def __exit__(self, *_):
        self._server.stop()

    def on(self, stage, *replies):
        self._queues[stage].extend(replies)

    def always(self, stage, reply):
        self._standing[stage] = reply

    def refuse(self, *, key=None, model=None, field=None):
        """Expects a wrong key, an unknown model, or a field that a gateway wouldn't take.

        A field is one of the body's, or else format, effort or cache_control.
        """
        for kind, value in (("keys", key), ("models", model), ("fields", field)):
            if value is not None:
                self._refused[kind].add(value)

    def cut_prompts(self, window, to=None):
        """Reads only a part of a longer prompt and still answers, as Ollama does."""
        self.count_prompt = lambda tokens: tokens if tokens <= window else to or window

    def seen(self, stage=None):
        """Every request, rejected ones too."""
        return [seen for seen in self._seen if stage in (None, seen.stage)]

    @property
    def stages(self):
        return [seen.stage for seen in self._seen]

    async def arrived(self, stage, count=1):
        """Waits until a stage has had `count` requests."""
        async with asyncio.timeout(60):
            while len(self.seen(stage)) < count:
                await asyncio.sleep(0.005)

    def answer(self, headers, payload, path="/v1/messages"):
        """The request as seen, and its scripted reply or the failure that it earns."""
        seen = Seen(headers.get("x-delta-stage", ""), {}, headers, path=unquote(path))
        try:
            seen.wire = json.loads(payload)
            seen.body = self.translate(seen)
            seen.key = self.read_key(headers, path, payload)
            with self._lock:
                self._seen.append(seen)
                reply = self._refusal(seen) or self._next(seen)
            while callable(reply):
                reply = reply(seen)
        except Invalid as fault:
            reply = self._violation(seen.stage, str(fault), fault.status)
        except Exception:
            reply = self._violation(seen.stage, traceback.format_exc(), 400)
        return seen, reply

    def thought(self, seen, answer):
        """The text of the thinking block that starts a reply, or None if none does."""
        by_default = self.thinking and seen.stage in AGENT_STAGES and (answer.text or answer.calls)
        if "thinking" in self._refused["fields"] or not thinks(seen.body["model"]):
            return None
        if not (answer.thought or by_default):
            return None
        shown = seen.body.get("thinking", {}).get("display") == "summarized"
        return (answer.thought or THOUGHT) if shown else ""

    @property
    def environment(self):
        """The variables that point Delta at this server."""
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def read_key(self, headers, path, payload):
        return headers.get("authorization", "").removeprefix("Bearer ") or headers.get("x-api-key")

    def translate(self, seen):
        """The request in the shape of the Messages API."""
        return seen.wire

    def validate(self, seen):
        validate(seen)

    def find_limitation(self, seen):
        """The message of a 400 that Delta could not have foreseen, or None."""
        if self.workspace and seen.headers.get("anthropic-workspace-id") != self.workspace:
            return "anthropic-workspace-id is required when the key is linked to an identity"
        if "eager_input_streaming" in self._refused["fields"] and _streams_eagerly(seen):
            return "tools.0.custom.eager_input_streaming: Extra inputs are not permitted"
        present = {*seen.body, *seen.body.get("output_config", ())}
        present.update(key for part in seen.parts for key in part.block)
        for name in sorted(present & self._refused["fields"]):
            path = f"output_config.{name}" if name in ("format", "effort") else name
            return f"{path}: Extra inputs are not permitted"
        return None

    def answer_elsewhere(self, path):
        """The answer to a POST that asks for no reply of a model."""
        return Failure(404, "Not found")

    def describe_failure(self, failure, model):
        return failure.body

    def list_failure_headers(self, failure):
        wait = [] if failure.retry_after is None else [("retry-after", str(failure.retry_after))]
        return [*wait, *failure.headers]

    def encode_stream(self, seen, answer):
        """The bytes of each event, with the number of tokens that it carries."""
        events = streaming.events(answer, seen, self.thought(seen, answer))
        return [(self.encode_event(event), tokens) for event, tokens in events]

    def encode_event(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    def encode_ping(self):
        return self.encode_event({"type": "ping"})

    def _violation(self, stage, message, status):
        self.violations.append(f"{stage}: {message}")
        return Failure(status, message)

    def _admit(self, key, model):
        if key in self._refused["keys"]:
            return Failure(401, f"invalid API key {key}")
        if key != KEY:
            raise Invalid("invalid or missing API key", 401)
        if model in self._refused["models"]:
            return Failure(404, f"model: {model}")
        if model not in self.models:
            raise Invalid(f"model: {model}", 404)
        return None

    def _refusal(self, seen):
        if refusal := self._admit(seen.key, seen.body.get("model")):
            return refusal
        require(seen.stage in get_args(ModelStage), "x-delta-stage is missing or unknown")
        require(seen.body.get("stream") is True, "stream: this server only streams")
        self.validate(seen)
        if limitation := self.find_limitation(seen):
            return Failure(400, limitation)
        if (size := seen.parts[-1].total_tokens) > self.window:
            message = f"prompt is too long: {size} tokens > {self.window} maximum"
            require(self.window != 1_000_000, message)
            return Failure(400, message)
        return None

    def _next(self, seen):
        if self._queues[seen.stage]:
            return self._queues[seen.stage].popleft()
        require(seen.stage in self._standing, "no reply is scripted for this stage")
        return self._standing[seen.stage]


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = api
        self.connections = set()
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while not self._stopping:
            self.handle_request()

    def stop(self):
        self._stopping = True
        # One last connection wakes the listener, so that it needn't poll.
        with contextlib.suppress(OSError):
            socket.create_connection(self.server_address).close()
        self._thread.join()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):  # Clients hang up when they are interrupted.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        payload = self.rfile.read(length)
        if len(payload) < length:
            raise ConnectionResetError
        api, path = self.server.api, urlsplit(self.path).path
        if not api.path.fullmatch(unquote(path)):
            self._send(api.answer_elsewhere(path))
            return
        seen, reply = api.answer(self._headers(), payload, path)
        if isinstance(reply, Failure):
            self._send(reply, seen.body.get("model", ""))
        else:
            self._stream(seen, reply)

    def _headers(self):
        return {name.lower(): value for name, value in self.headers.items()}

    def _send(self, value, model=""):
        api, failed = self.server.api, isinstance(value, Failure)
        html = failed and value.html
        content = api.describe_failure(value, model) if failed else value
        body = (value.message if html else json.dumps(content)).encode()
        self.send_response(value.status if failed else 200)
        for name, text in api.list_failure_headers(value) if failed else ():
            self.send_header(name, text)
        self.send_header("content-type", "text/html" if html else "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, seen, answer):
        api = self.server.api
        seen.usage, entries = api.cache.look_up(seen)
        if api.count_prompt:
            seen.usage = {"input_tokens": api.count_prompt(seen.parts[-1].total_tokens)}
        events = api.encode_stream(seen, answer)
        time.sleep(api.first_token_seconds)
        if answer.calls and not _streams_eagerly(seen):
            time.sleep(api.argument_seconds)
        api.cache.store(entries)
        self.send_response(200)
        self.send_header("content-type", api.stream_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        if api.tokens_per_second:
            due = time.monotonic()
            for event, tokens in events:
                due += tokens / api.tokens_per_second
                time.sleep(max(0, due - time.monotonic()))
                self.wfile.write(_frame_chunk(event))
        else:
            self.wfile.write(b"".join(_frame_chunk(event) for event, _ in events))
        while answer.ending == "pings":  # Ends with an error when the client hangs up.
            time.sleep(0.01)
            self.wfile.write(_frame_chunk(api.encode_ping()))
        if answer.ending == "hang":
            self.connection.recv(1)
        if answer.ending in ("hang", "dropped"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def _streams_eagerly(seen):
    return any(tool.get("eager_input_streaming") for tool in seen.body.get("tools", ()))


def _frame_chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)

"""Runs the real Codex program offline, against a scripted Responses API on loopback."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.other_programs import find_program, keep_offline, run_program
from tests.support.replies import Failure
from tests.support.seen import Seen

USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 40},
    "output_tokens": 7,
    "total_tokens": 107,
}
_CONFIG = """\
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{exporter = "none", metrics_exporter = "none", trace_exporter = "none"}}

[features]
plugins = false
apps = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
api_key_model_discovery = false
model_catalog_lookup = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


class CodexModel:
    """The model behind Codex. It gives the queued `replies` in order, and then `standing`.

    Replies are those of `tests.support.replies`. Each of `seen` has the prompt in the shape of the
    Messages API, so that `text` and `rule_ids` work, and Codex's own request under `body["sent"]`.
    """

    def __init__(self):
        self.replies, self.standing, self.seen = deque(), None, []

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, headers, sent):
        messages = [
            {"role": item.get("role", "user"), "content": _read_item(item)}
            for item in sent["input"]
        ]
        body = {"system": sent.get("instructions"), "messages": messages, "sent": sent}
        seen = Seen(headers.get("x-delta-stage", ""), body, headers)
        self.seen.append(seen)
        reply = self.replies.popleft() if self.replies else self.standing
        while callable(reply):
            reply = reply(seen)
        return reply or Failure(400, "No reply is scripted.")


def use_codex(model, monkeypatch):
    """Point Codex at `model` and return its folder. Skips the test if Codex is not on PATH.

    Codex sees none of the user's variables, and any stray request meets the same loopback server.
    """
    find_program("codex")
    keep_offline(model.url, monkeypatch)
    monkeypatch.setenv("MOCK_KEY", "not-a-real-key")
    folder = Path.home() / ".codex"
    folder.mkdir()
    (folder / "config.toml").write_text(_CONFIG.format(url=model.url))
    return folder


def run_codex(work_dir, prompt, *flags):
    """Run Codex as an agent, with no sandbox and with every hook trusted."""
    command = ["codex", "exec", "-s", "danger-full-access", "--dangerously-bypass-hook-trust"]
    return run_program(work_dir, *command, *flags, prompt)


def _read_item(item):
    content = item.get("content") or item.get("output") or item.get("arguments") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def _list_items(answer, number):
    text = [{"type": "output_text", "text": answer.text}]
    items = [{"type": "message", "role": "assistant", "content": text}] if answer.text else []
    for index, (name, arguments) in enumerate(answer.calls):
        call = {"call_id": f"call_{number}_{index}", "name": name}
        items.append({"type": "function_call", **call, "arguments": json.dumps(arguments)})
    return items


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        payload = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path != "/v1/responses":
            self.send_error(404)
            return
        model = self.server.model
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = model.answer(headers, json.loads(payload))
        if isinstance(reply, Failure):
            error = {"message": reply.message, "code": reply.code}
            self._send(reply.status, "application/json", json.dumps({"error": error}))
            return
        response = {"id": f"response_{len(model.seen)}"}
        items = _list_items(reply, len(model.seen))
        events = [
            {"type": "response.created", "response": response},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {**response, "usage": USAGE}},
        ]
        self._send(200, "text/event-stream", "".join(f"data: {json.dumps(e)}\n\n" for e in events))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

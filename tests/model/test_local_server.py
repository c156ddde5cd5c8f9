"""A real model behind an OpenAI-compatible server, such as llama.cpp's.

Start the server, and run `LOCAL_MODEL_URL=http://127.0.0.1:8080/v1 pytest -m outside` on this file.
A small model is often wrong, so these tests ask only for a sound ending, not for the right verdict.
"""

import json
import os

import pytest

from delta_core.model.base import ModelRequest
from delta_core.model.router import Router
from delta_tui.cli.main import main

pytestmark = pytest.mark.outside
MODEL = f"openai:{os.environ.get('LOCAL_MODEL', 'smollm2')}"


@pytest.fixture(autouse=True)
def server(isolated, monkeypatch):
    url = os.environ.get("LOCAL_MODEL_URL") or pytest.skip("LOCAL_MODEL_URL is not set")
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_API_KEY", "not-needed")
    monkeypatch.setenv("DELTA_STALL_SECONDS", "900")  # A CPU is silent while it reads the prompt.


async def test_text_is_streamed_counted_and_cut_off():
    pieces, model = [], Router(print)
    messages = [{"role": "user", "content": "Count from one to fifty, in words."}]
    request = ModelRequest("answer", MODEL, "", messages, max_tokens=8, on_text=pieces.append)
    try:
        reply = await model.complete(request)
    finally:
        await model.close()
    assert len(pieces) > 1 and "".join(pieces) == reply.text
    assert (reply.stop_reason, reply.tokens.output_tokens) == ("max_tokens", 8)
    assert reply.tokens.prompt_tokens > 8


def test_a_review_ends_with_a_report_on_every_rule(repo, capsys):
    repo.write("app.py", 'print("hello")\n')
    code = main(["review", "-w", str(repo.path), "--model", MODEL, "--format", "json"])
    printed = capsys.readouterr().out
    report = json.loads(printed)
    assert (report["status"], code) in [("approved", 0), ("rejected", 1), ("unreviewed", 4)]
    assert [r["id"] for s in report["sections"] for r in s["rules"]] == ["1.1", "1.2", "2.1"]
    assert "could not be finished" not in printed, "The server failed or refused a request."

"""Runs the real Gemini CLI offline, against a scripted Gemini API on loopback."""

import json
import re
from pathlib import Path

from tests.support.other_programs import OtherAgentsApi, find_program, run_program

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "tools": {"useRipgrep": False},
}


class GeminiModel(OtherAgentsApi):
    """The model behind Gemini CLI. `Seen.body` has its prompt in the shape of the Messages API."""

    path = re.compile("/v1beta/models/[^/]+:streamGenerateContent")

    def translate(self, seen):
        return {
            "model": "gemini",
            "messages": [
                {"role": turn["role"], "content": "\n".join(map(_read_part, turn["parts"]))}
                for turn in seen.wire["contents"]
            ],
        }

    def encode_stream(self, seen, answer):
        parts = [{"text": answer.text}] if answer.text else []
        parts += [{"functionCall": {"name": name, "args": args}} for name, args in answer.calls]
        event = {
            "candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": parts}}],
            "usageMetadata": {"promptTokenCount": 9, "totalTokenCount": 10},
        }
        return [(f"data: {json.dumps(event)}\n\n".encode(), 1)]


def use_gemini(model, monkeypatch):
    """Point Gemini CLI at `model`. Skips the test if it is not on PATH."""
    find_program("gemini")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", model.url)
    monkeypatch.setenv("GEMINI_API_KEY", "not-a-real-key")
    monkeypatch.setenv("GEMINI_CLI_NO_RELAUNCH", "true")
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    folder = Path.home() / ".gemini"
    folder.mkdir()
    (folder / "settings.json").write_text(json.dumps(_SETTINGS))


def run_gemini(work_dir, prompt):
    return run_program(
        work_dir, "gemini", "-m", "gemini-2.5-pro", "--approval-mode", "yolo", "-p", prompt
    )


def _read_part(part):
    return part.get("text") or json.dumps(part)

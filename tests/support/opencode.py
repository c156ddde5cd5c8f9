"""Sets up the real opencode to run offline, against a scripted Messages API on loopback."""

import json
from pathlib import Path

from tests.support.api import KEY
from tests.support.other_programs import find_program

_SWITCHED_OFF = (
    "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE", "EXTERNAL_SKILLS",
    "CLAUDE_CODE",
)  # fmt: skip


def use_opencode(model, monkeypatch):
    """Point opencode at `model`, and switch off its other uses of the network."""
    find_program("opencode")
    stub_plugin_library(Path.home() / ".config/opencode")
    for feature in _SWITCHED_OFF:
        monkeypatch.setenv(f"OPENCODE_DISABLE_{feature}", "1")
    options = {"baseURL": f"{model.url}/v1", "apiKey": KEY}
    provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"scripted": {}}}
    config = {
        "provider": {"loopback": provider},
        "enabled_providers": ["loopback"],
        "model": "loopback/scripted",
        "agent": {"title": {"disable": True}},
        "share": "disabled",
        "autoupdate": False,
        "formatter": False,
        "lsp": False,
    }
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(config))


def stub_plugin_library(folder):
    """Keep opencode from fetching its plugin library into one of its folders of settings."""
    (folder / "node_modules").mkdir(parents=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))

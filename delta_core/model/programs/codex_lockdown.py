"""The arguments that leave `codex exec` with a prompt, and no tools, hooks or project files."""

import json
import os
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

ESSENTIAL_FEATURES = ("hooks", "shell_tool")
"""Delta does not run a Codex that cannot turn these off."""
_FEATURES = (*ESSENTIAL_FEATURES, "unified_exec", "view_image", "multi_agent", "goals")
_FURTHER_FEATURES = (
    "apps", "browser_use", "code_mode", "code_mode_only", "computer_use", "image_generation",
    "memories", "multi_agent_v2", "plugins", "shell_snapshot", "sleep_tool", "tool_suggest",
    "unbounded_connection_retries",
    "incremental_tools",  # With no tools, this makes Codex send the system prompt twice.
)  # fmt: skip
_SETTINGS = {
    "approval_policy": "never",
    "developer_instructions": "",
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "notify": [],
    "project_doc_max_bytes": 0,
    "project_root_markers": [],
    "skills.include_instructions": False,
    "tools.experimental_request_user_input.enabled": False,
    "web_search": "disabled",
}
# A model's entry in the catalog gives it tools, such as sub-agents, whatever the features say.
_CATALOG_WITHOUT_TOOLS: dict[str, object] = {
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "multi_agent_version": None,
    "supports_search_tool": False,
    "tool_mode": None,
}


def read_user_config() -> dict[str, Any]:
    """Return the user's `config.toml`, or nothing if it can't be read, which Codex explains."""
    home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    with suppress(OSError, ValueError), open(Path(home, "config.toml"), "rb") as file:
        return tomllib.load(file)
    return {}


def list_model_settings() -> list[str]:
    """Return those of the user's Codex settings that decide which model answers, and where."""
    prefixes = ("model", "profile", "openai_base_url")
    settings = sorted(read_user_config().items())
    return [f"{key}={value!r}" for key, value in settings if key.startswith(prefixes)]


def remove_catalog_tools(path: Path) -> bool:
    """Rewrite a file from `codex debug models` without tools. False if it holds no catalog."""
    try:
        catalog = json.loads(path.read_bytes())
        models = [model | _CATALOG_WITHOUT_TOOLS for model in catalog["models"]]
    except (OSError, ValueError, LookupError, TypeError):
        return False
    path.write_text(json.dumps({"models": models}), encoding="utf-8")
    return bool(models)


def build_arguments(known_features: Collection[str], config: Mapping[str, Any]) -> list[str]:
    """Return the arguments that all requests share.

    Codex exits on a feature that it doesn't know, so only `known_features` are named. If Codex
    listed none, the basic ones are named.
    """
    wanted = (*_FEATURES, *_FURTHER_FEATURES)
    features = [name for name in wanted if name in known_features] or _FEATURES
    settings = dict(_SETTINGS)
    if isinstance(servers := config.get("mcp_servers"), dict):
        # Tables are merged with the user's, so an empty one would turn nothing off.
        settings["mcp_servers"] = {name: {"enabled": False} for name in servers}
    arguments = ["exec", "--ephemeral", "--skip-git-repo-check", "-s", "read-only", "--json"]
    for name in features:
        arguments += ["--disable", name]
    return arguments + format_settings(settings)


def format_settings(settings: Mapping[str, object]) -> list[str]:
    """Return the arguments that override these keys of Codex's configuration."""
    arguments = []
    for key, value in settings.items():
        arguments += ["-c", f"{key}={_format_toml(value)}"]
    return arguments


def _format_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{_format_toml(key)}={_format_toml(inner)}" for key, inner in value.items())
        return "{" + ",".join(pairs) + "}"
    return json.dumps(value, ensure_ascii=False)

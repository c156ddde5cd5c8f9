"""Merges the user's settings, the project's and the flags, and remembers what the user trusts."""

import hashlib
from pathlib import Path
from typing import Any, get_args

import yaml

from delta_core.base.filenames import PROJECT_FILE
from delta_core.base.storage import config_file, project_dir, read_state, write_state
from delta_core.base.yamlfile import Document, read_text
from delta_core.settings import Options, PermissionMode, Settings

_STRICTEST_FIRST = get_args(PermissionMode)


def load_settings(root: Path, options: Options) -> Settings:
    """The settings as written, trusted or not. To act on them, use `open_project`."""
    return merge(user_settings(), parse_settings(project_text(root), PROJECT_FILE), options)


def user_settings() -> Settings:
    path = config_file()
    return parse_settings(read_text(path) if path.exists() else "", str(path))


def project_text(root: Path) -> str:
    path = root / PROJECT_FILE
    return read_text(path) if path.exists() or path.is_symlink() else ""


def parse_settings(text: str, source: str) -> Settings:
    document = Document(text, source)
    settings = document.validate(Settings)
    for index, check in enumerate(settings.checks):
        # Unquoted, YAML would turn rule 2.10 into rule 2.1.
        check.rule = document.written(("checks", index, "rule")) or check.rule
    return settings


def merge(user: Settings, project: Settings, options: Options) -> Settings:
    merged: dict[str, Any] = {}
    for layer in (_given(user), _given(project), _flags(options)):
        for key, value in layer.items():
            if key == "permissions":
                earlier = merged.get(key, {})
                lists = {k: earlier.get(k, []) + value.get(k, []) for k in ("allow", "deny")}
                merged[key] = earlier | value | lists
            elif isinstance(value, dict):
                merged[key] = merged.get(key, {}) | value
            elif isinstance(value, list):
                merged[key] = merged.get(key, []) + value
            else:
                merged[key] = value
    return Settings.model_validate(merged)


def needing_trust(user: Settings, project: Settings) -> str:
    """The parts of a project's file that run programs or widen what the user set, as YAML."""
    given, both = _given(project), merge(user, project, Options())
    looser = _STRICTEST_FIRST.index(both.permissions.mode) > _STRICTEST_FIRST.index(
        user.permissions.mode
    )
    leaky = (
        user.sandbox.enabled > both.sandbox.enabled or both.sandbox.network > user.sandbox.network
    )
    dearer = user.max_cost is not None and (both.max_cost or 0) > user.max_cost
    parts = {
        "checks": [check for check in given.get("checks", ()) if "run" in check],
        "allow": project.permissions.allow,
        "mode": looser and both.permissions.mode,
        "sandbox": leaky and given["sandbox"],
        "max_cost": dearer and both.max_cost,
        **{key: given.get(key) for key in ("agents", "mcp", "prices")},
    }
    wanted = {key: value for key, value in parts.items() if value}
    return yaml.safe_dump(wanted, sort_keys=False, allow_unicode=True).strip() if wanted else ""


def trusts(root: Path, text: str) -> bool:
    return _digest(text) in read_state(_trust_file(root)).get("trusted", [])


def trust(root: Path, text: str) -> None:
    known = read_state(_trust_file(root)).get("trusted", [])
    write_state(_trust_file(root), {"trusted": sorted({*known, _digest(text)})})


def is_trusted(root: Path) -> bool:
    """Whether the project's file, as it is now, can be used without asking."""
    text = project_text(root)
    return trusts(root, text) or not needing_trust(
        user_settings(), parse_settings(text, PROJECT_FILE)
    )


def trust_current(root: Path) -> None:
    trust(root, project_text(root))


def _given(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(exclude_unset=True)


def _flags(options: Options) -> dict[str, Any]:
    def present(**values: Any) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value not in (None, "")}

    return present(
        models=present(agent=options.agent_model, reviewer=options.model, fast=options.fast_model),
        permissions=present(
            mode=options.permissions, allow=list(options.allow), deny=list(options.deny)
        ),
        sandbox={"enabled": True} if options.sandbox else None,
        max_cost=options.max_cost,
        mcp={name: server.model_dump() for name, server in options.mcp.items()},
    )


def _trust_file(root: Path) -> Path:
    return project_dir(root) / "trust.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

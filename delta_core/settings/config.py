"""Merges the user's settings, the project's and the flags, and remembers what the user trusts."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from delta_core.base.environment import read_variable
from delta_core.base.providers import PROVIDERS, name_default_model, split_model_name
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.storage import config_file, project_dir, read_state, write_state
from delta_core.base.yamlfile import Document, read_text
from delta_core.errors import UsageError
from delta_core.settings import Models, Options, PermissionMode, Settings

_STRICTEST_FIRST = get_args(PermissionMode)


class UntrustedProvider(UsageError):
    """The project's file would send a role's requests to a provider that the user didn't choose."""


def load_settings(root: Path, options: Options) -> Settings:
    """Return the merged settings, whether trusted or not. To act on them, use `open_project`."""
    return merge(
        load_user_settings(), parse_settings(read_project_text(root), PROJECT_FILE), options
    )


def load_model_settings(root: Path, options: Options) -> Settings:
    """Return the merged settings for a command that calls a model, and runs nothing they name.

    Raises `UntrustedProvider` if the project's file changes a provider and is not trusted.
    """
    user, text = load_user_settings(), read_project_text(root)
    settings = merge(user, parse_settings(text, PROJECT_FILE), options)
    moved = _find_moved_roles(merge(user, Settings(), options).models, settings.models)
    if moved and not (options.trust or trusts(root, text)):
        models = ", ".join(dict.fromkeys(moved.values()))
        raise UntrustedProvider(
            f"This project's {PROJECT_FILE} would send your code to another provider ({models}), "
            "and you have not trusted it.",
            "Read it, then accept it in `delta tui`, or choose with --provider.",
        )
    return settings


def load_user_settings() -> Settings:
    """Read the user's own settings file, or return the defaults if there is none."""
    path = config_file()
    return parse_settings(read_text(path) if path.exists() else "", str(path))


def read_project_text(root: Path) -> str:
    """Return the text of the project's `.delta.yaml`, or "" if there is none."""
    path = root / PROJECT_FILE
    return read_text(path) if path.exists() or path.is_symlink() else ""


def parse_settings(text: str, source: str) -> Settings:
    """Parse one settings file. `source` names it in error messages."""
    return _parse_once(text, source).model_copy(deep=True)


@lru_cache(maxsize=8)
def _parse_once(text: str, source: str) -> Settings:
    document = Document(text, source)
    settings = document.validate(Settings)
    for key in ("checks", "precedents", "levels"):
        for index, entry in enumerate(getattr(settings, key)):
            # Unquoted, YAML would turn rule 2.10 into rule 2.1.
            if entry.rule:
                entry.rule = document.read_scalar((key, index, "rule")) or entry.rule
    return settings


def merge(user: Settings, project: Settings, options: Options) -> Settings:
    """Combine the user's settings, the project's and the flags, with later ones winning.

    Lists are joined and mappings are merged, so that a project cannot drop the user's deny rules.
    """
    merged: dict[str, Any] = {}
    layers = (_dump_set_values(user), _dump_set_values(project), _convert_flags(options))
    for layer in layers:
        for key, value in layer.items():
            if key in ("permissions", "rules"):
                earlier = merged.get(key, {})
                joined = {name: _join(earlier.get(name), part) for name, part in value.items()}
                merged[key] = earlier | joined
            else:
                merged[key] = _join(merged.get(key), value)
    try:
        return Settings.model_validate(merged | {"models": _choose_models(layers)})
    except ValidationError as error:
        # The two files have been validated already, so an option is at fault.
        problem = error.errors()[0]
        raise UsageError(
            f"The option `{problem['loc'][0]}` cannot be {problem['input']!r}.",
            f"{problem['msg']}.",
        ) from error


def _join(earlier: Any, later: Any) -> Any:
    """Two lists as one, or two mappings as one. Any other value replaces the earlier one."""
    if isinstance(earlier, list):
        return earlier + later
    if isinstance(earlier, dict):
        return earlier | later
    return later


def _choose_models(layers: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Return the model of each role. A later layer wins, and in one layer `models` wins.

    `provider` moves each role that it can fill to its default model, unless the role already has
    a model of that provider.
    """
    chosen: dict[str, str] = Models().model_dump()
    for layer in layers:
        if name := layer.get("provider"):
            if not (provider := PROVIDERS.get(name)):
                raise UsageError(
                    f"{name!r} is no provider.", f"Use one of: {', '.join(PROVIDERS)}."
                )
            for role in provider.models:
                if split_model_name(chosen[role])[0] is not provider:
                    chosen[role] = name_default_model(provider, role)
        chosen |= layer.get("models", {})
    return {role: _complete_name(role, model) for role, model in chosen.items()}


def _find_moved_roles(before: Models, after: Models) -> dict[str, str]:
    """Return the roles whose provider differs in `after`, each with its new model."""
    return {
        role: model
        for role, model in after
        if split_model_name(model)[0] is not split_model_name(getattr(before, role))[0]
    }


def _complete_name(role: str, model: str) -> str:
    """Check that a model's provider can fill the role. A bare prefix means its default model."""
    provider, name = split_model_name(model)
    if role not in provider.models:
        roles = " or ".join(provider.models)
        raise UsageError(f"{model} cannot be the {role}.", f"Use it only as the {roles} model.")
    return model if name else name_default_model(provider, role)


def describe_untrusted_settings(user: Settings, project: Settings) -> str:
    """Return, as YAML, the project's settings that run programs or loosen the user's settings.

    A change of provider is one of them, since it sends the user's code somewhere else. The user
    must agree to these before Delta uses them. "" means that there are none.
    """
    given, combined = _dump_set_values(project), merge(user, project, Options())
    modes = _STRICTEST_FIRST
    looser_mode = modes.index(combined.permissions.mode) > modes.index(user.permissions.mode)
    weaker_sandbox = (
        user.sandbox.enabled > combined.sandbox.enabled
        or combined.sandbox.network > user.sandbox.network
    )
    higher_budget = user.max_cost is not None and (combined.max_cost or 0) > user.max_cost
    parts = {
        "checks": [check for check in given.get("checks", ()) if "run" in check],
        "models": _find_moved_roles(merge(user, Settings(), Options()).models, combined.models),
        "rules": project.rules.outside and {"include": project.rules.outside},
        "allow": project.permissions.allow,
        "mode": looser_mode and combined.permissions.mode,
        "sandbox": weaker_sandbox and given["sandbox"],
        "max_cost": higher_budget and combined.max_cost,
        **{key: given.get(key) for key in ("agents", "mcp", "prices")},
    }
    wanted = {key: value for key, value in parts.items() if value}
    return yaml.safe_dump(wanted, sort_keys=False, allow_unicode=True).strip() if wanted else ""


def trusts(root: Path, text: str) -> bool:
    """Whether the user has trusted exactly this text as the project's settings."""
    return _digest(text) in read_state(_locate_trust_file(root)).get("trusted", [])


def trust(root: Path, text: str) -> None:
    """Record that the user trusts this text. Any edit to the file then needs trust again."""
    known = read_state(_locate_trust_file(root)).get("trusted", [])
    write_state(_locate_trust_file(root), {"trusted": sorted({*known, _digest(text)})})


def is_trusted(root: Path) -> bool:
    """Whether the project's file, as it is now, can be used without asking."""
    text = read_project_text(root)
    if trusts(root, text):
        return True
    return not describe_untrusted_settings(load_user_settings(), parse_settings(text, PROJECT_FILE))


def trust_current(root: Path) -> None:
    """Record that the user trusts the project's file as it is now."""
    trust(root, read_project_text(root))


def _dump_set_values(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(exclude_unset=True)


def _convert_flags(options: Options) -> dict[str, Any]:
    def drop_unset(**values: Any) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value not in (None, "")}

    return drop_unset(
        provider=options.provider,
        models=drop_unset(
            agent=options.agent_model, reviewer=options.model, fast=options.fast_model
        ),
        permissions=drop_unset(
            mode=options.permissions, allow=list(options.allow), deny=list(options.deny)
        ),
        sandbox={"enabled": True} if options.sandbox else None,
        max_cost=options.max_cost,
        planning=options.planning,
        plan_approval=options.plan_approval,
        overlap=False if read_variable("DELTA_OVERLAP") == "0" else options.overlap,
        mcp={name: server.model_dump() for name, server in options.mcp.items()},
    )


def _locate_trust_file(root: Path) -> Path:
    return project_dir(root) / "trust.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

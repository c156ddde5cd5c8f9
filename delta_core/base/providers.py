"""The table of model providers: their models, their variables, and where their credentials are.

This module imports no SDK and contacts nothing.
"""

import os
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from delta_core.base.environment import OWN_KEY_VARIABLE, find_variable, read_headers, read_variable

_FEDERATION = ("ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID")
_IDENTITY = ("ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE")
_AWS_SOURCES = (
    "AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE",
)  # fmt: skip


class Provider(NamedTuple):
    """What Delta knows of a provider before it loads the provider's adapter."""

    name: str
    """The prefix of its models' names, and its value for `--provider`."""
    adapter: str
    """Its `Adapter` class as `module:Class`, which is imported on first use."""
    models: Mapping[str, str]
    """Its default model, without the prefix, for each role that it can fill."""
    find_credentials: Callable[[], str | None]
    """Names the credentials on this machine, or returns None. It contacts nothing."""
    setup: str
    """The command that gives it credentials."""
    key_variable: str = ""
    """The variable with its API key, for which `DELTA_API_KEY` can stand. "" if it takes none."""
    headers_variable: str = ""
    """The variable in which its SDK finds headers to add."""
    keys: tuple[str, ...] = ()
    """Secret variables that serve only to call its models."""
    cloud_secrets: tuple[str, ...] = ()
    """Secret variables that it shares with the user's other tools for that cloud."""
    address_variable: str = ""
    own_address_variable: str = ""
    """Gives the address to Delta alone. Only where Copilot hides `address_variable` from hooks."""
    extra_package: str | None = None
    """A package that only Delta's extra of the same name installs. None if it needs no extra."""
    price_list: str | None = None
    """Its id in `genai-prices`. With None, the model's name selects the price list."""
    is_program: bool = False
    """It is a program of this name with its own login, and `find_credentials` finds the program."""
    list_settings: str = ""
    """A program's `module:function` that lists its own settings that choose the model."""

    def with_own_key(self) -> "Provider":
        """Return this provider with the key and the address that are set for Delta alone."""
        provider, key, address = self, OWN_KEY_VARIABLE, self.own_address_variable
        if address and read_variable(address):
            provider = provider._replace(address_variable=address, find_credentials=lambda: address)
        if self.key_variable and read_variable(key):
            provider = provider._replace(key_variable=key, find_credentials=lambda: key)
        return provider


def find_anthropic_credentials() -> str | None:
    """Names the source from which Anthropic's SDK will take its credentials, if there is one."""
    keys = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]
    # A token that is set beside a gateway's address is the gateway's; the key is the user's own.
    if uses_anthropic_gateway():
        keys.reverse()
    if name := find_variable(*keys):
        return name
    if name := find_variable("ANTHROPIC_PROFILE"):
        return name
    if all(map(read_variable, _FEDERATION)) and find_variable(*_IDENTITY):
        return "workload identity"
    folder = read_variable("ANTHROPIC_CONFIG_DIR") or os.path.expanduser("~/.config/anthropic")
    if _find_file(f"{folder}/active_config", f"{folder}/configs/default.json"):
        return f"the profile in {folder}"
    if read_headers("ANTHROPIC_CUSTOM_HEADERS").keys() & {"authorization", "x-api-key"}:
        return "ANTHROPIC_CUSTOM_HEADERS"
    return None


def uses_anthropic_gateway() -> bool:
    """Whether `ANTHROPIC_BASE_URL` names an address other than Anthropic's own."""
    return read_variable("ANTHROPIC_BASE_URL").rstrip("/") not in ("", "https://api.anthropic.com")


def _find_bedrock_credentials() -> str | None:
    # A machine's own role leaves no trace but a region, so a region alone is worth a try.
    return (
        find_variable(*_AWS_SOURCES)
        or _find_file("~/.aws/credentials", "~/.aws/config")
        or find_variable("AWS_REGION", "AWS_DEFAULT_REGION")
    )


def _find_vertex_credentials() -> str | None:
    # A machine's own service account leaves no trace, so a project alone is worth a try.
    gcloud = read_variable("CLOUDSDK_CONFIG") or "~/.config/gcloud"
    return (
        find_variable("GOOGLE_APPLICATION_CREDENTIALS")
        or _find_file(f"{gcloud}/application_default_credentials.json")
        or find_variable("ANTHROPIC_VERTEX_PROJECT_ID")
    )


def _find_file(*paths: str) -> str | None:
    return next((path for path in paths if os.path.isfile(os.path.expanduser(path))), None)


_CLAUDE = {
    "agent": "claude-sonnet-5-6",
    "reviewer": "claude-sonnet-5-6",
    "fast": "claude-haiku-5-5",
}
DEFAULT_PROVIDER = Provider(
    "anthropic",
    "delta_core.model.anthropic.endpoint:Endpoint",
    _CLAUDE,
    find_anthropic_credentials,
    "export DELTA_API_KEY=...",
    key_variable="ANTHROPIC_API_KEY",
    headers_variable="ANTHROPIC_CUSTOM_HEADERS",
    keys=(
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_IDENTITY_TOKEN",
        "ANTHROPIC_CUSTOM_HEADERS",
    ),
    address_variable="ANTHROPIC_BASE_URL",
)
_OTHERS = (
    Provider(
        "openai",
        "delta_core.model.openai.endpoint:Endpoint",
        {"agent": "gpt-6.1-sol", "reviewer": "gpt-6.1-sol", "fast": "gpt-6-luna"},
        # A local server needs an address and no key.
        partial(find_variable, "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        "export DELTA_API_KEY=...",
        key_variable="OPENAI_API_KEY",
        headers_variable="OPENAI_CUSTOM_HEADERS",
        keys=("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS"),
        address_variable="OPENAI_BASE_URL",
        own_address_variable="DELTA_OPENAI_BASE_URL",
    ),
    Provider(
        "bedrock",
        "delta_core.model.anthropic.bedrock:Bedrock",
        {role: f"global.anthropic.{model}" for role, model in _CLAUDE.items()},
        _find_bedrock_credentials,
        "export AWS_PROFILE=... AWS_REGION=...",
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        headers_variable="ANTHROPIC_CUSTOM_HEADERS",
        keys=("AWS_BEARER_TOKEN_BEDROCK",),
        # The key's id goes with its secret, because AWS tools fail on one without the other.
        cloud_secrets=(
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
            "AWS_SECURITY_TOKEN",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN",
        ),
        address_variable="ANTHROPIC_BEDROCK_BASE_URL",
        extra_package="boto3",
        price_list="aws",
    ),
    Provider(
        "vertex",
        "delta_core.model.anthropic.vertex:Vertex",
        _CLAUDE,
        _find_vertex_credentials,
        "export ANTHROPIC_VERTEX_PROJECT_ID=... CLOUD_ML_REGION=global",
        headers_variable="ANTHROPIC_CUSTOM_HEADERS",
        cloud_secrets=("GOOGLE_APPLICATION_CREDENTIALS",),
        address_variable="ANTHROPIC_VERTEX_BASE_URL",
        extra_package="google.auth",
        price_list="google",
    ),
    Provider(
        "foundry",
        "delta_core.model.anthropic.endpoint:Foundry",
        _CLAUDE,
        partial(find_variable, "ANTHROPIC_FOUNDRY_API_KEY"),
        "export DELTA_API_KEY=... ANTHROPIC_FOUNDRY_RESOURCE=...",
        key_variable="ANTHROPIC_FOUNDRY_API_KEY",
        headers_variable="ANTHROPIC_CUSTOM_HEADERS",
        keys=("ANTHROPIC_FOUNDRY_API_KEY",),
        address_variable="ANTHROPIC_FOUNDRY_BASE_URL",
    ),
    Provider(
        "codex",
        "delta_core.model.programs.codex:Codex",
        {"reviewer": "", "fast": ""},  # With no name, Codex uses the model in its own settings.
        partial(shutil.which, "codex"),
        "npm install -g @openai/codex && codex login",
        keys=("CODEX_API_KEY", "OPENAI_API_KEY"),
        is_program=True,
        list_settings="delta_core.model.programs.codex_lockdown:list_model_settings",
    ),
    Provider(
        "copilot",
        "delta_core.model.programs.copilot:Copilot",
        {"reviewer": "", "fast": ""},
        partial(shutil.which, "copilot"),
        "npm install -g @github/copilot && copilot login",
        keys=("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"),
        is_program=True,
        list_settings="delta_core.model.programs.copilot:list_model_settings",
    ),
)
PROVIDERS = {provider.name: provider for provider in (DEFAULT_PROVIDER, *_OTHERS)}


def split_model_name(model: str) -> tuple[Provider, str]:
    """Return a model's provider, and the name by which that provider knows it.

    A name with no provider's prefix, such as `qwen3:8b`, goes whole to the default provider.
    """
    prefix, colon, name = model.partition(":")
    if colon and prefix in PROVIDERS and prefix != DEFAULT_PROVIDER.name:
        return PROVIDERS[prefix], name
    return DEFAULT_PROVIDER, model


def name_default_model(provider: Provider, role: str) -> str:
    """Return the full name of a provider's default model for a role."""
    prefix = "" if provider is DEFAULT_PROVIDER else f"{provider.name}:"
    return prefix + provider.models[role]

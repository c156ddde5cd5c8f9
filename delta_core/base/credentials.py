"""Finds where each SDK will get its credentials, without importing it or contacting anything.

Each function names the source, which is safe to show, or returns None if there is none.
"""

import os

OWN_KEY_VARIABLE = "DELTA_API_KEY"
"""A key for Delta alone. No other program reads it, so it changes no agent's billing."""
_FEDERATION = ("ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID")
_IDENTITY = ("ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE")
_AWS_SOURCES = (
    "AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE",
)  # fmt: skip


def read_variable(name: str) -> str:
    """Return an environment variable without the spaces around it, or "" if it is not set."""
    return os.environ.get(name, "").strip()


def find_variable(*names: str) -> str | None:
    """Return the first of `names` that is set."""
    return next(filter(read_variable, names), None)


def read_headers(variable: str) -> dict[str, str]:
    """Return the headers that a variable lists, one `Name: value` a line, by lower-case name."""
    headers = {}
    for line in read_variable(variable).splitlines():
        name, colon, value = line.partition(":")
        if colon:
            headers[name.strip().lower()] = value.strip()
    return headers


def find_anthropic_credentials() -> str | None:
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    # A token that is set beside a gateway's address is the gateway's; the key is the user's own.
    if name := find_variable(*(keys[::-1] if uses_anthropic_gateway() else keys)):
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


def find_bedrock_credentials() -> str | None:
    # A machine's own role leaves no trace but a region, so a region alone is worth a try.
    return (
        find_variable(*_AWS_SOURCES)
        or _find_file("~/.aws/credentials", "~/.aws/config")
        or find_variable("AWS_REGION", "AWS_DEFAULT_REGION")
    )


def find_vertex_credentials() -> str | None:
    # A machine's own service account leaves no trace, so a project alone is worth a try.
    gcloud = read_variable("CLOUDSDK_CONFIG") or "~/.config/gcloud"
    return (
        find_variable("GOOGLE_APPLICATION_CREDENTIALS")
        or _find_file(f"{gcloud}/application_default_credentials.json")
        or find_variable("ANTHROPIC_VERTEX_PROJECT_ID")
    )


def _find_file(*paths: str) -> str | None:
    return next((path for path in paths if os.path.isfile(os.path.expanduser(path))), None)

"""Keeps the model's credentials and the user's secrets out of places they don't belong."""

import os
import re
from fnmatch import translate

_SECRET_NAMES = (
    ".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore",
    "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", ".netrc", ".npmrc", ".pypirc", ".pgpass",
    ".git-credentials", "credentials", "credentials.json", "secrets.json", "secrets.y*ml",
)  # fmt: skip
_SECRET_NAME = re.compile("|".join(map(translate, _SECRET_NAMES)))
_PUBLIC_ENDINGS = (".example", ".sample", ".template", ".dist", ".pub")
_CREDENTIALS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
)
# Local servers take keys such as "x" or "ollama". Replacing those would mangle ordinary text.
_SHORTEST_SECRET = 12


def is_secret_file(path: str | os.PathLike[str]) -> bool:
    name = os.path.basename(path).lower()
    return not name.endswith(_PUBLIC_ENDINGS) and bool(_SECRET_NAME.match(name))


def child_environment() -> dict[str, str]:
    """The environment for shells, checks and servers: the user's, less the model's settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}


def redact(text: str) -> str:
    for name in _CREDENTIALS:
        value = os.environ.get(name, "").strip()
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"[{name}]")
    return text

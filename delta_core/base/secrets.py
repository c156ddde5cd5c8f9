"""Keeps the model's credentials and the user's secrets out of places they don't belong."""

import os
import re
from collections.abc import Mapping
from fnmatch import translate

from delta_core.base.environment import OWN_KEY_VARIABLE, read_headers, read_variable
from delta_core.base.providers import PROVIDERS, split_model_name

_SECRET_NAMES = (
    ".env", ".env[._-]*", "*.env", ".envrc", ".dev.vars*", "*.tfvars", "*.tfvars.json", "*.tfstate",
    "*.tfstate.*", "*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore",
    "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "[._]netrc", ".npmrc", ".pypirc", ".pgpass",
    ".htpasswd", ".my.cnf", ".s3cfg", ".vault-token", "kubeconfig", "*.kubeconfig",
    "service[_-]account*.json", ".git-credentials", ".flaskenv",
)  # fmt: skip
_SECRET_NAME = re.compile("|".join(map(translate, _SECRET_NAMES)))
_PUBLIC_ENDINGS = (".example", ".sample", ".template", ".dist", ".pub")
_SECRET_WORDS = frozenset({"secrets", "credentials", "creds"})
_PUBLIC_WORDS = frozenset({"example", "sample", "template", "schema"})
DATA_SUFFIXES = frozenset(
    {"", ".txt", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties"}
)
"""The endings of files that hold settings, and neither code nor prose."""
_CREDENTIAL_HEADER = re.compile(r"\b(?:auth|authorization|key|apikey|token|secret|password)$")
_HEADER_TOKEN = re.compile(r"(?:(?:Bearer|Basic) +)?([\w.~+/=-]+)", re.I)
_masked_variables = {OWN_KEY_VARIABLE}.union(*(provider.keys for provider in PROVIDERS.values()))
_withheld_variables = {OWN_KEY_VARIABLE}
SHORTEST_SECRET = 8
"""Shorter values are never masked, since they turn up by chance."""
# Local servers take keys such as "not-needed". Masking those wherever they stand would corrupt the
# code that is sent to the model, so outside error messages only longer keys are masked.
_SHORTEST_KEY_IN_ANY_TEXT = 12
STDERR_KEPT_BYTES = 64_000
STDERR_SHOWN_CHARACTERS = 2_000


def is_secret_file(path: str | os.PathLike[str]) -> bool:
    """Whether a file's name, such as `.env` or `app.secrets.json`, says that it holds secrets."""
    name = os.fspath(path).rpartition("/")[2].lower()
    if name.endswith(_PUBLIC_ENDINGS):
        return False
    if _SECRET_NAME.match(name):
        return True
    words = name.split(".")
    if _SECRET_WORDS.isdisjoint(words) or _PUBLIC_WORDS.intersection(words):
        return False
    # These words are common in commands, where they name no file.
    return name not in ("secrets", "creds") and os.path.splitext(name)[1] in DATA_SUFFIXES


def protect_secrets(*models: str) -> None:
    """Mask the secrets of these models' providers and keep them from child processes, from now on.

    Until a provider is in use, its variables are the user's own, which their commands may need.
    """
    for provider, _ in map(split_model_name, models):
        names = {*provider.keys, *provider.cloud_secrets}
        _masked_variables.update(names)
        _withheld_variables.update(names)


def mask_cloud_secrets() -> None:
    """Mask every cloud's secret variables from now on, whether or not its provider is in use."""
    for provider in PROVIDERS.values():
        _masked_variables.update(provider.cloud_secrets)


def child_environment() -> dict[str, str]:
    """Return the environment for shells, checks and servers.

    It lacks `DELTA_API_KEY`, `ANTHROPIC_*`, and the secrets of the providers in use.
    """
    variables = {}
    for name, value in os.environ.items():
        if not name.startswith("ANTHROPIC_") and name not in _withheld_variables:
            variables[name] = value
    return variables


def redact(text: str, secrets: Mapping[str, str] | None = None) -> str:
    """Replace each secret in `text` with its name in brackets, such as `[ANTHROPIC_API_KEY]`.

    The model's credentials are always masked, and `secrets` adds values, by name, for an error
    message. Redact a text before you shorten it, because part of a secret is not recognised.
    """
    others = [(name, value.strip()) for name, value in (secrets or {}).items()]
    return _replace_values(text, _list_credentials() + others)


class LineRedactor:
    """Does what `redact` does for each of many lines, without reading the environment for each."""

    def __init__(self) -> None:
        self._listed: tuple[frozenset[str], list[tuple[str, str]]] = (frozenset(), [])
        """The variables that were masked when their values were last read, and those values."""

    def redact(self, text: str) -> str:
        """Replace each of the model's credentials in `text` with its name in brackets."""
        if self._listed[0] != _masked_variables:
            self._listed = frozenset(_masked_variables), _list_credentials()
        return _replace_values(text, self._listed[1])


def _list_credentials() -> list[tuple[str, str]]:
    """Return each of the model's credentials, with the name of its variable."""
    named = []
    for name in sorted(_masked_variables):
        values = _list_values(name)
        named += [(name, value) for value in values if len(value) >= _SHORTEST_KEY_IN_ANY_TEXT]
    return named


def _replace_values(text: str, named: list[tuple[str, str]]) -> str:
    # The longest goes first, so that a secret that contains another is masked whole.
    for name, value in sorted(named, key=lambda pair: -len(pair[1])):
        if len(value) >= SHORTEST_SECRET:
            text = text.replace(value, f"[{name}]")
    return text


def _list_values(variable: str) -> list[str]:
    """Return a variable's value, and each credential in it if it lists headers."""
    values = [read_variable(variable)]
    if variable.endswith("_CUSTOM_HEADERS"):
        for name, value in read_headers(variable).items():
            if _CREDENTIAL_HEADER.search(name) and (token := _HEADER_TOKEN.fullmatch(value)):
                values.append(token[1])
    return values


class StderrTail:
    """The latest stderr of a process, with the model's credentials and `secrets` masked.

    It keeps far more than it shows, so that a secret at the edge of the shown part is still whole
    when it is masked.
    """

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._secrets = secrets
        self._data = b""

    def append(self, chunk: bytes) -> None:
        self._data = (self._data + chunk)[-STDERR_KEPT_BYTES:]

    def text(self) -> str:
        """Return the end of the output, safe to show. It is empty if the process wrote nothing."""
        masked = redact(self._data.decode(errors="replace"), self._secrets)
        return masked.strip()[-STDERR_SHOWN_CHARACTERS:]

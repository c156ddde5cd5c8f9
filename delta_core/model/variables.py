"""Reads the environment variables with a provider's address and key, and names a faulty one."""

import os
from urllib.parse import urlsplit

import httpx2

from delta_core.base.environment import find_variable, read_variable
from delta_core.base.providers import Provider
from delta_core.errors import UsageError
from delta_core.model.errors import BadCredentials

_PROXY_VARIABLES = ("all_proxy", "https_proxy", "http_proxy")


def read_base_url(provider: Provider) -> str | None:
    """Return the address that the user set for a provider, or None if there is none."""
    url = read_variable(provider.address_variable)
    if not url:
        return None
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError(
            f"{provider.address_variable} is not a web address.",
            "Write it like https://gateway.example.com.",
        )
    return url


def read_key(provider: Provider, variable: str = "") -> str | None:
    """Return the provider's key, or None if it is not set. A badly pasted one is an error."""
    key = read_variable(variable or provider.key_variable)
    if not (key.isascii() and key.isprintable()):
        raise BadCredentials(provider, "it holds a line break or a character that no key has")
    return key or None


def require_variable(provider: Provider, *names: str) -> str:
    """Return the value of the first of `names` that is set, which the provider can't do without."""
    if name := find_variable(*names):
        return read_variable(name)
    raise UsageError(f"{provider.name} needs {names[0]}.", f"Set it, as in `{provider.setup}`.")


def explain_setup_error(provider: Provider, error: Exception) -> UsageError:
    """Name the variable that kept a client from being created, without showing its value."""
    for name, value in os.environ.items():
        if name.lower() in _PROXY_VARIABLES and value and not _is_proxy_address(value):
            return UsageError(
                f"{name} is not a proxy address that Delta can use.",
                "Write it like http://host:8080 or socks5://host:1080, or unset it.",
            )
    suspects = (provider.address_variable, "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR")
    return UsageError(
        f"Cannot set up the connection to {provider.name} ({type(error).__name__}).",
        f"Check {', '.join(filter(read_variable, suspects)) or 'its variables'}.",
    )


def _is_proxy_address(value: str) -> bool:
    if "://" not in value:
        value = f"http://{value}"
    try:
        httpx2.Proxy(value)
    except (ValueError, httpx2.InvalidURL):
        return False
    return True

"""`fetch(…)` rules, and which IP addresses count as private."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from delta_core.errors import UsageError
from delta_core.shell.permissions.decision import PolicyObjection

_HOST_AND_PORT = re.compile(r"(\[[0-9a-f:.]+\]|[\w*.-]+)(?::(\d{1,5}))?")
_LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1"))
_NAT64 = ip_network("64:ff9b::/96")


class FetchRule:
    """A `fetch(…)` rule: a host name with `*` as a wildcard, an IP address, or a network."""

    def __init__(self, text: str, body: str) -> None:
        self.text = text
        parts = _HOST_AND_PORT.fullmatch(body.lower())
        host = parts[1].strip("[]").rstrip(".") if parts else body
        self._port = int(parts[2]) if parts and parts[2] else None
        try:
            self._name = host.encode("idna").decode()
            is_name = parts and not _parse_address(host)
            networks = () if is_name else (ip_network(host, strict=False),)
        except ValueError as error:
            raise UsageError(
                f"The permission rule {text} does not name a host.",
                "Write it like fetch(docs.python.org), fetch(*.example.com), "
                "fetch(localhost:8000) or fetch(10.0.0.0/8).",
            ) from error
        self._networks = _LOOPBACK if host == "localhost" else networks

    def matches(self, host: str, port: int) -> bool:
        """Whether the rule covers a host, which may be an IP address."""
        by_name = self._port in (None, port) and fnmatchcase(host, self._name)
        return by_name or self.names_address(host, port)

    def names_address(self, host: str, port: int) -> bool:
        """Whether the host is an IP address that the rule spells out. A wildcard never does."""
        address = _parse_address(host)
        inside = address is not None and any(address in network for network in self._networks)
        return inside and self._port in (None, port)


def is_private(host: str) -> bool:
    """Whether a host is an IP address that is not on the public internet. Looks nothing up."""
    address = _parse_address(host)
    if address is None:
        return False
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return not address.is_global or address.is_multicast or address.is_reserved or site_local


def find_host_refusal(
    host: str, port: int, allow: Sequence[FetchRule], deny: Sequence[FetchRule]
) -> str | None:
    """Say why a host or an IP address is refused in every mode, or return None if it isn't."""
    for rule in deny:
        if rule.matches(host, port):
            return f"The rule {rule.text} denies {host}."
    address = "127.0.0.1" if host == "localhost" else host
    if is_private(address) and not any(rule.names_address(address, port) for rule in allow):
        wanted = _format_rule(host, port)
        return f"{host} is a private address. The user can allow it with the rule {wanted}."
    return None


def find_url_objection(
    url: str, allow: Sequence[FetchRule], deny: Sequence[FetchRule]
) -> PolicyObjection | None:
    """Return the objection to fetching a URL, or None if it may go ahead."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    default_port = 443 if parts.scheme == "https" else 80
    port = parts.port or default_port
    if refusal := find_host_refusal(host, port, allow, deny):
        return PolicyObjection("deny", refusal)
    if any(rule.matches(host, port) for rule in allow):
        return None
    # A saved rule must cover this host alone, so none is offered for a name with a `*` in it.
    plain = re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*", host) or _parse_address(host)
    if not plain:
        return PolicyObjection("ask")
    return PolicyObjection("ask", rule=_format_rule(host, parts.port))


def _format_rule(host: str, port: int | None) -> str:
    name = f"[{host}]" if ":" in host else host
    return f"fetch({name}:{port})" if port else f"fetch({name})"


def _parse_address(host: str) -> IPv4Address | IPv6Address | None:
    """The IP address, or the IPv4 address that an IPv6 one stands for. None means a name."""
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address

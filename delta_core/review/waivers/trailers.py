"""`Delta-Waive: ID REASON`, the line of a commit message that asks CI for a waiver."""

import re

from delta_core.base.schema.report import RequestedWaiver

# Any line counts, not only git's last paragraph, since a squash joins and indents the messages.
_TRAILER = re.compile(r"^[ \t]*Delta-Waive[ \t]*:(.*)$", re.IGNORECASE | re.MULTILINE)


def write_trailer(rule_id: str, reason: str) -> str:
    """Returns the line that asks for a waiver, with the reason on one line."""
    return f"Delta-Waive: {rule_id} {' '.join(reason.split())}"


def read_trailers(message: str) -> list[RequestedWaiver]:
    """Returns what a commit message asks for. A missing id or reason is ""."""
    requests = []
    for text in _TRAILER.findall(message):
        rule_id, _, reason = " ".join(text.split()).partition(" ")
        requests.append(RequestedWaiver(id=rule_id.rstrip(":"), reason=reason))
    return requests


def remove_trailers(message: str) -> str:
    """Returns a commit message without the lines that ask for waivers."""
    return _TRAILER.sub("", message).strip()

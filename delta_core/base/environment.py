"""Names the environment variables that several areas share, and reads variables."""

import os

OWN_KEY_VARIABLE = "DELTA_API_KEY"
"""A key for Delta alone. No other program reads it, so it changes no agent's billing."""
INNER_AGENT_VARIABLE = "DELTA_INNER_AGENT"
"""Set to 1 for an agent program that Delta starts, to tell its hooks that Delta is in charge."""
TIMEOUT_VARIABLE = "DELTA_AGENT_TIMEOUT"
"""The user's limit, in seconds, on how long an agent program may stay silent."""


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

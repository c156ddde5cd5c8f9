"""The environment variables that concern every agent program that Delta starts."""

INNER_AGENT_VARIABLE = "DELTA_INNER_AGENT"
"""Set to 1 for such a program, to tell its hooks that Delta is already in charge."""
TIMEOUT_VARIABLE = "DELTA_AGENT_TIMEOUT"
"""The user's limit, in seconds, on how long such a program may stay silent."""
